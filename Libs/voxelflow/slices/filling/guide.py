"""The one image that guides a segment."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import ndimage

from voxelflow.checks import finite

BAND = 6  # pixels on either side of a contour
BEYOND = 0.25  # how far intensities may leave the range found there


@dataclass(frozen=True)
class Guide:
    """Turns the channels into one image, which runs from 0 to 1 around a segment's contours."""

    weights: np.ndarray
    low: float
    noise: float

    @classmethod
    def of(cls, keys: np.ndarray, depths: np.ndarray) -> Self | None:
        """From the key slices, shaped (channels, slices, y, x). None if they are flat around the contours."""
        band = (abs(depths) < BAND) & np.isfinite(keys).all(0)
        samples, inside = keys[:, band].astype(float), depths[band] > 0
        if inside.all() or not inside.any():
            return None
        weights = np.ones(1)
        if len(keys) > 1:
            # Fisher's discriminant, as a regression.
            spread = np.where(np.ptp(samples, axis=1), samples.std(1), np.inf)
            standard = (samples.T - samples.mean(1)) / spread
            weights = (
                np.linalg.solve(standard.T @ standard + 0.01 * len(inside) * np.eye(len(keys)), standard.T @ inside)
                / spread
            )
        low, high = np.percentile(weights @ samples, [0.5, 99.5])
        if high <= low:
            return None
        guide = cls(weights / (high - low), low / (high - low), 0)
        image = guide.image(keys)
        return replace(guide, noise=float(np.median(abs(image - ndimage.uniform_filter(image, (1, 3, 3)))[band])))

    def image(self, channels: np.ndarray) -> np.ndarray:
        mixed = sum(weight * channel for weight, channel in zip(self.weights, finite(channels), strict=True)) - self.low
        return np.clip(mixed, -BEYOND, 1 + BEYOND).astype(np.float32, order="C")
