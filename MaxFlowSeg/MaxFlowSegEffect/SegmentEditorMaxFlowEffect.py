"""Slicer runs this file as a module named after its folder, so the folder holds nothing else."""

from pathlib import Path
from typing import Any

from MaxFlowSegLib.computation import MaxFlow
from MaxFlowSegLib.ui.options import OptionsForm, complete
from MaxFlowSegLib.ui.tree import SegmentTree
from VoxelFlowSlicer.i18n import tr as _
from VoxelFlowSlicer.scene.grid import Node
from VoxelFlowSlicer.ui import widgets
from VoxelFlowSlicer.ui.controls import PreviewControls
from VoxelFlowSlicer.ui.effect import PreviewEffect


class SegmentEditorMaxFlowEffect(PreviewEffect):
    source = Path(__file__)
    icon_file = source.parents[1] / "Resources" / "Icons" / "MaxFlowSeg.png"
    computation = MaxFlow

    def __init__(self, scripted_effect: Any) -> None:
        scripted_effect.name, scripted_effect.title = "Max-flow", _("Max-flow")
        super().__init__(scripted_effect)

    def helpText(self) -> str:
        return "<html>" + _(
            "Grow strokes into smooth segments<br>. Paint in each structure and in the background, then press "
            "<b>Initialize</b>. The preview follows further painting, erasing and undo until you press <b>Apply</b>. "
            "The buttons stay in the status bar: Ctrl+I initializes, Ctrl+Enter applies and Shift+Esc cancels. "
            "Hidden segments take no part, except the background. Masking settings are honoured."
        )

    def add_options(self, controls: PreviewControls) -> None:
        self.options, self.tree = OptionsForm(), SegmentTree(with_bias=False)
        shapes, layout = widgets.section(_("Each segment's shape"), collapsed=True)
        layout.addRow(self.tree.widget)
        self.add_widgets(self.options.widget, shapes, self.options.more)
        complete(controls)

    def show_options(self, segmentation: Node) -> None:
        self.options.follow(segmentation)
        self.tree.follow(segmentation)
