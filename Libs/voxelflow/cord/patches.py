"""Small boxes around the cord, aligned from slice to slice by whole pixels (Horváth 6.A)."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import ndimage

HALF_SIZE = np.array([10.0, 12.0])  # mm


@dataclass(frozen=True)
class Patches:
    """Where the boxes lie in an upright volume. Positions within a box are in mm from its middle pixel."""

    slices: np.ndarray
    middles: np.ndarray
    spacing: np.ndarray

    @classmethod
    def around(cls, slices: np.ndarray, centres: np.ndarray, spacing: np.ndarray) -> Self:
        """`centres` are in mm from each slice's first pixel."""
        return cls(slices, np.rint(centres / spacing[1:]).astype(int), spacing)

    @property
    def reach(self) -> np.ndarray:
        return np.ceil(HALF_SIZE / self.spacing[1:]).astype(int)

    @property
    def points(self) -> np.ndarray:
        """The position of each pixel of a box, as (2, rows, columns)."""
        return ((np.indices(2 * self.reach + 1).T - self.reach) * self.spacing[1:]).T

    def _indices(self) -> list[np.ndarray]:
        offsets = np.indices(2 * self.reach + 1)[:, None] + (self.middles - self.reach).T[..., None, None]
        return list(np.broadcast_arrays(self.slices[:, None, None], *offsets))

    def within(self, shape: tuple[int, ...]) -> np.ndarray:
        _, rows, columns = self._indices()
        return (rows >= 0) & (rows < shape[-2]) & (columns >= 0) & (columns < shape[-1])

    def cut(self, volume: np.ndarray) -> np.ndarray:
        """The volume's border is repeated where a box sticks out."""
        slices, rows, columns = self._indices()
        return volume[..., slices, rows.clip(0, volume.shape[-2] - 1), columns.clip(0, volume.shape[-1] - 1)]

    def paste(self, boxes: np.ndarray, volume: np.ndarray) -> None:
        inside = self.within(volume.shape)
        volume[tuple(index[inside] for index in self._indices())] = boxes[inside]

    def sample(self, boxes: np.ndarray, points: np.ndarray, order: int = 1) -> np.ndarray:
        """Each box at its own `points`, which are (slices, 2, ...)."""
        return interpolate(boxes, np.moveaxis(np.moveaxis(points, 1, -1) / self.spacing[1:] + self.reach, -1, 1), order)

    def blurred(self, boxes: np.ndarray, millimetres: float) -> np.ndarray:
        return ndimage.gaussian_filter(boxes, millimetres / self.spacing[1:], axes=(-2, -1))

    def detrended(self, boxes: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Each box less the plane that fits it best where `weights` are high. There may be channels."""
        plane = np.vstack([self.points.reshape(2, -1), np.ones(weights[0].size)])
        weighted = plane * weights.reshape(len(weights), 1, -1)
        normal = weighted @ plane.T + 1e-9 * np.eye(3)
        trend = np.linalg.solve(normal, weighted @ boxes.reshape(*boxes.shape[:-2], -1, 1))
        return boxes - (trend[..., 0] @ plane).reshape(boxes.shape)

    def averaged_along(self, values: np.ndarray, millimetres: float) -> np.ndarray:
        return np.tensordot(nearness(self.slices * self.spacing[0], millimetres), values, 1)


def nearness(positions: np.ndarray, width: float) -> np.ndarray:
    """Gaussian weights between all positions; each row sums to 1."""
    weights = np.exp(-0.5 * ((positions - positions[:, None]) / width).clip(-30, 30) ** 2)
    return weights / weights.sum(1, keepdims=True)


def interpolate(planes: np.ndarray, indices: np.ndarray, order: int = 1) -> np.ndarray:
    pairs = zip(planes, indices, strict=True)
    return np.array([ndimage.map_coordinates(plane, at, float, order, "nearest") for plane, at in pairs])
