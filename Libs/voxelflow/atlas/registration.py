"""Registering one atlas to the scan: an affine, then a smooth displacement, both from coarse to fine."""

import dataclasses
import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from voxelflow.atlas import affine as affines
from voxelflow.atlas.options import AtlasOptions
from voxelflow.atlas.slabs import Slab
from voxelflow.atlas.volumes import Lattice, Volume, local_contrast, transformed
from voxelflow.imaging.filters import blurred
from voxelflow.imaging.intensity import INTENSITY_SAMPLES

Levels = list[tuple[Volume, Volume]]  # of the scan and the atlas, from coarse to fine

# Sizes of levels, in voxels.
COARSEST, LARGEST_COARSEST = 400, 8_000_000
SEARCHED, LARGEST_SEARCHED = 2000, 1_000_000  # for the best shift
LARGEST_AFFINE, LARGEST_DEFORMED = 40_000, 1_500_000
JUDGED = 20_000

INTENSITY_BINS = 128
ENOUGH_OVERLAP = 0.4  # as a share of what is possible; a few voxels match anything
GOOD = 0.55  # a lower similarity makes other starts worth trying
TIE = 0.1  # of the best similarity
SMALL_SHARE = 0.3  # of the atlas, below which that neighbourhood is a start of its own
CONTEXT = 8  # voxels of each level around the labels
ITERATIONS, FEWEST_ITERATIONS, VOXEL_STEPS = 20, 6, 1_000_000
FORCE_WINDOW, FIELD_WINDOW = 2.0, 0.9  # voxels of each level
GAIN = 1.7  # from 2 on, the steps overshoot and grow
DAMPING = 0.1
STILL = Volume(np.zeros((3, 1, 1, 1), np.float32), Lattice.centred((1, 1, 1), np.ones(3)))


@dataclass(frozen=True)
class Registration:
    """A point `x` of the scan corresponds to `affine @ (x + displacement(x))` in the atlas."""

    affine: np.ndarray
    displacement: Volume = STILL
    matches: tuple[tuple[int, float], ...] = ((1, 0.0),)  # per level: its size, and the correlation reached
    ambiguous: bool = False  # a slab that matches nearly as well at another level

    @property
    def similarity(self) -> float:
        """The correlation at one size for all atlases: coarser levels match anything, finer ones are mostly noise."""
        sizes, correlations = zip(*sorted(self.matches), strict=True)
        return float(np.interp(np.log(JUDGED), np.log(sizes), correlations))

    def displaced(self, points: np.ndarray) -> np.ndarray:
        return points + self.displacement.at(points, extend=True)

    def reach(self, corners: np.ndarray) -> np.ndarray:
        """Points whose box holds whatever maps into the atlas's box with these corners."""
        near = transformed(corners, np.linalg.inv(self.affine))
        shifts = self.displacement.values.reshape(3, -1)
        return np.hstack([near - shifts.min(1)[:, None], near - shifts.max(1)[:, None]])


def pyramid(image: Volume, finest: float, count: int) -> list[Volume]:
    """The first standardised channel with voxels of `finest` millimetres, twice that, and so on."""
    levels = [Volume(_squeezed(image.values[0])[None], image.grid)]
    for level in range(count):
        levels.append(levels[-1].coarsened(finest * 2**level))
    return levels[1:]


