"""Recognising the slices that a segment was drawn on."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

FLAT = 0.2  # a stroke's thickness over its width


@dataclass(frozen=True)
class Keys:
    """`drawn` marks the slices that are finished. `knots` are those whose contours are interpolated."""

    axis: int
    drawn: np.ndarray
    knots: np.ndarray

    @property
    def gaps(self) -> list[int]:
        return [gap for gap, (a, b) in enumerate(itertools.pairwise(self.knots)) if not self.drawn[a:b].all()]


@dataclass(frozen=True)
class Runs:
    """The stretches of consecutive slices that a segment occupies along one axis."""

    axis: int
    occupied: np.ndarray
    starts: np.ndarray
    stops: np.ndarray
    # Every slice of the run is the same: one slice, or one stroke on an oversampled grid.
    uniform: np.ndarray
    flat: np.ndarray

    @classmethod
    def of(cls, inside: np.ndarray, spacing: Sequence[float], axis: int) -> "Runs":
        slices, in_plane = np.moveaxis(inside, axis, 0), np.delete(spacing, axis)
        occupied = np.asarray(slices.any((1, 2)))
        starts, stops = np.flatnonzero(np.diff(occupied, prepend=False, append=False)).reshape(-1, 2).T
        runs = [slices[start:stop] for start, stop in zip(starts, stops, strict=True)]
        uniform = np.array([all(np.array_equal(run[0], other) for other in run[1:]) for run in runs])
        widths = [min(run.any((0, 2)).sum() * in_plane[0], run.any((0, 1)).sum() * in_plane[1]) for run in runs]
        return cls(
            axis,
            occupied,
            starts,
            stops,
            uniform,
            uniform | ((stops - starts) * spacing[axis] <= FLAT * np.array(widths)),
        )

    @property
    def thickness(self) -> float:
        """Of the thinnest stroke, in voxels."""
        return float((self.stops - self.starts)[self.flat].min(initial=2**31))

    @property
    def keys(self) -> Keys:
        # A thick stroke stands for its middle; knots on both of its faces would leave a terrace.
        stroke = self.uniform & (self.stops - self.starts <= np.median(self.starts[1:] - self.stops[:-1]) * 2)
        faces = np.stack([self.starts, self.stops - 1])
        return Keys(self.axis, self.occupied, np.unique(np.where(stroke, faces.sum(0) // 2, faces)))


def stacked_runs(inside: np.ndarray, spacing: Sequence[float], axis: int | None) -> Runs | None:
    """The runs along `axis`, or along the axis on which the segment looks drawn. None if there is no gap to fill."""
    if axis is not None:
        runs = Runs.of(inside, spacing, axis)
        return runs if len(runs.starts) > 1 else None
    along = [Runs.of(inside, spacing, axis) for axis in range(3) if inside.shape[axis] > 1]
    # Separate spots on a single slice are not strokes along another axis.
    thinnest = min((runs.thickness for runs in along if len(runs.starts) == 1), default=2**31)
    drawn = [runs for runs in along if len(runs.starts) > 1 and runs.flat.any() and runs.thickness <= thinnest]
    return min(drawn, key=lambda runs: (runs.thickness, runs.occupied.sum() / len(runs.occupied)), default=None)


def crossing_keys(inside: np.ndarray) -> list[Keys]:
    """Contours one voxel thick on slices of two or three axes, which leave no slice empty. Otherwise nothing."""
    found, explained = [], np.zeros_like(inside)
    for axis in range(3):
        slices = np.pad(np.moveaxis(inside, axis, 0), ((1, 1), (0, 0), (0, 0)))
        thin = slices[1:-1] & ~slices[2:] & ~slices[:-2]
        patches = thin[:, 1:, 1:] & thin[:, 1:, :-1] & thin[:, :-1, 1:] & thin[:, :-1, :-1]
        drawn = np.count_nonzero(patches, (1, 2)) > 0.1 * np.count_nonzero(slices[1:-1], (1, 2))
        if drawn.any() and not (drawn[1:] & drawn[:-1]).any():
            found.append(Keys(axis, drawn, np.flatnonzero(drawn)))
            np.moveaxis(explained, axis, 0)[drawn] = True
    return found if len(found) > 1 and np.count_nonzero(inside & ~explained) < 0.02 * np.count_nonzero(inside) else []
