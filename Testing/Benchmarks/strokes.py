"""Brush strokes like a person's, drawn from reference labels. Arrays are (k, j, i)."""

import numpy as np
from scipy import ndimage
from skimage.morphology import skeletonize

SLICE_QUANTILES = (0.15, 0.5, 0.85)
BACKGROUND_REACH_MM = (3.0, 15.0)


def _centre_line(region, spacing):
    """The skeleton of a 2-D region, kept away from its edge."""
    depth = ndimage.distance_transform_edt(np.pad(region, 1), sampling=spacing)[1:-1, 1:-1]
    return skeletonize(region) & (depth >= 0.5 * depth.max()) if region.any() else region


def _wobble(region, rng):
    """A value in 0..1 that varies slowly with the angle around a 2-D region."""
    y, x = np.indices(region.shape)
    centre = ndimage.center_of_mass(region)
    angle = np.arctan2(y - centre[0], x - centre[1])
    wave = sum(rng.uniform(0.3, 1) * np.cos(n * angle + rng.uniform(0, 2 * np.pi)) for n in (1, 2, 3))
    return (wave - wave.min()) / np.ptp(wave)


def _inner_stroke(region, spacing, rng):
    """A line that wanders inside a 2-D region."""
    depth = ndimage.distance_transform_edt(np.pad(region, 1), sampling=spacing)[1:-1, 1:-1]
    return _centre_line(depth > 0.6 * depth.max() * _wobble(region, rng), spacing)


def _outer_stroke(region, spacing, rng):
    """An open line around a 2-D region, at an uneven distance so that it does not give the outline away."""
    reach = np.interp(_wobble(region, rng), (0, 1), BACKGROUND_REACH_MM)
    near = ndimage.distance_transform_edt(~region, sampling=spacing) <= np.maximum(reach, 2 * max(spacing))
    return near & ~ndimage.binary_erosion(near) & (_wobble(region, rng) > 0.15)


def first_strokes(truth, spacing, rng):
    """Per label, strokes on three slices across the thickest axis and on one along each other.

    Background is drawn around it on those slices and gets the value `truth.max() + 1`.
    """
    seeds = np.zeros(truth.shape, np.uint8)
    background = int(truth.max()) + 1
    main_axis = int(np.argmax(np.round(spacing, 2)))
    for label in range(1, background):
        voxels = np.argwhere(truth == label)
        for axis in range(3):
            in_plane = np.delete(spacing, axis)
            for quantile in SLICE_QUANTILES if axis == main_axis else (0.5,):
                at = np.quantile(voxels[:, axis], quantile + rng.uniform(-0.08, 0.08), method="nearest")
                plane = (slice(None),) * axis + (int(at),)
                region = truth[plane] == label
                seeds[plane][_inner_stroke(region, in_plane, rng)] = label
                seeds[plane][_outer_stroke(region, in_plane, rng) & (truth[plane] == 0)] = background
    return seeds


def correct(seeds, result, truth, spacing):
    """Add one stroke inside the largest wrong region of `result`; return the new seeds."""
    background = int(truth.max()) + 1
    wanted = np.where(truth == 0, background, truth)
    wrong = (np.where(result == 0, background, result) != wanted) & (seeds == 0)
    best, best_label = np.zeros_like(wrong), 0
    for label in np.unique(wanted[wrong]):
        parts, _ = ndimage.label(wrong & (wanted == label))
        part = parts == 1 + np.bincount(parts.ravel())[1:].argmax()
        if part.sum() > best.sum():
            best, best_label = part, label
    axis = int(np.argmax(np.round(spacing, 2)))
    plane = (slice(None),) * axis + (int(best.sum(tuple({0, 1, 2} - {axis})).argmax()),)
    seeds = seeds.copy()
    seeds[plane][_centre_line(best[plane], np.delete(spacing, axis))] = best_label
    return seeds


def oblique_strokes(truth, spacing, rng):
    """Per label, two straight swipes in any direction of space, and two far away to one side. No training uses them."""
    seeds, background = np.zeros(truth.shape, np.uint8), int(truth.max()) + 1
    spacing, side = np.array(spacing), rng.normal(size=3)

    def swipe(middle, length, where, value):
        heading = rng.normal(size=3)
        along = np.linspace(-0.5, 0.5, int(2 * length / min(spacing)) | 1)[:, None] * length
        points = np.rint(middle + along * heading / np.linalg.norm(heading) / spacing).astype(int)
        line = tuple(points.clip(0, np.subtract(truth.shape, 1)).T)
        seeds[line] = np.where(where[line], value, seeds[line])

    for label in range(1, background):
        own = truth == label
        core = ndimage.binary_erosion(own, np.ones((1, 3, 3)))
        core = core if core.any() else own
        voxels = np.argwhere(core)
        size = (np.ptp(voxels, axis=0) * spacing).max() + max(spacing)
        for middle in rng.choice(voxels, 2):
            swipe(middle, size / 2, core, label)
            swipe(middle + size * side / np.linalg.norm(side) / spacing, size, truth == 0, background)
    return seeds


def loose_strokes(truth, spacing, rng, brush=0):
    """A hastier hand: three slices per label, a brush of this radius, and bits of background up to 30 mm away."""
    seeds, background = np.zeros(truth.shape, np.uint8), int(truth.max()) + 1
    main_axis = int(np.argmax(np.round(spacing, 2)))
    for label in range(1, background):
        voxels = np.argwhere(truth == label)
        for axis, quantile in ((main_axis, 0.3), (main_axis, 0.7), ((main_axis + rng.integers(1, 3)) % 3, 0.5)):
            at = np.quantile(voxels[:, axis], quantile + rng.uniform(-0.1, 0.1), method="nearest")
            plane, in_plane = (slice(None),) * axis + (int(at),), np.delete(spacing, axis)
            region = truth[plane] == label
            line = _inner_stroke(region, in_plane, rng)
            seeds[plane][ndimage.binary_dilation(line, iterations=brush) & region if brush else line] = label
            reach = np.maximum(np.interp(_wobble(region, rng), (0, 1), (4, 30)), 2 * max(in_plane))
            near = ndimage.distance_transform_edt(~region, sampling=in_plane) <= reach
            rim = near & ~ndimage.binary_erosion(near, iterations=1 + brush)
            seeds[plane][rim & (_wobble(region, rng) > 0.4) & (truth[plane] == 0)] = background
    return seeds
