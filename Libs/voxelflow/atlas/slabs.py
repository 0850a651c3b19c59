"""A thin slab in a longer volume. One level of a body looks much like another, so several must be tried."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import linalg

from voxelflow.atlas.affine import best_shifts, refined
from voxelflow.atlas.volumes import Lattice, Volume, transformed

THIN, SHORTER = 0.35, 0.6  # its thickness, as a share of its width and of the other volume's length
TILT = np.radians(9)
LEVELS_PER_TILT, STARTS = 3, 12
ALIKE, ELSEWHERE = 0.015, 0.08  # of its width


@dataclass(frozen=True)
class Slab:
    axis: int  # the scan's
    width: float
    is_scan: bool
    corners: np.ndarray

    @classmethod
    def of(cls, scan: Lattice, atlas: Lattice, rotation: np.ndarray) -> "Slab | None":
        extents = np.ptp([scan.corners, transformed(atlas.corners, np.linalg.inv(rotation))], axis=2)
        for is_scan, (own, other) in ((True, extents), (False, extents[::-1])):
            thickness, width = own.min(), float(np.median(own))
            grid, axis = scan if is_scan else atlas, int(own.argmin())
            if 1 not in (atlas if is_scan else scan).shape and thickness < min(THIN * width, SHORTER * other[axis]):
                return cls(axis, width, is_scan, grid.corners)
        return None

    def through(self, labelled: np.ndarray, atlas: Lattice, rotation: np.ndarray) -> np.ndarray:
        """The corners of the labels, drawn out to all levels. Otherwise a slab is pulled to where the labels are."""
        corners, along = labelled.copy(), abs(rotation[:3, self.axis]).argmax()
        corners[along] = atlas.corners[along]
        return corners

    def starts(self, levels: Sequence[tuple[Volume, Volume]], rotation: np.ndarray) -> list[np.ndarray]:
        """The likeliest levels and tilts. A slight tilt moves a slab's edges by more than its thickness."""
        found = []
        for angles in itertools.product((0, TILT, -TILT), repeat=2):
            generator = np.zeros((4, 4))
            generator[self.axis, :3] = np.insert(angles, self.axis, 0)
            tilted = rotation @ linalg.expm(generator - generator.T)
            found += best_shifts(*levels[0], tilted, self.axis)[:LEVELS_PER_TILT]
        affines = [affine for _, affine in sorted(found, key=lambda peak: -peak[0])[:STARTS]]
        for level in levels:
            moved, affines = [refined([level], affine) for affine in affines], []
            for affine in moved:  # most end in the same place
                if all(np.linalg.norm(self._gaps(affine, kept), axis=0).max() > ALIKE * self.width for kept in affines):
                    affines.append(affine)
        return affines

    def shows(self, labelled: np.ndarray, affine: np.ndarray) -> bool:
        """Whether the slab brings its own labels, or lies between the first and the last labelled level."""
        levels = transformed(labelled, np.linalg.inv(affine))[self.axis]
        return not self.is_scan or bool(levels.min() < 0 < levels.max())

    def apart(self, *affines: np.ndarray) -> bool:
        """Whether two affines put the slab's centre in clearly different places."""
        return bool(np.linalg.norm(self._gaps(*affines).mean(1)) > ELSEWHERE * self.width)

    def _gaps(self, *affines: np.ndarray) -> np.ndarray:
        """How far the slab's corners move from one affine to another."""
        first, second = (affine if self.is_scan else np.linalg.inv(affine) for affine in affines)
        return transformed(self.corners, first) - transformed(self.corners, second)
