"""A Segment Editor inside a module's panel."""

from collections.abc import Callable, Sequence
from typing import Any

import slicer

from VoxelFlowSlicer.scene.grid import Node
from VoxelFlowSlicer.scene.nodes import singleton
from VoxelFlowSlicer.scene.views import shown_volume
from VoxelFlowSlicer.scene.watch import NodeWatch

UNDO_STATES = 10


class EmbeddedEditor:
    """It has a settings node of its own, so that the Segment Editor module keeps its selection."""

    def __init__(self, tag: str, effects: Sequence[str]) -> None:
        import qSlicerSegmentationsModuleWidgetsPythonQt as widgets  # noqa: N813, PLC0415 - loaded after this module

        self._tag, self._selected = tag, ""
        self.on_segment_selected: Callable[[str], object] = lambda _segment_id: None
        # The widget's currentSegmentIDChanged misses selections that are not made in its table, such as Add's.
        self._watch = NodeWatch(self._report_selection)
        self.widget: Any = widgets.qMRMLSegmentEditorWidget()
        self.widget.maximumNumberOfUndoStates = UNDO_STATES
        self.widget.setEffectNameOrder(list(effects))
        self.widget.unorderedEffectsVisible = False
        self.attach()
        self.widget.setMRMLScene(slicer.mrmlScene)

    def attach(self) -> None:
        """Call again after a scene is closed or loaded."""
        node = singleton("vtkMRMLSegmentEditorNode", self._tag)
        self.widget.setMRMLSegmentEditorNode(node)
        self._watch.follow(node)

    def _report_selection(self) -> None:
        if (selected := self.widget.currentSegmentID()) != self._selected:
            self._selected = selected
            self.on_segment_selected(selected)

    def enter(self) -> None:
        self.attach()
        self.widget.installKeyboardShortcuts()
        self.widget.updateWidgetFromMRML()
        if self.widget.segmentationNode() is None:
            # A preview is not saved with the scene.
            nodes = slicer.util.getNodesByClass("vtkMRMLSegmentationNode")
            self.widget.setSegmentationNode(next((node for node in nodes if node.GetSaveWithScene()), None))
        self.choose_volume()

    def exit(self) -> None:
        self.widget.setActiveEffect(None)
        self.widget.uninstallKeyboardShortcuts()
        self.widget.removeViewObservations()

    def close(self) -> None:
        self.exit()
        self._watch.follow(None)

    def segmentation(self) -> Node:
        """The chosen segmentation, or a new one."""
        if self.widget.segmentationNode() is None:
            node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationNode")
            node.CreateDefaultDisplayNodes()
            self.widget.setSegmentationNode(node)
            self.choose_volume()
        return self.widget.segmentationNode()

    def editor_node(self) -> Node:
        """For a tool that needs no strokes: with a new segmentation if none is chosen."""
        self.segmentation()
        return self.widget.mrmlSegmentEditorNode()

    def choose_volume(self) -> None:
        """If there is no source volume: the one that gave the segmentation its geometry, or else the one on show."""
        segmentation = self.widget.segmentationNode()
        if segmentation is not None and self.widget.sourceVolumeNode() is None:
            volume = segmentation.GetNodeReference(segmentation.GetReferenceImageGeometryReferenceRole())
            self.widget.setSourceVolumeNode(volume or shown_volume())
