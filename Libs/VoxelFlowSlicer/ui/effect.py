"""The base of the Segment Editor effects that show a live preview."""

from pathlib import Path
from typing import Any, ClassVar

import qt
from SegmentEditorEffects import AbstractScriptedSegmentEditorEffect

from VoxelFlowSlicer.computation import Computation
from VoxelFlowSlicer.live import LivePreview
from VoxelFlowSlicer.scene.grid import Node
from VoxelFlowSlicer.scene.watch import NodeWatch
from VoxelFlowSlicer.ui import widgets
from VoxelFlowSlicer.ui.controls import PreviewControls
from VoxelFlowSlicer.ui.registration import load_effect
from VoxelFlowSlicer.worker.client import shared_worker


class PreviewEffect(AbstractScriptedSegmentEditorEffect):  # type: ignore[misc]
    """The preview outlives `deactivate`, so that it follows the Paint and Erase effects."""

    source: ClassVar[Path]
    icon_file: ClassVar[Path]
    computation: ClassVar[type[Computation]]

    def __init__(self, scripted_effect: Any) -> None:
        super().__init__(scripted_effect)
        scripted_effect.perSegment = False
        self.controls: PreviewControls | None = None
        # Slicer does not tell an active effect that a script or a scene file has changed the segmentation.
        self._watch = NodeWatch(self.updateGUIFromMRML)

    def add_options(self, controls: PreviewControls) -> None:
        """Add the effect's own widgets, which go beneath the controls."""

    def show_options(self, segmentation: Node) -> None:
        """Show the settings of this segmentation, or of none."""

    def clone(self) -> Any:
        return load_effect(self.source)

    def icon(self) -> Any:
        return qt.QIcon(str(self.icon_file))

    def setupOptionsFrame(self) -> None:
        # One column, since nested forms give wrapped text too little height.
        self._column, self._rows = widgets.column()
        self.scriptedEffect.addOptionsWidget(self._column)
        live = LivePreview(shared_worker(), self.computation, widgets.show_error)
        self.controls = PreviewControls(live, self._editor)
        self.add_widgets(self.controls.widget, self.controls.display)
        self.add_options(self.controls)
        self.add_widgets(self.controls.device_line)

    def add_widgets(self, *rows: widgets.Widget) -> None:
        for row in rows:
            self._rows.addWidget(row)

    def _editor(self) -> widgets.Widget:
        widget = self.scriptedEffect.optionsFrame()
        while not hasattr(widget, "mrmlSegmentEditorNode"):
            widget = widget.parent()
        return widget

    def createCursor(self, _view: Any) -> Any:
        return qt.QCursor()  # the plain arrow: clicks in the views do nothing here

    def interactionNodeModified(self, _node: Node) -> None:
        """Without this, Slicer closes the effect as soon as one of its controls starts placing a point."""

    def activate(self) -> None:
        self.updateGUIFromMRML()
        if self.controls is not None:
            self.controls.open()

    def deactivate(self) -> None:
        self._watch.follow(None)
        self.show_options(None)

    def updateGUIFromMRML(self) -> None:
        editor_node = self.scriptedEffect.parameterSetNode()
        self._watch.follow(editor_node)
        self.show_options(editor_node and editor_node.GetSegmentationNode())

    def cleanup(self) -> None:
        if self.controls is not None:
            self.deactivate()
            self.controls.close()
