"""A computed change to some segments, and writing it with the Segment Editor's own logic."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import slicer
import vtk

from voxelflow.imaging.boxes import bounding_box
from VoxelFlowSlicer.scene.grid import Grid, Node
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
    places: Mapping[str, np.ndarray] = field(default_factory=dict)  # world points, by note
    redraws: bool = False  # whether it moves outlines that the user will want to see beside the new ones
    on_applied: Callable[[], object] = lambda: None

    def look(self, segment_id: str) -> tuple[str, Sequence[float]]:
        """A segment's name and colour."""
        segment = segment_of(self.segmentation, segment_id)
        return self.added.get(segment_id) or (segment.GetName(), segment.GetColor())

    def layers(self, labels: np.ndarray) -> np.ndarray:
        return labels.reshape(-1, *self.grid.shape)

    def noting(self, reply: Mapping[str, Any], *before: str) -> "Edit":
        """With the hints of a worker's reply after the other notes, and the places that they are about."""
        places = {text: self.grid.to_world(voxel) for text, voxel in reply["places"].items()}
        return replace(self, notes=[*before, *reply["hints"], *self.notes], places={**places, **self.places})

    def apply(self, save_state: Callable[[], object]) -> None:
        writer = Writer(self.segmentation, self.grid)

        def write(labels: np.ndarray, within: np.ndarray, change: Callable[[str, np.ndarray], None]) -> None:
            for segment_id, value in self.values.items():
                layer = self.layer_of.get(segment_id, 0)
                change(segment_id, within[layer] & (self.layers(labels)[layer] == value))

        changed, keep_others = self.layers(self.before != self.after), writer.settings.OverwriteNone
        save_state()
        for segment_id, (name, color) in self.added.items():
            add_segment(self.segmentation, name, color, segment_id)
        with slicer.util.NodeModify(self.segmentation):
            writer.settings.SetOverwriteMode(self.overwrite)
            write(self.before, changed, writer.remove)
            write(self.after, changed, writer.add)
            writer.settings.SetOverwriteMode(keep_others)
            if len(changed) > 1 and self.overwrite != keep_others:  # the layers have overwritten each other
                write(self.after, np.broadcast_to(changed.any(0), changed.shape), writer.add)
            for segment_id, members in self.unions.items():
                old, new = (read_union(self.segmentation, ids, self.grid) for ids in ([segment_id], members))
                if self.editable is not None:
                    new = np.where(self.editable, new, old)
                writer.remove(segment_id, old & ~new)
                writer.add(segment_id, new & ~old)
                _show_as_outline(self.segmentation, segment_id)
        if self.background is not None:
            _hide_unless_undone(self.segmentation, self.background)
        self.on_applied()


class Writer:
    """Changes segments as the Segment Editor does. By default no other segment loses a voxel."""

    def __init__(self, segmentation: Node, grid: Grid) -> None:
        self._segmentation, self._grid = segmentation, grid
        # The editor's mask follows its selected segment and shifts with every write. Ours is already applied,
        # so these settings hold the overwrite mode alone.
        self.settings, self._editor = slicer.vtkMRMLSegmentEditorNode(), slicer.vtkSlicerSegmentEditorLogic()
        self.settings.SetOverwriteMode(self.settings.OverwriteNone)
        self._editor.SetSegmentEditorNode(self.settings)

    def add(self, segment_id: str, where: np.ndarray) -> None:
        self._modify(segment_id, where, self._editor.ModificationModeAdd)

    def remove(self, segment_id: str, where: np.ndarray) -> None:
        self._modify(segment_id, where, self._editor.ModificationModeRemove)

    def _modify(self, segment_id: str, where: np.ndarray, mode: int) -> None:
        if where.any():
            box = bounding_box(where)
            labelmap = self._grid.image(where[box].astype(np.uint8), tuple(side.start for side in box))
            self._editor.ModifySegmentByLabelmap(self._segmentation, segment_id, labelmap, mode, False, False)


def show_background(segmentation: Node, segment_id: str) -> None:
    segment_of(segmentation, segment_id).RemoveTag(HIDDEN_TAG)
    if (display := segmentation.GetDisplayNode()) is not None:
        display.SetSegmentVisibility(segment_id, True)


def _show_as_outline(segmentation: Node, segment_id: str) -> None:
    """A group would cover its members."""
    if (display := segmentation.GetDisplayNode()) is not None:
        display.SetSegmentOpacity2DFill(segment_id, 0)
        display.SetSegmentVisibility3D(segment_id, False)


def _hide_unless_undone(segmentation: Node, segment_id: str) -> None:
    """Undo and redo restore a segment's tags but not its visibility, so a tag says when to change that."""
    display, now, applied = segmentation.GetDisplayNode(), time.time_ns(), True
    if display is None or not display.GetSegmentVisibility(segment_id):
        return

    def follow_tag(node: Node, _event: str) -> None:
        nonlocal applied
        if (segment := segment_of(node, segment_id)) is not None and node.GetDisplayNode() is not None:
            found = vtk.reference("")
            last_hidden = int(found.get()) if segment.GetTag(HIDDEN_TAG, found) and found.get().isdecimal() else 0
            if applied != (last_hidden >= now):
                applied = not applied
                node.GetDisplayNode().SetSegmentVisibility(segment_id, not applied)

    segment_of(segmentation, segment_id).SetTag(HIDDEN_TAG, str(now))
    display.SetSegmentVisibility(segment_id, False)
    segmentation.AddObserver(slicer.vtkSegmentation.SegmentModified, follow_tag)
