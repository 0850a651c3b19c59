"""Slicer runs this file as a module named after its folder, so the folder holds nothing else."""

from pathlib import Path
from typing import Any

from MaxFlowSegLib.automatic.cord import Cord
from MaxFlowSegLib.ui.cord import AreaControls, CordForm, add_doubt_button
from VoxelFlowSlicer.i18n import tr as _
from VoxelFlowSlicer.scene.grid import Node
from VoxelFlowSlicer.ui.controls import PreviewControls
from VoxelFlowSlicer.ui.effect import PreviewEffect


class SegmentEditorSpinalCordEffect(PreviewEffect):
    source = Path(__file__)
    icon_file = source.parents[1] / "Resources" / "Icons" / "SpinalCord.png"
    computation = Cord

    def __init__(self, scripted_effect: Any) -> None:
        scripted_effect.name, scripted_effect.title = "Spinal cord", _("Spinal cord")
        scripted_effect.requireSegments = False
        super().__init__(scripted_effect)

    def helpText(self) -> str:
        return "<html>" + _(
            "Label the spinal cord's gray and white matter<br>. Choose an axial MR scan as the source volume and press "
            "<b>Initialize</b>; no strokes are needed. <b>Apply</b> writes the segments White matter and Gray matter, "
            "and adds them if they are missing. Masking settings are honoured."
        )

    def add_options(self, controls: PreviewControls) -> None:
        self.form = CordForm()
        self.areas = AreaControls(self.form)
        self.add_widgets(self.form.widget, self.form.more, self.areas.section)
        add_doubt_button(controls)

    def show_options(self, segmentation: Node) -> None:
        self.form.follow(segmentation)

    def cleanup(self) -> None:
        if self.controls is not None:
            self.areas.close()
        super().cleanup()
