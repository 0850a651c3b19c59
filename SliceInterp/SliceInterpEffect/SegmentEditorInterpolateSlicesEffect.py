"""Slicer runs this file as a module named after its folder, so the folder holds nothing else."""

from pathlib import Path
from typing import Any

from SliceInterpLib.filling import Fill
from SliceInterpLib.settings import AXES, FillSettings
from VoxelFlowSlicer.i18n import tr as _
from VoxelFlowSlicer.scene.grid import Node
from VoxelFlowSlicer.ui.controls import PreviewControls
from VoxelFlowSlicer.ui.effect import PreviewEffect
from VoxelFlowSlicer.ui.form import SettingsForm


class SegmentEditorInterpolateSlicesEffect(PreviewEffect):
    source = Path(__file__)
    icon_file = source.parents[1] / "Resources" / "Icons" / "SliceInterp.png"
    computation = Fill

    def __init__(self, scripted_effect: Any) -> None:
        scripted_effect.name, scripted_effect.title = "Interpolate slices", _("Interpolate slices")
        super().__init__(scripted_effect)

    def helpText(self) -> str:
        return "<html>" + _(
            "Fill the gaps between drawn slices, following the image<br>. Draw a segment completely on some slices, "
            "then press <b>Initialize</b>. The preview follows further drawing until you press <b>Apply</b>. "
            "What you drew never changes. Masking settings are honoured."
        )

    def add_options(self, _controls: PreviewControls) -> None:
        form = self.form = SettingsForm(FillSettings)
        form.add_choice(
            "all_visible",
            _("Fill:"),
            _("Segments that are filled together keep out of each other's way."),
            {_("The selected segment"): False, _("All visible segments"): True},
        )
        form.add_option("smoothness", _("Smoothness:"), slider_end=5)
        form.add_option("image_weight", _("Follow the image:"), slider_end=5)
        form.begin_more()
        form.add_choice(
            "axis",
            _("Slice axis:"),
            _("The axis of the segmentation's grid that crosses the drawn slices."),
            {_("Find it for each segment"): None} | AXES,
        )
        form.add_option("device", _("Device:"))
        self.add_widgets(form.widget, form.more)

    def show_options(self, segmentation: Node) -> None:
        self.form.follow(segmentation)
