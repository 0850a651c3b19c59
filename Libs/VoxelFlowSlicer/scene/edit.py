"""A computed change to some segments, and writing it with the Segment Editor's own logic."""

import uuid
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import slicer
import vtk

from VoxelFlowSlicer.scene.grid import Grid, Node, bounding_box
from VoxelFlowSlicer.scene.segments import add_segment, read_union, segment_of

HIDDEN_TAG = "VoxelFlow.HiddenByApply"


@dataclass(frozen=True, eq=False)
class Edit:
    """`before` and `after` are label maps that differ only at editable voxels.

    Only the difference is written, so overlaps that the maps cannot express stay as they are.
    With `layer_of`, the maps have a leading axis of layers, and segments in different layers may overlap.
    """

    segmentation: Node
    grid: Grid
    values: Mapping[str, int]  # by segment ID
    before: np.ndarray
    after: np.ndarray
    overwrite: int
    editable: np.ndarray | None = None  # None for everywhere
    background: str | None = None
    unions: Mapping[str, Sequence[str]] = field(default_factory=dict)  # segments that, where editable, become unions
    notes: Sequence[str] = ()
    extras: Mapping[str, Any] = field(default_factory=dict)
    layer_of: Mapping[str, int] = field(default_factory=dict)  # by segment ID
    added: Mapping[str, tuple[str, Sequence[float]]] = field(default_factory=dict)  # name and colour, by new ID
    on_applied: Callable[[], object] = lambda: None

    def look(self, segment_id: str) -> tuple[str, Sequence[float]]:
        """A segment's name and colour."""
        segment = segment_of(self.segmentation, segment_id)
        return self.added.get(segment_id) or (segment.GetName(), segment.GetColor())

    def layers(self, labels: np.ndarray) -> np.ndarray:
        return labels.reshape(-1, *self.grid.shape)

    def apply(self, save_state: Callable[[], object]) -> None:
        # The editor's mask follows its selected segment and shifts with every write. Ours is already in `after`,
        # so these settings hold the overwrite mode alone.
        settings, editor = slicer.vtkMRMLSegmentEditorNode(), slicer.vtkSlicerSegmentEditorLogic()
        editor.SetSegmentEditorNode(settings)

        def modify(segment_id: str, where: np.ndarray, mode: int) -> None:
            if where.any():
                editor.ModifySegmentByLabelmap(self.segmentation, segment_id, self._labelmap(where), mode, False, False)

        def write(labels: np.ndarray, within: np.ndarray, mode: int) -> None:
            for segment_id, value in self.values.items():
                layer = self.layer_of.get(segment_id, 0)
                modify(segment_id, within[layer] & (self.layers(labels)[layer] == value), mode)

        changed = self.layers(self.before != self.after)
        save_state()
        for segment_id, (name, color) in self.added.items():
            add_segment(self.segmentation, name, color, segment_id)
        with slicer.util.NodeModify(self.segmentation):
            settings.SetOverwriteMode(self.overwrite)
            write(self.before, changed, editor.ModificationModeRemove)
            write(self.after, changed, editor.ModificationModeAdd)
            settings.SetOverwriteMode(settings.OverwriteNone)
            if len(changed) > 1 and self.overwrite != settings.OverwriteNone:  # the layers have overwritten each other
                write(self.after, np.broadcast_to(changed.any(0), changed.shape), editor.ModificationModeAdd)
            for segment_id, members in self.unions.items():
                old, new = (read_union(self.segmentation, ids, self.grid) for ids in ([segment_id], members))
                if self.editable is not None:
                    new = np.where(self.editable, new, old)
                modify(segment_id, old & ~new, editor.ModificationModeRemove)
                modify(segment_id, new & ~old, editor.ModificationModeAdd)
        if self.background is not None:
            _hide_until_undone(self.segmentation, self.background)
        self.on_applied()

    def _labelmap(self, where: np.ndarray) -> Any:
        box = bounding_box(where)
        return self.grid.image(where[box].astype(np.uint8), tuple(side.start for side in box))


def was_hidden_by_apply(segmentation: Node, segment_id: str) -> bool:
    return bool(segment_of(segmentation, segment_id).HasTag(HIDDEN_TAG))


def _hide_until_undone(segmentation: Node, segment_id: str) -> None:
    """Undo restores a segment's tags but not its visibility, so the loss of a tag says when to show it again."""
    display, token = segmentation.GetDisplayNode(), uuid.uuid4().hex
    if display is None or not display.GetSegmentVisibility(segment_id):
        return

    def show_if_undone(node: Node, _event: str) -> None:
        segment, found = segment_of(node, segment_id), vtk.reference("")
        if segment is not None and not (segment.GetTag(HIDDEN_TAG, found) and found.get() == token):
            node.RemoveObserver(observer)
            if node.GetDisplayNode() is not None:
                node.GetDisplayNode().SetSegmentVisibility(segment_id, True)

    segment_of(segmentation, segment_id).SetTag(HIDDEN_TAG, token)
    display.SetSegmentVisibility(segment_id, False)
    observer = segmentation.AddObserver(slicer.vtkSegmentation.SegmentModified, show_if_undone)
