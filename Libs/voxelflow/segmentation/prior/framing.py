"""Choosing the box to look at: first round the strokes, then round whatever was found, until it fits."""

import numpy as np

from voxelflow.imaging.boxes import Box, box_shape, inside
from voxelflow.segmentation.prior.view import Subject

FIRST_LEAST_VOXELS, LEAST_VOXELS = 44, 12  # along the finest axis
# With no other strokes near: in voxels, in multiples of the strokes' length, and as a share of the volume.
UNBOUNDED_VOXELS, UNBOUNDED_LENGTHS, UNBOUNDED_SHARE = 72, 4, 0.3
POSSIBLE = -1.5  # log-odds that the next box must make room for
MARGIN = 0.2  # of a structure's extent, on each side
WIDENING = 0.7  # of the box, on a side that the structure reaches
LONGEST_ASPECT = 3
FITS_WITHIN = 0.15  # of the box


def first_box(subject: Subject) -> Box:
    """A brush says little about the size of a structure, so this errs on the large side."""
    low, high = subject.own.min(1), subject.own.max(1) + 1
    extent = (high - low) * subject.spacing * (np.array(box_shape(subject.limits)) > 1)
    # Strokes that span all three axes already show most of the structure.
    room = 1.3 * extent.max() - 0.8 * extent.min()
    sides = np.maximum(extent + room, FIRST_LEAST_VOXELS * subject.spacing.min())
    box = _box((low + high) / 2, sides / subject.spacing, subject)
    if 2 * np.count_nonzero(inside(subject.others, box)) > min(subject.own.shape[1], 60):
        return box
    volume = (subject.spacing * box_shape(subject.limits)).max()
    least = max(UNBOUNDED_VOXELS * subject.spacing.min(), UNBOUNDED_SHARE * volume)
    sides = np.maximum(sides, max(least, min(UNBOUNDED_LENGTHS * extent.max(), 2 * least)))
    return _box((low + high) / 2, sides / subject.spacing, subject)


def next_box(subject: Subject, box: Box, log_odds: np.ndarray) -> Box:
    """`log_odds` cover `box` at any resolution."""
    found = log_odds > POSSIBLE
    start, size = np.array([side.start for side in box]), np.array(box_shape(box))
    low, high = subject.own.min(1).astype(float), subject.own.max(1) + 1.0
    if found.any():
        for axis, limit in enumerate(subject.limits):
            profile = found.sum(tuple({0, 1, 2} - {axis}))
            first, last = np.flatnonzero(profile)[[0, -1]]
            step = size[axis] / len(profile)
            low[axis], high[axis] = start[axis] + first * step, start[axis] + (last + 1) * step
            margin = MARGIN * (high[axis] - low[axis]) + 1
            rim = len(profile) // 20
            reaches_low = first <= rim and box[axis].start > limit.start
            reaches_high = last >= len(profile) - 1 - rim and box[axis].stop < limit.stop
            low[axis] -= WIDENING * size[axis] if reaches_low else margin
            high[axis] += WIDENING * size[axis] if reaches_high else margin
    low, high = np.maximum(low, [s.start for s in subject.limits]), np.minimum(high, [s.stop for s in subject.limits])
    sides = (high - low) * subject.spacing
    sides = np.maximum(sides, max(sides.max() / LONGEST_ASPECT, LEAST_VOXELS * subject.spacing.min()))
    return _box((low + high) / 2, np.maximum(sides / subject.spacing, size / 3), subject)


def fits(box: Box, wanted: Box) -> bool:
    """Whether looking again in `wanted` would show nothing new."""
    return all(
        max(abs(a.start - b.start), abs(a.stop - b.stop)) <= FITS_WITHIN * (a.stop - a.start) + 1
        for a, b in zip(box, wanted, strict=True)
    )


def _box(middle: np.ndarray, sides: np.ndarray, subject: Subject) -> Box:
    half = np.maximum(sides, 3) / 2
    ends = zip(np.floor(middle - half + 1e-6), np.ceil(middle + half - 1e-6), subject.limits, strict=True)
    return tuple(slice(max(int(low), limit.start), min(int(high), limit.stop)) for low, high, limit in ends)
