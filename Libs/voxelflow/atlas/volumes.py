"""Volumes placed in millimetres, and sampling them. Points are arrays (3, k, j, i), in the arrays' order of axes."""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from voxelflow.compute.compiled import helper, kernel, kernel_input
from voxelflow.imaging.boxes import Box, box_shape
from voxelflow.imaging.filters import blurred, resized

UNKNOWN = 255  # the label index where an atlas has no data
IDENTITY = np.eye(4)
FLOOR = 0.01  # of a local variance, as a share of their mean


@dataclass(frozen=True)
class Lattice:
    shape: tuple[int, ...]
    steps: np.ndarray
    origin: np.ndarray  # the centre of the first voxel

    @classmethod
    def centred(cls, shape: tuple[int, ...], steps: np.ndarray) -> "Lattice":
        """An axis of one voxel gets the largest step, so that the smallest always lies along the data."""
        steps = np.where(np.array(shape) > 1, steps, steps.max())
        return cls(shape, steps, (1 - np.array(shape)) / 2 * steps)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def corners(self) -> np.ndarray:
        """(3, 8)"""
        ends = np.array(list(itertools.product((0, 1), repeat=3))) * self.shape - 0.5
        return (self.origin + ends * self.steps).T

    def points(self) -> np.ndarray:
        points = np.empty((3, *self.shape), np.float32)
        for axis, index in enumerate(np.indices(self.shape, sparse=True)):
            points[axis] = self.origin[axis] + self.steps[axis] * index
        return points

    def box_around(self, points: np.ndarray, margin: np.ndarray | float) -> Box:
        """Never empty: points beyond the grid give its nearest voxels."""
        low, high = (
            np.rint((end - self.origin) / self.steps).clip(0, np.array(self.shape) - 1).astype(int).tolist()
            for end in (points.min(1) - margin, points.max(1) + margin)
        )
        return tuple(slice(first, last + 1) for first, last in zip(low, high, strict=True))

    def __getitem__(self, box: Box) -> "Lattice":
        return Lattice(box_shape(box), self.steps, self.origin + self.steps * [side.start for side in box])

    def to_indices(self, affine: np.ndarray) -> np.ndarray:
        """(3, 4): `affine`, and then from millimetres to this grid's indices."""
        return kernel_input((affine[:3] - np.outer(self.origin, IDENTITY[3])) / self.steps[:, None], np.float32)


@dataclass(frozen=True)
class Volume:
    values: np.ndarray  # (channels, k, j, i)
    grid: Lattice

    def __getitem__(self, box: Box) -> "Volume":
        return Volume(self.values[:, *box], self.grid[box])

    def at(self, points: np.ndarray, affine: np.ndarray = IDENTITY, *, extend: bool = False) -> np.ndarray:
        """Linear interpolation. Beyond the border it gives NaN, or with `extend` the border's values."""
        out = np.empty((len(self.values), points[0].size), np.float32)
        flat = kernel_input(points, np.float32).reshape(3, -1)
        _interpolate(kernel_input(self.values, np.float32), self.grid.to_indices(affine), flat, extend, out)
        return out.reshape(-1, *points.shape[1:])

    def labels_at(self, points: np.ndarray, affine: np.ndarray) -> np.ndarray:
        """The label with the largest linear weight; UNKNOWN beyond the border."""
        out = np.empty(points.shape[1:], np.uint8)
        flat, shares = kernel_input(points, np.float32).reshape(3, -1), np.zeros(UNKNOWN + 1, np.float32)
        _largest_share(kernel_input(self.values[0], np.uint8), self.grid.to_indices(affine), flat, shares, out.ravel())
        return out

    def coarsened(self, step: float) -> "Volume":
        """A centred volume, averaged along the axes whose voxels are smaller than `step`."""
        grid = self.grid
        shape = np.rint(grid.shape * np.minimum(grid.steps / step, 1)).clip(1).astype(int)
        if tuple(shape) == grid.shape:
            return self
        steps = grid.steps * grid.shape / shape
        values = np.stack([resized(channel, shape.tolist()) for channel in self.values])
        return Volume(values, Lattice.centred(tuple(shape.tolist()), steps))


