"""Taking an applied result out of its segments again, while keeping what the user has painted since."""

import time
from collections.abc import Callable

import numpy as np
import slicer
import vtk

from VoxelFlowSlicer.scene.edit import Edit, Writer, show_background
from VoxelFlowSlicer.scene.grid import Node
from VoxelFlowSlicer.scene.segments import read_union, segment_ids, segment_of

APPLIED_TAG = "VoxelFlow.Applied"


class Snapshot:
    """A copy of a segmentation's voxels, outside the scene. It reads like the node."""

    def __init__(self, segmentation: Node) -> None:
        content = slicer.vtkSegmentation()
        content.DeepCopy(segmentation.GetSegmentation())
        self.GetSegmentation = lambda: content
        self.GetParentTransformNode = segmentation.GetParentTransformNode


class Applied:
    """Applies an edit, and remembers enough to go back."""

    def __init__(self, edit: Edit, save_state: Callable[[], object]) -> None:
        self.segmentation, self._grid, self._background = edit.segmentation, edit.grid, edit.background
        self._before = Snapshot(self.segmentation)
        edit.apply(save_state)
        self._after, self._token = Snapshot(self.segmentation), str(time.time_ns())
        for each in edit.values.keys() & segment_ids(self.segmentation):
            segment_of(self.segmentation, each).SetTag(APPLIED_TAG, self._token)

    @property
    def stands(self) -> bool:
        """False while it is undone: undo and redo restore the segments' tags."""
        node, found = self.segmentation, vtk.reference("")
        present = (segment_of(node, each) for each in segment_ids(node))
        return any(segment.GetTag(APPLIED_TAG, found) and found.get() == self._token for segment in present)

    def reopen(self, save_state: Callable[[], object]) -> None:
        """One undo step."""
        node, grid = self.segmentation, self._grid

        def voxels(source: Node, segment_id: str) -> np.ndarray:
            return read_union(source, {segment_id} & set(segment_ids(source)), grid)

        save_state()
        writer, ids = Writer(node, grid), segment_ids(node)
        painted_since = np.zeros(grid.shape, bool)
        for each in ids:
            painted_since |= voxels(node, each) & ~voxels(self._after, each)
        with slicer.util.NodeModify(node):
            for each in ids:
                before, after = voxels(self._before, each), voxels(self._after, each)
                writer.remove(each, after & ~before)
                writer.add(each, before & ~after & ~painted_since)
        if self._background in ids:
            show_background(node, self._background)
