"""Recognising the slices that a segment was drawn on."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

# A stroke's thickness over its width: beside solid parts, and among other strokes.
FLAT, FLATTISH = 0.2, 0.45
SPECK = 10  # voxels
STRAY_DISTANCE = 5  # pixels
THICKEST_CROSSING = 4


@dataclass(frozen=True)
class Keys:
    """`drawn` marks the slices that are finished. `knots` are those whose contours are interpolated."""

    axis: int
    drawn: np.ndarray
    knots: np.ndarray
    strays: int = 0

    @property
    def gaps(self) -> list[int]:
        return [gap for gap, (a, b) in enumerate(itertools.pairwise(self.knots)) if not self.drawn[a:b].all()]


@dataclass(frozen=True)
class Runs:
    """The stretches of consecutive slices that a segment occupies along one axis, leaving out stray specks."""

    axis: int
    occupied: np.ndarray
    starts: np.ndarray
    stops: np.ndarray
    # Every slice of the run is the same: one slice, or one stroke on an oversampled grid.
    uniform: np.ndarray
    flat: np.ndarray
    strays: int
    solid_share: float  # of the voxels, in runs that are not uniform

    @classmethod
    def of(cls, inside: np.ndarray, spacing: Sequence[float], axis: int) -> "Runs":
        slices, in_plane = np.moveaxis(inside, axis, 0), np.delete(spacing, axis)
        areas = np.array([np.count_nonzero(plane) for plane in slices])
        tiny = areas < min(SPECK, 0.02 * areas.max())
        starts, stops = _stretches(areas > 0)
        stray = np.zeros(len(areas), bool)
        for start, stop in zip(starts, stops, strict=True):
            stray[start:stop] = tiny[start:stop].all() and _is_far_from_the_rest(slices, start, stop)
        starts, stops = _stretches(occupied := (areas > 0) & ~stray)
        runs = [slices[start:stop] for start, stop in zip(starts, stops, strict=True)]
        uniform = np.array([all(np.array_equal(run[0], other) for other in run[1:]) for run in runs])
        widths = np.array([(run.any((0, 2)).sum(), run.any((0, 1)).sum()) for run in runs])
        # Two or three neighbouring slices are strokes however far apart the scan's slices are.
        step = np.where(stops - starts <= 3, min(spacing[axis], *in_plane), spacing[axis])
        flatness = np.where(uniform, 0, (stops - starts) * step / (widths * in_plane).min(1))
        flat = flatness <= (FLATTISH if (flatness <= FLATTISH).all() else FLAT)
        flat &= [not tiny[start:stop].all() for start, stop in zip(starts, stops, strict=True)]
        solid_share = np.add.reduceat(areas * occupied, starts)[~uniform].sum() / areas.sum()
        return cls(axis, occupied, starts, stops, uniform, flat, int(areas[stray].sum()), solid_share)

    @property
    def thickness(self) -> float:
        """Of the thinnest stroke, in voxels."""
        return float((self.stops - self.starts)[self.flat].min(initial=2**31))

    @property
    def keys(self) -> Keys:
        # A thick stroke stands for its middle; knots on both of its faces would leave a terrace.
        stroke = self.uniform & (self.stops - self.starts <= np.median(self.starts[1:] - self.stops[:-1]) * 2)
        faces = np.stack([self.starts, self.stops - 1])
        return Keys(self.axis, self.occupied, np.unique(np.where(stroke, faces.sum(0) // 2, faces)), self.strays)


def _stretches(marked: np.ndarray) -> np.ndarray:
    """The starts and the stops."""
    return np.flatnonzero(np.diff(marked, prepend=False, append=False)).reshape(-1, 2).T


def _is_far_from_the_rest(slices: np.ndarray, start: int, stop: int) -> bool:
    for y, x in np.argwhere(slices[start:stop].any(0)):
        near = slices[:, *(slice(max(at - STRAY_DISTANCE, 0), at + STRAY_DISTANCE + 1) for at in (y, x))]
        if near[:start].any() or near[stop:].any():
            return False
    return True


def stacked_runs(inside: np.ndarray, spacing: Sequence[float], axis: int | None) -> Runs | None:
    """The runs along `axis`, or along the axis on which the segment looks drawn. None if there is no gap to fill."""
    if axis is not None:
        runs = Runs.of(inside, spacing, axis)
        return runs if len(runs.starts) > 1 else None
    along = [Runs.of(inside, spacing, axis) for axis in range(3) if inside.shape[axis] > 1]
    # Separate spots on a single slice are not strokes along another axis.
    thinnest = min((runs.thickness for runs in along if len(runs.starts) == 1 and runs.uniform[0]), default=2**31)
    drawn = [runs for runs in along if len(runs.starts) > 1 and runs.flat.any() and runs.thickness <= thinnest]
    return min(drawn, key=lambda runs: (runs.thickness, runs.occupied.sum() / len(runs.occupied)), default=None)


def crossing_keys(inside: np.ndarray) -> list[Keys]:
    """Thin contours on slices of two or three axes, which leave no slice empty. Otherwise nothing."""
    for thickness in (1, 2, THICKEST_CROSSING):
        found, explained = [], np.zeros_like(inside)
        for axis in range(3):
            slices = np.moveaxis(inside, axis, 0)
            # The other axes' contours cross a slice as lines, which are too narrow to hold a patch.
            patches = ndimage.minimum_filter(slices, (1, thickness + 1, thickness + 1), mode="constant")
            drawn = np.count_nonzero(patches, (1, 2)) > 0.05 * np.count_nonzero(slices, (1, 2))
            starts, stops = _stretches(drawn)
            if drawn.any() and (stops - starts).max() <= THICKEST_CROSSING:
                found.append(Keys(axis, drawn, np.union1d(starts, stops - 1)))
                np.moveaxis(explained, axis, 0)[drawn] = True
        if len(found) > 1 and np.count_nonzero(inside & ~explained) < 0.02 * np.count_nonzero(inside):
            return found
    return []
