"""Atlases made from one labelled scan, each with its own shape, pose, grid, field of view and intensities."""

import numpy as np
from scipy import linalg, ndimage

from support.scenes import ball


def smooth_noise(shape, knots, rng):
    coarse = ndimage.gaussian_filter(ndimage.zoom(rng.normal(size=[knots] * len(shape)), 4, order=1), 1.5)
    return ndimage.zoom((coarse / coarse.std()).astype(np.float32), np.divide(shape, coarse.shape), order=1)


def deformed(image, labels, spacing, rng, turn=8, bend=0.02):
    """(image, labels, spacing). `turn` is in degrees and `bend` a share of the extent; both are standard deviations."""
    ndim, extent = image.ndim, np.multiply(image.shape, spacing)
    steps = np.multiply(spacing, rng.uniform(0.9, 1.4, ndim))
    shape = np.rint(extent * rng.uniform(0.8, 1.1, ndim) / steps).astype(int)
    spin = np.triu(rng.normal(0, np.radians(turn), (ndim, ndim)), 1)
    spin *= np.minimum.outer(extent, extent) / np.maximum.outer(extent, extent)  # a thin slab stays in view
    matrix = linalg.expm(spin - spin.T) * rng.uniform(0.9, 1.1, ndim) * steps
    points = np.tensordot(matrix.astype(np.float32), np.indices(shape, np.float32), 1)
    for axis in range(ndim):
        points[axis] += extent[axis] * (0.5 + rng.uniform(-0.08, 0.08)) - matrix[axis] @ shape / 2
        points[axis] += extent[axis] * bend * smooth_noise(shape, 6, rng)
        points[axis] /= spacing[axis]
    moved = ndimage.map_coordinates(image.astype(np.float32), points, order=1, cval=image.min()) - image.min()
    moved = moved * np.exp(0.08 * smooth_noise(shape, 3, rng)) + rng.normal(0, 0.03 * image.std(), shape)
    moved = moved * 10 ** rng.uniform(-2, 2) + rng.uniform(-100, 100)
    return moved.astype(np.float32), ndimage.map_coordinates(labels, points, order=0), tuple(steps)


def organs():
    """(image, labels): three balls, two of them touching, in a textured body."""
    shape, rng = (32, 40, 48), np.random.default_rng(0)
    kinds = ball(shape, (16, 19, 15), 8) + 2 * ball(shape, (16, 13, 31), 6)
    kinds[ball(shape, (15, 24, 31), 6)] = 3
    image = np.array([100, 170, 30, 200])[kinds] + ndimage.gaussian_filter(rng.normal(0, 200, shape), 1.5)
    return image + rng.normal(0, 3, shape), np.array([0, 1, 2, 300], np.uint16)[kinds]
