"""A volume cut into tiles of `TILE` voxels, each stored as one contiguous row."""

import functools
import math
from dataclasses import dataclass

import numpy as np

from voxelflow.compute.compiled import kernel, kernel_input
from voxelflow.solver.arithmetic import TILE


@dataclass(frozen=True)
class TileGrid:
    """Tiles are numbered in C order, and so are the voxels within one. Sides are powers of two."""

    shape: tuple[int, ...]

    @functools.cached_property
    def sides(self) -> tuple[int, ...]:
        """As near a cube as the volume allows."""
        sides = [1, 1, 1]
        while math.prod(sides) < TILE:
            sides[min((2, 1, 0), key=lambda axis: (sides[axis] >= self.shape[axis], sides[axis]))] *= 2
        return tuple(sides)

    @functools.cached_property
    def counts(self) -> tuple[int, ...]:
        return tuple(-(-size // side) for size, side in zip(self.shape, self.sides, strict=True))

    @property
    def count(self) -> int:
        return math.prod(self.counts)

    @functools.cached_property
    def boxes(self) -> np.ndarray:
        """Per tile: its first voxel, the sides of its part inside the volume, and the voxel strides in its row."""
        first = np.indices(self.counts).reshape(3, -1).T * self.sides
        strides = np.broadcast_to(self.strides, first.shape)
        return kernel_input(np.stack([first, np.minimum(self.shape - first, self.sides), strides], 1), np.int64)

    @property
    def strides(self) -> tuple[int, ...]:
        return self.sides[1] * self.sides[2], self.sides[2], 1

    def neighbours(self, direction: int) -> np.ndarray:
        """Per tile and axis, the next (+1) or previous (-1) tile; -1 at the border."""
        numbers = np.pad(np.arange(self.count, dtype=np.int32).reshape(self.counts), 1, constant_values=-1)
        return np.stack([np.roll(numbers, -direction, axis)[1:-1, 1:-1, 1:-1].ravel() for axis in range(3)], 1)

    def positions(self, voxels: np.ndarray) -> np.ndarray:
        """`tile * TILE + voxel within it`, for flat indices into the volume."""
        tile, within = np.divmod(np.unravel_index(voxels, self.shape), np.array(self.sides)[:, None])
        return np.asarray(np.ravel_multi_index(tile, self.counts) * TILE + np.ravel_multi_index(within, self.sides))

    def gather(self, volume: np.ndarray, tiles: np.ndarray, out: np.ndarray) -> None:
        """Copy tiles of a volume into the float32 rows of `out`. Voxels past the border are left as they are."""
        _gather(kernel_input(volume, np.float32), self.boxes, kernel_input(tiles, np.int32), out)

    def volume(self, rows: np.ndarray) -> np.ndarray:
        """The volume whose tiles are `rows`."""
        padded = rows.reshape(*self.counts, *self.sides).transpose(0, 3, 1, 4, 2, 5)
        padded = padded.reshape(np.multiply(self.counts, self.sides))
        return np.ascontiguousarray(padded[tuple(map(slice, self.shape))])

    def flags(self, mask: np.ndarray | None, tiles: np.ndarray) -> np.ndarray:
        """Per voxel of the tiles: bit `axis` if it and its next voxel are both inside, and `INSIDE` if it is."""
        rows = np.zeros((len(tiles), TILE), np.uint8)
        inside = np.ones((1, 1, 1), bool) if mask is None else mask
        _flags(
            kernel_input(inside, bool), mask is not None, self.shape, self.boxes, kernel_input(tiles, np.int32), rows
        )
        return rows


INSIDE = 8


@kernel
def _gather(volume: np.ndarray, boxes: np.ndarray, tiles: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(tiles)):
        box = boxes[tiles[row]]
        for k in range(box[1, 0]):
            for j in range(box[1, 1]):
                line, at = volume[box[0, 0] + k, box[0, 1] + j], k * box[2, 0] + j * box[2, 1]
                for i in range(box[1, 2]):
                    out[row, np.uint64(at + i)] = line[np.uint64(box[0, 2] + i)]


@kernel
def _flags(
    mask: np.ndarray, masked: bool, shape: tuple[int, ...], boxes: np.ndarray, tiles: np.ndarray, out: np.ndarray
) -> None:
    for row in range(len(tiles)):
        box = boxes[tiles[row]]
        for k in range(box[0, 0], box[0, 0] + box[1, 0]):
            for j in range(box[0, 1], box[0, 1] + box[1, 1]):
                at = (k - box[0, 0]) * box[2, 0] + (j - box[0, 1]) * box[2, 1] - box[0, 2]
                for i in range(box[0, 2], box[0, 2] + box[1, 2]):
                    next_k, next_j, next_i = k + 1 < shape[0], j + 1 < shape[1], i + 1 < shape[2]
                    if masked:
                        if not mask[k, j, i]:
                            continue
                        next_k, next_j = next_k and mask[k + 1, j, i], next_j and mask[k, j + 1, i]
                        next_i = next_i and mask[k, j, i + 1]
                    out[row, np.uint64(at + i)] = INSIDE + next_k + 2 * next_j + 4 * next_i
