"""The MaxFlowSeg panel: a page for each tool, some with a Segment Editor. The first follows Baxter's SEGUE (4.3.4)."""

from typing import Any

import qt

from MaxFlowSegLib import sample, starters
from MaxFlowSegLib.computation import MaxFlow
from MaxFlowSegLib.ui import tools
from MaxFlowSegLib.ui.inputs import InputsForm
from MaxFlowSegLib.ui.model_editor import ModelEditor
from MaxFlowSegLib.ui.options import OptionsForm, complete
from VoxelFlowSlicer.i18n import tr as _
from VoxelFlowSlicer.live import LivePreview
from VoxelFlowSlicer.scene.grid import Node
from VoxelFlowSlicer.scene.nodes import singleton
from VoxelFlowSlicer.ui import widgets
from VoxelFlowSlicer.ui.controls import PreviewControls
from VoxelFlowSlicer.ui.editor import EmbeddedEditor, segmentation_of
from VoxelFlowSlicer.ui.module import ModulePanel
from VoxelFlowSlicer.worker.client import shared_worker

PAINTING_EFFECTS = ("Paint", "Draw", "Erase", "Scissors", "Threshold")


class MaxFlowPage(tools.Page):
    manual_page = "slicer.md"

    def __init__(self, editor: EmbeddedEditor) -> None:
        model, inputs, options = self.edited = ModelEditor(editor), InputsForm(), OptionsForm()
        self.controls = PreviewControls(
            LivePreview(shared_worker(), MaxFlow, widgets.show_error), lambda: editor.widget
        )
        self.controls.editor_node = editor.editor_node
        complete(self.controls)
        more_inputs, layout = widgets.section(_("Channels and region"), collapsed=True)
        layout.addRow(inputs.widget)
        rows = [self.controls.display, options.widget, model.section, more_inputs, options.more]
        super().__init__(_("Max-flow"), rows, self.controls, editor=editor)

    def load_sample(self) -> None:
        sample.load()

    def prepare(self, editor: EmbeddedEditor) -> None:
        if (segmentation := editor.widget.segmentationNode()) and starters.add(segmentation):
            editor.widget.setCurrentSegmentID(starters.STRUCTURE)
            editor.widget.setActiveEffectByName("Paint")


class MaxFlowPanel(ModulePanel):
    def __init__(self) -> None:
        editor = self.editor = EmbeddedEditor("MaxFlowSeg", PAINTING_EFFECTS)
        self.max_flow, self.atlases, self.cord = MaxFlowPage(editor), tools.AtlasPage(editor), tools.CordPage(editor)
        self.contrast, self.compare = tools.ContrastPage(editor, self.ignore_what_is_shown), tools.ComparePage()
        self._pages = [self.max_flow, self.atlases, self.cord, self.contrast, self.compare]
        self.controls, self.tabs = self.max_flow.controls, qt.QTabWidget()
        self.tabs.documentMode = True
        for page in self._pages:
            self.tabs.addTab(page.widget, page.title)
        self.tabs.connect("currentChanged(int)", self._turn_to)
        editor.widget.connect("segmentationNodeChanged(vtkMRMLSegmentationNode*)", self._follow)
        super().__init__(self.tabs)

    @property
    def _page(self) -> tools.Page:
        return self._pages[self.tabs.currentIndex]

    @property
    def manual_page(self) -> str:
        return self._page.manual_page

    def attach(self) -> None:
        self.editor.attach()
        self.editor.widget.updateWidgetFromMRML()
        self._follow(self.editor.widget.segmentationNode())
        self._follow_own(singleton("vtkMRMLScriptedModuleNode", "MaxFlowSeg"))

    def load_sample(self) -> None:
        self._page.load_sample()

    def see(self, volume: Node, *, is_new: bool) -> None:
        editor = self.editor.widget
        if self._page.uses_editor:
            current, source = editor.segmentationNode(), editor.sourceVolumeNode()
            # Another contrast of the same anatomy is only being looked at.
            is_alike = current is not None and segmentation_of(volume, current) is current
            if source is None or (is_new and volume is not source and not is_alike):
                self.editor.open_on(volume)
            self._page.prepare(self.editor)
        self.atlases.see(volume, is_new=is_new)
        self.compare.see(volume)

    def enter(self) -> None:
        self.editor.enter()
        super().enter()
        self._follow(self.editor.widget.segmentationNode())
        self._page.open()

    def exit(self) -> None:
        super().exit()
        for page in self._pages:
            page.pause()
        self.editor.exit()
        self._follow(None)

    def close(self) -> None:
        super().close()
        self._follow_own(None)
        for page in self._pages:
            for controls in page.drivers:
                controls.close()
        self.editor.close()

    def _turn_to(self, _index: int) -> None:
        if self.entered:
            self.exit()
            self.enter()

    def _follow(self, segmentation: Any) -> None:
        """Only on screen, since following a segmentation slows every change to it."""
        for page in self._pages:
            for view in page.edited:
                view.follow(segmentation if self.entered and page is self._page else None)

    def _follow_own(self, node: Any) -> None:
        for page in self._pages:
            for view in page.own:
                view.follow(node)
