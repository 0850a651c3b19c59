"""Generated stacks of slices whose every position is known."""

import numpy as np
from scipy import ndimage

SIZE = 80


def ellipse_centre(z):
    """Horváth's figure 2: once around in eight slices."""
    angle = np.asarray(z, float) * np.pi / 4
    return np.stack([SIZE / 2 + 11 * np.cos(angle), SIZE / 2 + 16 * np.sin(angle)], -1)


def circling_ellipse(z):
    y, x = np.indices((SIZE, SIZE))
    radii = [np.hypot((y - cy) / 8, (x - cx) / 12) for cy, cx in ellipse_centre(z)]
    brightness = 0.8 + 0.2 * np.sin(np.asarray(z) * np.pi / 4)
    return (np.clip((1 - np.array(radii)) * 8 + 0.5, 0, 1) * brightness[:, None, None]).astype(np.float32)


def centres(volume):
    return np.array([ndimage.center_of_mass(plane) for plane in volume])


def smooth_noise(shape, sigma=2, seed=0):
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), sigma)
    return (noise / noise.std()).astype(np.float32)


def tube(y, x, radius, shape=(31, 48, 96)):
    """Discs whose centre and radius are numbers, or have an entry for each slice."""
    _, rows, columns = np.indices(shape)
    y, x, radius = (np.reshape(value, (-1, 1, 1)) for value in (y, x, radius))
    return np.hypot(rows - y, columns - x) < radius


def every(step, labels, axis=0, start=0):
    drawn = np.zeros_like(labels)
    np.moveaxis(drawn, axis, 0)[start::step] = np.moveaxis(labels, axis, 0)[start::step]
    return drawn


def dice(first, second):
    return 2 * (first & second).sum() / (first.sum() + second.sum())
