"""Boxes of voxels, as tuples of slices. Needs only NumPy, so Slicer's own process can use it."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

Box = tuple[slice, ...]


def inside(voxels: np.ndarray, box: Box) -> np.ndarray:
    starts, stops = np.array([(side.start, side.stop) for side in box]).T[:, :, None]
    return ((voxels >= starts) & (voxels < stops)).all(0)


def box_of(voxels: np.ndarray) -> Box:
    return tuple(slice(int(along.min()), int(along.max()) + 1) for along in voxels)


def box_union(boxes: Sequence[Box]) -> Box:
    return tuple(slice(min(s.start for s in sides), max(s.stop for s in sides)) for sides in zip(*boxes, strict=True))


def padded(box: Box, room: ArrayLike, limits: Box) -> Box:
    sides = zip(box, np.broadcast_to(room, len(box)).astype(int).tolist(), limits, strict=True)
    return tuple(slice(max(side.start - by, limit.start), min(side.stop + by, limit.stop)) for side, by, limit in sides)


def relative(box: Box, outer: Box) -> Box:
    return tuple(slice(a.start - b.start, a.stop - b.start) for a, b in zip(box, outer, strict=True))


def box_shape(box: Box) -> tuple[int, ...]:
    return tuple(side.stop - side.start for side in box)


def bounding_box(where: np.ndarray) -> Box:
    """Of a mask that is not empty."""
    axes = set(range(where.ndim))
    occupied = (np.flatnonzero(where.any(tuple(axes - {axis}))) for axis in sorted(axes))
    return tuple(slice(int(along[0]), int(along[-1]) + 1) for along in occupied)


def whole_box(shape: Sequence[int]) -> Box:
    return tuple(slice(0, size) for size in shape)


def box_around(where: np.ndarray, room: ArrayLike) -> Box:
    """The bounding box with some room, as far as the array reaches."""
    return padded(bounding_box(where), room, whole_box(where.shape))
