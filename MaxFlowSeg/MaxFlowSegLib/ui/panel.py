"""The MaxFlowSeg panel: a Segment Editor above a page for each tool. The first follows Baxter's SEGUE (4.3.4)."""

from typing import Any

import qt

from MaxFlowSegLib import uncertainty
from MaxFlowSegLib.computation import MaxFlow
from MaxFlowSegLib.ui import tools
from MaxFlowSegLib.ui.inputs import InputsForm
from MaxFlowSegLib.ui.model_editor import ModelEditor
from MaxFlowSegLib.ui.options import OptionsForm, add_slice_button
from VoxelFlowSlicer.i18n import tr as _
from VoxelFlowSlicer.live import LivePreview
from VoxelFlowSlicer.scene.nodes import singleton
from VoxelFlowSlicer.ui import widgets
from VoxelFlowSlicer.ui.controls import PreviewControls
from VoxelFlowSlicer.ui.editor import EmbeddedEditor
from VoxelFlowSlicer.ui.module import ModulePanel
from VoxelFlowSlicer.worker.client import shared_worker

PAINTING_EFFECTS = ("Paint", "Draw", "Erase", "Scissors", "Threshold")


class MaxFlowPage(tools.Page):
    def __init__(self, editor: EmbeddedEditor) -> None:
        model, inputs, options = self.edited = ModelEditor(editor), InputsForm(), OptionsForm()
        live = LivePreview(shared_worker(), MaxFlow, widgets.show_error)
        self.controls = PreviewControls(live, editor.widget.mrmlSegmentEditorNode, editor.widget.saveStateForUndo)
        add_slice_button(self.controls)
        self.controls.add_action(
            _("Show uncertainty"),
            _("Put the preview's uncertainty in a volume and lay it over the slices."),
            lambda: live.when_current("uncertainty", uncertainty.show_volume),
        )
        result, layout = widgets.section(_("Segmentation"))
        for widget in (inputs.widget, options.widget, options.more, self.controls.widget):
            layout.addRow(widget)
        super().__init__(_("Max-flow"), [model.section, result], self.controls)


class Panel(ModulePanel):
    def __init__(self) -> None:
        editor = self.editor = EmbeddedEditor("MaxFlowSeg", PAINTING_EFFECTS)
        self.max_flow, self.atlases, self.cord = MaxFlowPage(editor), tools.AtlasPage(editor), tools.CordPage(editor)
        self.contrast, self.compare = tools.ContrastPage(editor), tools.ComparePage()
        self._pages = [self.max_flow, self.atlases, self.cord, self.contrast, self.compare]
        self.controls, self.tabs = self.max_flow.controls, qt.QTabWidget()
        for page in self._pages:
            self.tabs.addTab(page.widget, page.title)
        self.tabs.connect("currentChanged(int)", self._open)
        strokes, layout = widgets.section(_("Strokes"))
        layout.addRow(editor.widget)
        editor.widget.connect("segmentationNodeChanged(vtkMRMLSegmentationNode*)", self._follow)
        super().__init__(strokes, self.tabs)

    def attach(self) -> None:
        self.editor.attach()
        self.editor.widget.updateWidgetFromMRML()
        self._follow(self.editor.widget.segmentationNode())
        self._follow_own(singleton("vtkMRMLScriptedModuleNode", "MaxFlowSeg"))

    def enter(self) -> None:
        self.editor.enter()
        self.attach()
        self._open(self.tabs.currentIndex)

    def exit(self) -> None:
        self.editor.exit()

    def close(self) -> None:
        super().close()
        self._follow(None)
        self._follow_own(None)
        for page in self._pages:
            for controls in page.drivers:
                controls.close()
        self.editor.close()

    def _open(self, index: int) -> None:
        self._pages[index].open()

    def _follow(self, segmentation: Any) -> None:
        for page in self._pages:
            for view in page.edited:
                view.follow(segmentation)

    def _follow_own(self, node: Any) -> None:
        for page in self._pages:
            for view in page.own:
                view.follow(node)
