"""Generated MRI phase with a known background."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage


class Scene(NamedTuple):
    signal: np.ndarray
    background: np.ndarray
    veins: np.ndarray
    mask: np.ndarray
    spacing: tuple

    def error(self, background):
        return abs(wrap(background - self.background))[self.mask].mean()

    def contrast(self, local):
        """The share of the veins' phase that reaches `local`."""
        return (local * self.veins).sum() / (self.veins**2).sum()


def wrap(angle):
    return np.angle(np.exp(1j * angle))


def noise(rng, shape):
    return rng.normal(size=shape) + 1j * rng.normal(size=shape)


def chirp(rng, *, poles_inside=False, size=256, snr=3):
    """Baxter's phantom (2.6.1): a chirp, a smooth field and four phase poles, here under thin veins."""
    y, x = np.indices((size, size)) - (size - 1) / 2
    mask = np.hypot(y, x) < 0.42 * size
    angle = rng.uniform(0, 2 * np.pi)
    along = np.cos(angle) * x + np.sin(angle) * y + 0.42 * size
    field = ndimage.gaussian_filter(rng.normal(size=mask.shape), 256 / 12)
    background = 1.2 * along**2 / (1.68 * size) + 2 * size / 256 * field / field.std()
    for _ in range(4):
        angle, radius = rng.uniform(0, 2 * np.pi), size * rng.uniform(*((0.1, 0.35) if poles_inside else (0.44, 0.5)))
        background += rng.choice([-1, 1]) * np.arctan2(y - radius * np.sin(angle), x - radius * np.cos(angle))
    veins = np.zeros(mask.shape)
    for angle in rng.uniform(0, np.pi, size // 32):
        veins += 0.8 * np.exp(-((np.cos(angle) * x + np.sin(angle) * y - rng.uniform(-80, 80) * size / 256) ** 2))
    signal = mask * np.exp(1j * (background + veins)) + noise(rng, mask.shape) / snr
    return Scene(signal, background, veins * mask, mask, (0.5, 0.5))


def head(rng, *, shape=(16, 128, 128), spacing=(2, 0.5, 0.5), snr=20, air=4):
    """A slab with the dipole fields of three air spaces just outside it, a coil with a null, and oblique veins."""
    points = np.stack(
        np.meshgrid(*((np.arange(n) - n / 2) * d for n, d in zip(shape, spacing, strict=True)), indexing="ij"), -1
    )
    z, y, x = np.moveaxis(points, -1, 0)
    extent = np.multiply(shape, spacing) / 2
    radius, depth = 0.9 * extent[2], 10 * spacing[2] + 4
    mask = np.hypot(y, x) < radius
    coil = (x - 0.4 * radius + 0.3 * z + 1.5j * (y + 0.2 * radius)) / radius
    background = np.angle(coil) + points @ rng.normal(0, 0.1, 3) / (2 * spacing[2]) + 3 * (x * y + z * z) / radius**2
    for angle in rng.uniform(0, 2 * np.pi, 3):
        offset = points - [
            rng.uniform(-1, 1) * extent[0],
            (radius + depth) * np.sin(angle),
            (radius + depth) * np.cos(angle),
        ]
        squared = np.maximum((offset**2).sum(-1), depth**2)
        background += air * (3 * offset[..., 0] ** 2 / squared - 1) * (depth**2 / squared) ** 1.5
    veins = np.zeros(shape)
    for _ in range(24):
        direction, offset = rng.normal(size=3), points - rng.uniform(-0.7, 0.7, 3) * extent
        squared = (offset**2).sum(-1) - (offset @ direction) ** 2 / (direction @ direction)
        veins += rng.uniform(0.4, 1.2) * np.exp(-squared / (rng.uniform(1, 2) * spacing[2]) ** 2)
    signal = mask * np.tanh(4 * abs(coil)) * np.exp(1j * (background + veins) - veins / 2) + noise(rng, shape) / snr
    return Scene(signal, background, veins * mask, mask, spacing)