def _squeezed(values: np.ndarray) -> np.ndarray:
    """Intensities that few voxels have get less of the range.

    Otherwise the step from air to skin drowns out the organs of a CT scan, and one level of a body matches any other.
    """
    sample = values.flat[:: values.size // INTENSITY_SAMPLES | 1]
    counts, edges = np.histogram(sample, INTENSITY_BINS, (0, 1))
    heights = np.r_[0, np.minimum(counts, counts.mean()).cumsum()]
    return np.stack([np.interp(plane, edges, heights / heights[-1]).astype(np.float32) for plane in values])


def register(
    scans: list[Volume], atlas: Volume, labelled: np.ndarray, rotation: np.ndarray, options: AtlasOptions
) -> Registration:
    """`scans` is the scan's pyramid, and `labelled` holds the corners of the atlas's labels."""
    levels = list(zip(scans, pyramid(atlas, scans[0].grid.steps.min(), len(scans)), strict=True))
    levels = [level for level in levels[::-1] if min(_sizes(*level)) >= COARSEST]
    if not levels or max(_sizes(*levels[0])) > LARGEST_COARSEST:
        return Registration(rotation)  # one is a speck beside the other
    starts, compulsory, region = _affines(levels, labelled, rotation), 0, labelled
    if slab := Slab.of(scans[0].grid, atlas.grid, rotation):
        region, likely = slab.through(labelled, atlas.grid, rotation), slab.starts(_affine_levels(levels), rotation)
        starts, compulsory = itertools.chain(likely, starts), len(likely)
    trials = []
    for affine in starts:
        trials.append(_trial(levels, affine, region, options.stiffness))
        if len(trials) >= compulsory and max(fit.similarity for fit, _ in trials) > GOOD:
            break
    fit, finer = max(trials, key=lambda trial: trial[0].similarity)
    if slab:
        tied = [trial for trial in trials if trial[0].similarity >= fit.similarity - TIE * abs(fit.similarity)]
        if any(slab.apart(other.affine, fit.affine) for other, _ in tied):
            # A scan most likely shows what its atlases are labelled for.
            fit, finer = max(tied, key=lambda trial: (slab.shows(labelled, trial[0].affine), trial[0].similarity))
            fit = dataclasses.replace(fit, ambiguous=True)
    if options.registration == "affine":
        return dataclasses.replace(fit, displacement=STILL)
    for level in finer:
        fit = _deformed(*level, fit, region, options.stiffness)
    return fit


def _trial(levels: Levels, affine: np.ndarray, labelled: np.ndarray, stiffness: float) -> tuple[Registration, Levels]:
    """Deformed just far enough to be judged, and the levels that remain."""
    fit, finer = Registration(affine), list(levels)
    while finer and fit.matches[-1][0] < JUDGED:
        fit = _deformed(*finer.pop(0), fit, labelled, stiffness)
    return fit, finer


def _sizes(scan: Volume, atlas: Volume) -> tuple[float, float]:
    """Both in the scan's voxels."""
    along = np.array(atlas.grid.shape) > 1
    return scan.grid.size, atlas.grid.size * (atlas.grid.steps / scan.grid.steps)[along].prod()


def _affines(levels: Levels, labelled: np.ndarray, rotation: np.ndarray) -> Iterator[np.ndarray]:
    """From each start in turn, the likeliest first."""
    # Where the labels fill little of the atlas, their surroundings may match although the whole does not.
    margin = np.median(np.ptp(labelled, axis=1))  # the labels' own width
    near = [(scan, atlas[atlas.grid.box_around(labelled, margin)]) for scan, atlas in levels]
    views = [levels, near] if near[-1][1].grid.size < SMALL_SHARE * levels[-1][1].grid.size else [levels]
    contrasts = [_affine_levels(view) for view in views]
    for turn, view in itertools.product(affines.turns(levels[-1][0].grid.shape), contrasts):
        scan, atlas = view[0]
        yield affines.refined(view, affines.best_shifts(scan, atlas, rotation @ turn)[0][1])


def _affine_levels(levels: Levels) -> Levels:
    sizes = np.sort([_sizes(*level) for level in levels])
    affordable = sum(sizes[:, 1] <= LARGEST_SEARCHED)
    first = max(0, min(sum(sizes[:, 0] < SEARCHED), affordable - 1))
    stop = max(first + 2, sum(sizes[:, 0] <= LARGEST_AFFINE))
    return [(affines.contrast_of(scan), affines.contrast_of(atlas)) for scan, atlas in levels[first:stop]]


def _deformed(
    whole: Volume, atlas: Volume, before: Registration, labelled: np.ndarray, stiffness: float
) -> Registration:
    """Demons on local contrasts around the labels, with symmetric forces that are pooled over a window."""
    steps, voxel = whole.grid.steps, float(whole.grid.steps.min())
    scan = whole[whole.grid.box_around(before.reach(labelled), CONTEXT * voxel)]
    if scan.grid.size > LARGEST_DEFORMED:
        return before
    grid, points = scan.grid, scan.grid.points()
    warped = atlas.at(before.displaced(points), before.affine)[0]
    known = np.isfinite(warped)
    fixed, moving = (local_contrast(v, known, affines.WINDOW * voxel, steps) for v in (scan.values[0], warped))
    source, field = Volume(moving[None], grid), np.zeros_like(points)
    for _ in range(np.clip(VOXEL_STEPS // grid.size, FEWEST_ITERATIONS, ITERATIONS)):
        force = affines.slopes((fixed + moving) / 2, steps) * known
        pooled = blurred((force * force).sum(0), FORCE_WINDOW * voxel, steps) + np.float32(DAMPING / voxel**2)
        force *= GAIN * (fixed - moving)
        for axis in range(3):
            field[axis] += blurred(force[axis], FORCE_WINDOW * voxel, steps) / pooled
            field[axis] = blurred(field[axis], stiffness * FIELD_WINDOW * voxel, steps)
        moving = source.at(points + field, extend=True)[0]
    fixed, moving = fixed[known], moving[known]
    correlation = (fixed * moving).sum() / (np.sqrt((fixed * fixed).sum() * (moving * moving).sum()) + 1e-9)
    inverse = np.linalg.inv(before.affine)
    labels, seen = (np.ptp(transformed(corners, inverse), axis=1) for corners in (labelled, atlas.grid.corners))
    possible = (np.minimum(labels + 2 * CONTEXT * voxel, seen) / steps).clip(1, whole.grid.shape)
    # The box around a tilted slab is mostly empty, so neither its overlap nor its size may go by the box alone.
    overlap = len(fixed) / min(possible.prod(), _sizes(whole, atlas)[1])
    match = min(grid.size, 2 * len(fixed) + 1), float(correlation * min(1, overlap / ENOUGH_OVERLAP))
    displacement = Volume(before.displaced(points + field) - points, grid)
    return dataclasses.replace(before, displacement=displacement, matches=(*before.matches, match))
