"""A Segment Editor inside a module's panel."""

from collections.abc import Callable, Sequence
from typing import Any

import slicer

from VoxelFlowSlicer.scene import segments
from VoxelFlowSlicer.scene.grid import Grid, Node, has_geometry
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

    def exit(self) -> None:
        self.widget.setActiveEffect(None)
        self.widget.uninstallKeyboardShortcuts()
        self.widget.removeViewObservations()

    def close(self) -> None:
        self.exit()
        self._watch.follow(None)

    def choose(self, volume: Node, segmentation: Node) -> None:
        self.widget.setSegmentationNode(segmentation)
        self.widget.setSourceVolumeNode(volume)

    def open_on(self, volume: Node) -> None:
        """With the volume's own segmentation if it has one, or else a new one."""
        current = self.widget.segmentationNode()
        found = segmentation_of(volume, current)
        if found is None and current is not None and not segments.has_any_voxels(current):
            found = current
            found.SetReferenceImageGeometryParameterFromVolumeNode(volume)
        self.choose(volume, found or segments.add_segmentation(volume, f"{volume.GetName()} segments"))

    def segmentation(self) -> Node:
        """The chosen segmentation, or a new one."""
        if self.widget.segmentationNode() is None:
            if volume := shown_volume():
                self.open_on(volume)
            else:
                self.widget.setSegmentationNode(slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationNode"))
        return self.widget.segmentationNode()

    def editor_node(self) -> Node:
        """With a segmentation, if there is a volume to make one for."""
        if self.widget.sourceVolumeNode() is None and (volume := shown_volume()):
            self.choose(volume, self.segmentation())
        return self.widget.mrmlSegmentEditorNode()


def segmentation_of(volume: Node, preferred: Node) -> Node:
    """One that was made on the volume, or else a visible one on its grid: `preferred`, or else the newest."""

    def source(node: Node) -> Node:
        return node.GetNodeReference(node.GetReferenceImageGeometryReferenceRole())

    nodes = [preferred, *slicer.util.getNodesByClass("vtkMRMLSegmentationNode")[::-1]]
    nodes = [node for node in nodes if node and not node.GetHideFromEditors()]
    visible = [node for node in nodes if node.GetDisplayVisibility() and has_geometry(node)]
    own = [node for node in (*visible, *nodes) if source(node) is volume]
    alike = (node for node in visible if volume.GetImageData() and Grid(node).matches(Grid(volume)))
    return next(iter(own), None) or next(alike, None)
