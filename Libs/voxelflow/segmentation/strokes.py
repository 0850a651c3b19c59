"""Seeds as a sparse list, and the working region around them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from voxelflow import checks
from voxelflow.compute.runtime import Runtime
from voxelflow.errors import InputError
from voxelflow.imaging.boxes import Box, box_of, box_shape, inside, padded, whole_box

BYTES_PER_SEED = 250
MARGIN_SHARE, LEAST_MARGIN_VOXELS = 0.2, 3


@dataclass(frozen=True)
class Strokes:
    """`values` is ordered by each one's first voxel, so that nothing depends on how labels are numbered."""

    values: np.ndarray
    voxels: np.ndarray  # (3, n) indices
    marks: np.ndarray  # (n,) index into `values`

    @classmethod
    def of(cls, voxels: np.ndarray, values: np.ndarray) -> "Strokes":
        found, first, marks = np.unique(values, return_index=True, return_inverse=True)
        order = np.argsort(first)
        return cls(found[order], voxels, np.argsort(order)[marks])

    @classmethod
    def read(cls, seeds: ArrayLike, shape: tuple[int, ...], runtime: Runtime) -> "Strokes":
        volume = checks.as_3d(checks.array_of_shape("seeds", seeds, shape))
        marked = volume != 0
        runtime.require_memory(BYTES_PER_SEED * int(np.count_nonzero(marked)))
        voxels = np.array(np.unravel_index(np.flatnonzero(marked), volume.shape))
        values = volume[tuple(voxels)]
        if not len(checks.label_values("seeds", values)):
            raise InputError(
                "There are no seeds: mark each structure, and the background, with its own non-zero value."
            )
        return cls.of(voxels, values.astype(np.int64))

    def where(self, kept: np.ndarray) -> "Strokes":
        """Without the values that have no voxel left."""
        if not kept.any():
            raise InputError("Every seed lies outside the mask or on NaN; paint inside the area to be segmented.")
        return Strokes.of(self.voxels[:, kept], self.values[self.marks[kept]])

    def within(self, box: Box) -> "Strokes":
        """With the same `values`."""
        kept = inside(self.voxels, box)
        return Strokes(self.values, self.voxels[:, kept], self.marks[kept])

    def of_marks(self, marks: ArrayLike) -> np.ndarray:
        return self.voxels[:, np.isin(self.marks, marks)]


@dataclass(frozen=True)
class Region:
    """A box of the volume, and which of its voxels take part: None for all."""

    box: Box
    inside: np.ndarray | None
    spacing: np.ndarray


def working_box(voxels: np.ndarray, shape: tuple[int, ...], spacing: np.ndarray, margin: float) -> Box:
    """The strokes' box with some room. Strokes in one slice get as much depth as they have width."""
    extent = spacing * box_shape(box_of(voxels))
    room = np.maximum(MARGIN_SHARE * extent, (np.median(extent) - extent) / 2 * (1 + 2 * MARGIN_SHARE))
    room = np.ceil(np.clip((room + margin) / spacing - 1e-6, LEAST_MARGIN_VOXELS, max(*shape, LEAST_MARGIN_VOXELS)))
    return padded(box_of(voxels), room, whole_box(shape))
