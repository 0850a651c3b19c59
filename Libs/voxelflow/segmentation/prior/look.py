"""Brightness relative to one structure. Nothing downstream sees the image in any other form."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from voxelflow.compute.compiled import kernel, kernel_input

TERMS = 4  # signed difference, its size, and two log-odds from histograms
BINS_BY_CHANNELS = {1: 63, 2: 21, 3: 11}  # odd, so that the strokes' own brightness is the middle of a bin
STATISTICS_SAMPLES = 12_000
LARGEST_CONTRAST = 40  # in noise levels; padding and metal lie beyond
LOG_ODDS_RANGE = 4.0


@dataclass(frozen=True)
class Look:
    """Each channel's difference from `centre`, in units of `scale`, is squashed into -1 to 1."""

    centre: np.ndarray
    noise: np.ndarray
    scale: np.ndarray
    weights: np.ndarray  # signed so that the surroundings are darker
    tables: np.ndarray  # (2, bins): log-odds according to the strokes, and to the estimate so far

    @classmethod
    def of(cls, values: np.ndarray, own: np.ndarray, others: np.ndarray, estimate: np.ndarray | None) -> "Look":
        """`values` is (channels, k, j, i), with `estimate` a probability at each. The strokes' are (channels, n)."""
        stride = values[0].size // STATISTICS_SAMPLES | 1
        flat = values.reshape(len(values), -1)
        known = np.isfinite(flat[0, ::stride])
        around = flat[:, ::stride][:, known] if known.any() else own
        centre = np.median(own, axis=1)
        noise = np.maximum(1.48 * np.median(abs(own - centre[:, None]), axis=1), _grain(values, centre))
        contrast = np.array([_contrast(*each) for each in zip(abs(around - centre[:, None]), noise, strict=True)])
        noise = np.maximum(noise, contrast / LARGEST_CONTRAST)
        scale = np.sqrt(noise * np.maximum(contrast, noise))
        own, others, around = (_squashed((each - centre[:, None]) / scale[:, None]) for each in (own, others, around))
        weights = (abs(around).mean(1) * scale / noise) ** 2 + 1e-9
        weights *= np.where(around.mean(1) > 0, -1, 1) / weights.sum()

        marked, ambient = _histogram(own), _histogram(around)
        rival = (ambient + _histogram(others)) / 2 if others.size else ambient
        inside, outside = marked, ambient
        if estimate is not None and known.any():
            share = estimate.ravel()[::stride][known]
            inside, outside = _histogram(around, share * share), _histogram(around, (1 - share) ** 2)
        tables = np.clip(np.log([marked / rival, inside / outside]) / LOG_ODDS_RANGE, -1.5, 1.5)
        return cls(*(kernel_input(each, np.float32) for each in (centre, noise, scale, weights, tables)))

    def terms(self, values: np.ndarray) -> np.ndarray:
        """(TERMS, ...) for (channels, ...). Where values are missing, the image counts as dark and foreign."""
        flat = kernel_input(values, np.float32).reshape(len(values), -1)
        out = np.empty((TERMS, flat.shape[1]), np.float32)
        _terms(flat, self.centre, self.scale, self.weights, self.tables, BINS_BY_CHANNELS[len(flat)], out)
        return out.reshape(TERMS, *values.shape[1:])


def _squashed(difference: np.ndarray) -> np.ndarray:
    return difference / (1 + abs(difference))


def _grain(values: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """The noise among voxels about as bright as the strokes, which a single click cannot show."""
    lines = np.moveaxis(values, 1 + int(np.argmax(values.shape[1:])), -1)[:, ::4, ::4]
    grains = np.zeros(len(values))
    for channel, (line, middle) in enumerate(zip(lines, centre, strict=True)):
        steps, away = abs(np.diff(line)).ravel(), abs((line[..., 1:] + line[..., :-1]) / 2 - middle).ravel()
        steps, away = steps[np.isfinite(steps)], away[np.isfinite(steps)]
        if len(steps):
            grains[channel] = np.median(steps[away <= 1.001 * np.quantile(away, 0.1)]) / 2
    return grains


def _contrast(differences: np.ndarray, noise: float) -> float:
    """How far the voxels that differ from the strokes usually do."""
    unlike = differences[differences > 2.01 * noise]
    contrast = float(np.median(unlike)) if len(unlike) else 2 * noise or 1.0
    return min(contrast, LARGEST_CONTRAST * noise) if noise else contrast


def _histogram(squashed: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """Smoother for fewer samples, and nowhere zero."""
    channels, count = squashed.shape
    side = BINS_BY_CHANNELS[channels]
    shape = (side,) * channels
    bins = np.ravel_multi_index(((squashed + 1) * (side / 2)).astype(int), shape, "clip")
    width = side * (0.012 + 0.12 / math.sqrt(count))
    smooth = ndimage.gaussian_filter(np.bincount(bins, weights, side**channels).astype(float).reshape(shape), width)
    return smooth.ravel() / (smooth.sum() + 1e-9) + 0.01 / smooth.size


@kernel
def _terms(
    values: np.ndarray,
    centre: np.ndarray,
    scale: np.ndarray,
    weights: np.ndarray,
    tables: np.ndarray,
    side: int,
    out: np.ndarray,
) -> None:
    signed, size, bins, second = out[0], out[1], out[2], out[3]
    one, half, last = np.float32(1), np.float32(side / 2), np.float32(side - 1)
    for v in range(len(signed)):
        signed[v] = size[v] = bins[v] = 0
    for channel in range(len(values)):
        line, middle, unit, weight = values[channel], centre[channel], scale[channel], weights[channel]
        missing = -one if weight > 0 else one
        for v in range(len(line)):
            squashed = (line[v] - middle) / (unit + abs(line[v] - middle))
            squashed = missing if np.isnan(squashed) else squashed
            signed[v] += weight * squashed
            size[v] += abs(weight * squashed)
            bins[v] = bins[v] * np.float32(side) + min(np.floor(abs(squashed + one) * half), last)
    for v in range(len(signed)):
        at = np.uint32(bins[v])
        bins[v], second[v] = tables[0, at], tables[1, at]
