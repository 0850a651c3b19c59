"""What each label looks like: smoothed histograms of the voxels under its strokes."""

import math
from collections.abc import Sequence

import numpy as np
from scipy import ndimage

BINS_BY_CHANNELS = {1: 512, 2: 96, 3: 32}
OUTLIER_SHARE = 0.003
# Strokes never sample all of the background, so it keeps this share for what nobody marked.
UNSEEN_BACKGROUND = 0.2
VOXELS_PER_INDEPENDENT_SAMPLE = 3


class Appearance:
    """Joint histograms over the channels. `likelihood` is (labels, bins); `bins` finds each voxel's column."""

    def __init__(self, samples: Sequence[np.ndarray], background: int | None) -> None:
        """`samples` holds one (channels, n) array per label."""
        everything = np.hstack(samples)
        self.side = BINS_BY_CHANNELS[len(everything)]
        low, high = np.percentile(everything, [0.2, 99.8], axis=1)
        # However few a label's strokes, they lie within the range.
        medians = np.array([np.median(sample, axis=1) for sample in samples])
        low, high = np.minimum(low, medians.min(0)), np.maximum(high, medians.max(0))
        span = np.maximum(high - low, 1e-6)
        self.low, self.per_unit = low - 0.3 * span, self.side / (1.6 * span)
        spreads = np.array([np.subtract(*np.percentile(sample, [84, 16], axis=1)) / 2 for sample in samples])
        usual = np.median(np.delete(spreads, [] if background is None else background, 0), axis=0)
        silverman = np.array([[sample.shape[1] ** (-1 / (4 + len(sample)))] for sample in samples])
        widths = np.maximum(
            silverman * np.clip(spreads, 0.6 * usual, 2 * usual) * self.per_unit, min(1.3, self.side / 64)
        )
        shape = (self.side,) * len(everything)
        histograms = (np.bincount(self.bins(sample), None, math.prod(shape)).astype(float) for sample in samples)
        smoothed = np.array(
            [ndimage.gaussian_filter(h.reshape(shape), w).ravel() for h, w in zip(histograms, widths, strict=True)]
        )
        smoothed /= smoothed.sum(1, keepdims=True)
        likelihood = _pooled(smoothed, np.array([sample.shape[1] for sample in samples]))
        if background is not None:
            likelihood[background] += UNSEEN_BACKGROUND * (1 / math.prod(shape) - likelihood[background])
        self.likelihood = (likelihood + OUTLIER_SHARE / math.prod(shape)).astype(np.float32)

    def bins(self, channels: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
        index: np.ndarray | int = 0
        for channel, low, per_unit in zip(channels, self.low.tolist(), self.per_unit.tolist(), strict=True):
            along = np.clip((channel - low) * per_unit, 0, self.side - 1).astype(np.intp)
            index = along if isinstance(index, int) else index * self.side + along
        return np.asarray(index)


def _pooled(histograms: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Labels share their histograms as far as chance could explain the difference, so that noise favours neither."""
    overlap = np.sqrt(histograms) @ np.sqrt(histograms).T
    independent = 1 / (1 / counts + 1 / counts[:, None]) / VOXELS_PER_INDEPENDENT_SAMPLE
    pooled = (
        overlap * np.exp(-((independent * (1 - overlap)) ** 2)) * np.minimum(counts, counts[:, None])
    ) @ histograms
    return pooled / pooled.sum(1, keepdims=True)
