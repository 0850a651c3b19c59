"""The cord's own frame, in which it is a unit disc with its front up. Gray matter is modelled there."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from voxelflow.cord.outline import ANGLES, Outlines
from voxelflow.cord.patches import Patches, interpolate

SHAPE, EXTENT = np.array([29, 43]), 1.05
GRID = np.array(np.meshgrid(*(np.linspace(-EXTENT, EXTENT, count) for count in SHAPE), indexing="ij"))
CORE, DISC = np.hypot(*GRID) < 0.9, np.hypot(*GRID) < EXTENT


@dataclass(frozen=True)
class Frames:
    """Per patch: the centre, the turn in radians, and the half-depth and half-width in mm."""

    centres: np.ndarray
    turns: np.ndarray
    sizes: np.ndarray

    @classmethod
    def of(cls, outlines: Outlines, turns: np.ndarray | float) -> Self:
        turns = np.broadcast_to(turns, len(outlines.radii))
        squares = outlines.radii**2
        moments = [(squares**2 * part(ANGLES - turns[:, None]) ** 2).sum(1) for part in (np.sin, np.cos)]
        return cls(outlines.centres, turns, np.sqrt(2 * np.array(moments) / squares.sum(1)).T)

    @property
    def matrices(self) -> np.ndarray:
        cos, sin = np.cos(self.turns), np.sin(self.turns)
        return np.array([[cos, sin], [-sin, cos]]).transpose(2, 0, 1) * self.sizes[:, None]

    def read(self, boxes: np.ndarray, patches: Patches, where: np.ndarray, order: int = 1) -> np.ndarray:
        """A row per patch, with a value for each of the grid's points in `where`."""
        return patches.sample(boxes, self.matrices @ GRID[:, where] + self.centres[..., None], order)

    def draw(self, rows: np.ndarray, patches: Patches) -> np.ndarray:
        """Rows over `DISC`, back on the patches."""
        planes = np.zeros((len(rows), *SHAPE))
        planes[:, DISC] = rows
        points = np.linalg.inv(self.matrices) @ (patches.points.reshape(2, -1) - self.centres[..., None])
        indices = (points / EXTENT + 1) / 2 * (SHAPE[:, None] - 1)
        return interpolate(planes, indices).reshape(-1, *patches.points.shape[1:])
