"""Generated axial scans of a neck, with known white (1) and gray (2) matter."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

# Strokes of the right half of the butterfly, in shares of the cord's half-width and half-depth, and their radii in mm.
BUTTERFLY = [((0, 0.2), (0.2, 0.2), 0.4), ((0.2, 0.15), (0.27, 0.45), 0.75), ((0.2, 0.1), (0.5, -0.7), 0.4)]
BAR = [((0, 0.45), (0.55, 0.45), 0.6), ((0, 0.45), (0, -0.6), 0.6)]


@dataclass(frozen=True)
class Neck:
    image: np.ndarray
    truth: np.ndarray
    spacing: tuple[float, float, float]


def neck(
    seed=0,
    *,
    slices=5,
    pixel=0.5,
    gray=120,
    csf=190,
    bone=15,
    room=1.0,
    noise=4,
    slope=0.0,
    turn=0.0,
    gap=False,
    strokes=BUTTERFLY,
):
    """With `gap`, the cord touches the canal's dark wall. `slope` is its drift to the front, per mm.

    `room` scales the canal.
    """
    random = np.random.default_rng(seed)
    width, depth, centre = random.uniform(5.6, 6.3), random.uniform(3.8, 4.2), random.uniform(20, 28, 2)
    k, j, i = np.indices((slices, round(48 / pixel), round(52 / pixel))) * np.reshape([3, pixel, pixel], (3, 1, 1, 1))
    j, i = j - centre[0] - slope * (k - k.mean()), i - centre[1]
    x, y = i * np.cos(turn) + j * np.sin(turn), j * np.cos(turn) - i * np.sin(turn)
    cord, canal = np.hypot(x / width, y / depth) < 1, np.hypot(x / 10, (y - 3.2 * gap) / 6.8) / room
    inside = np.zeros_like(cord)
    for start, stop, radius in strokes:
        for across, along in np.linspace(start, stop, 12) * (width, depth):
            inside |= np.hypot(abs(x) - across, y - along) < radius
    texture = ndimage.gaussian_filter(random.normal(size=cord.shape), (1, 1.5 / pixel, 1.5 / pixel))
    tissues = np.select(
        [cord & inside, cord, canal < 1, canal < 1.4], [gray, 100, csf, bone], 70 + 20 * texture / texture.std()
    )
    image = ndimage.gaussian_filter(tissues, 0.25 / pixel, axes=(1, 2)) + random.normal(0, noise, cord.shape)
    return Neck(image, (cord * (1 + inside)).astype(np.uint8), (3.0, pixel, pixel))


def dices(labels, truth):
    """Of the cord, and of its gray matter."""
    return np.array(
        [2 * ((labels >= n) & (truth >= n)).sum() / ((labels >= n).sum() + (truth >= n).sum()) for n in (1, 2)]
    )