def transformed(points: np.ndarray, affine: np.ndarray) -> np.ndarray:
    """For points (3, count)."""
    return affine[:3, :3] @ points + affine[:3, 3:]


def local_contrast(values: np.ndarray, known: np.ndarray, sigma: float, steps: np.ndarray) -> np.ndarray:
    """Deviations from the local mean over their local size; 0 where nothing is known.

    This is blind to the intensity scale, to bias fields, and to what else lies in the field of view.
    """
    weight = np.float32(1) if known.all() else _local_mean(known.astype(np.float32), sigma, steps) + np.float32(1e-6)
    values = np.where(known, values, np.float32(0))
    deviation = (values - _local_mean(values, sigma, steps) / weight) * known
    variance = _local_mean(deviation * deviation, sigma, steps) / weight
    typical = variance.sum(where=known) / max(np.count_nonzero(known), 1)
    return deviation / np.sqrt(variance + np.float32(FLOOR * typical + 1e-9))


def _local_mean(values: np.ndarray, sigma: float, steps: np.ndarray) -> np.ndarray:
    """A wide blur needs only two voxels to its sigma."""
    shape = np.ceil(values.shape * np.minimum(2 * steps / sigma, 1)).astype(int)
    return resized(blurred(resized(values, shape.tolist()), sigma, steps * values.shape / shape), values.shape)


@helper
def _between(matrix: np.ndarray, points: np.ndarray, v: int, axis: int, size: int) -> tuple[int, int, float, bool]:
    """Along one axis: the voxels on either side of a point, the second one's weight, and whether it is inside."""
    x = matrix[axis, 0] * points[0, v] + matrix[axis, 1] * points[1, v] + matrix[axis, 2] * points[2, v]
    x += matrix[axis, 3]
    within = min(max(x, np.float32(0)), np.float32(size - 1))
    low = int(within)
    return np.uint32(low), np.uint32(min(low + 1, size - 1)), within - np.float32(low), abs(x - within) <= 0.501  # type: ignore[return-value]


@helper
def _mix(first: float, second: float, weight: float) -> float:
    return first + weight * (second - first)


@kernel
def _interpolate(source: np.ndarray, matrix: np.ndarray, points: np.ndarray, extend: bool, out: np.ndarray) -> None:
    for c in range(len(source)):
        s = source[c]
        for v in range(points.shape[1]):
            k, k1, wk, in_k = _between(matrix, points, v, 0, s.shape[0])
            j, j1, wj, in_j = _between(matrix, points, v, 1, s.shape[1])
            i, i1, wi, in_i = _between(matrix, points, v, 2, s.shape[2])
            near = _mix(_mix(s[k, j, i], s[k, j, i1], wi), _mix(s[k, j1, i], s[k, j1, i1], wi), wj)
            far = _mix(_mix(s[k1, j, i], s[k1, j, i1], wi), _mix(s[k1, j1, i], s[k1, j1, i1], wi), wj)
            out[c, v] = _mix(near, far, wk) if extend | (in_k & in_j & in_i) else np.float32(np.nan)


@kernel
def _largest_share(s: np.ndarray, matrix: np.ndarray, points: np.ndarray, shares: np.ndarray, out: np.ndarray) -> None:
    for v in range(len(out)):
        k, k1, wk, in_k = _between(matrix, points, v, 0, s.shape[0])
        j, j1, wj, in_j = _between(matrix, points, v, 1, s.shape[1])
        i, i1, wi, in_i = _between(matrix, points, v, 2, s.shape[2])
        around = (
            s[k, j, i],
            s[k, j, i1],
            s[k, j1, i],
            s[k, j1, i1],
            s[k1, j, i],
            s[k1, j, i1],
            s[k1, j1, i],
            s[k1, j1, i1],
        )
        best = around[0]
        if min(around) != max(around):
            for n in range(8):
                shares[around[n]] += (wk if n & 4 else 1 - wk) * (wj if n & 2 else 1 - wj) * (wi if n & 1 else 1 - wi)
                best = around[n] if shares[around[n]] > shares[best] else best
            for label in around:
                shares[label] = 0
        out[v] = best if in_k & in_j & in_i else UNKNOWN
