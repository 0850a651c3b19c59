"""The MaxFlowSeg panel, after Baxter's SEGUE interface (4.3.4)."""

from typing import Any

from MaxFlowSegLib import uncertainty
from MaxFlowSegLib.computation import MaxFlow
from MaxFlowSegLib.ui.inputs import InputsForm
from MaxFlowSegLib.ui.model_editor import ModelEditor
from MaxFlowSegLib.ui.options import OptionsForm, add_slice_button
from VoxelFlowSlicer.i18n import tr as _
from VoxelFlowSlicer.live import LivePreview
from VoxelFlowSlicer.ui import widgets
from VoxelFlowSlicer.ui.controls import PreviewControls
from VoxelFlowSlicer.ui.editor import EmbeddedEditor
from VoxelFlowSlicer.ui.module import ModulePanel
from VoxelFlowSlicer.worker.client import shared_worker

PAINTING_EFFECTS = ("Paint", "Draw", "Erase", "Scissors", "Threshold")


class Panel(ModulePanel):
    def __init__(self) -> None:
        self.editor = EmbeddedEditor("MaxFlowSeg", PAINTING_EFFECTS)
        editor = self.editor.widget
        self.model, self.inputs, self.options = ModelEditor(self.editor), InputsForm(), OptionsForm()
        live = LivePreview(shared_worker(), MaxFlow, widgets.show_error)
        self.controls = PreviewControls(live, editor.mrmlSegmentEditorNode, editor.saveStateForUndo)
        add_slice_button(self.controls)
        self.controls.add_action(
            _("Show uncertainty"),
            _("Put the preview's uncertainty in a volume and lay it over the slices."),
            lambda: live.when_current("uncertainty", uncertainty.show_volume),
        )

        strokes, layout = widgets.section(_("Strokes"))
        layout.addRow(editor)
        result, layout = widgets.section(_("Segmentation"))
        for widget in (self.inputs.widget, self.options.widget, self.options.more, self.controls.widget):
            layout.addRow(widget)
        editor.connect("segmentationNodeChanged(vtkMRMLSegmentationNode*)", self._follow)
        super().__init__(strokes, self.model.section, result)

    def attach(self) -> None:
        self.editor.attach()
        self.editor.widget.updateWidgetFromMRML()
        self._follow(self.editor.widget.segmentationNode())

    def enter(self) -> None:
        self.editor.enter()
        self._follow(self.editor.widget.segmentationNode())
        self.controls.open()

    def exit(self) -> None:
        self.editor.exit()

    def close(self) -> None:
        super().close()
        self._follow(None)
        self.controls.close()
        self.editor.close()

    def _follow(self, segmentation: Any) -> None:
        for view in (self.model, self.inputs, self.options):
            view.follow(segmentation)
