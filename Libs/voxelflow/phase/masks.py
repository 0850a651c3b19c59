"""Which voxels hold data, and which of those hold tissue. Volumes have their slices along the first axis."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from voxelflow.compute.runtime import Runtime
from voxelflow.phase.phasors import by_slices, sample, unit

LEAST_SHARE, MOST_SHARE = 0.08, 0.5  # of bright tissue
ABOVE_NOISE, FAR_ABOVE_NOISE = 1.9, 10
RIM_SHARE = 0.75  # of the mean around a voxel
SPECK = 40  # the summed magnitude of an island of noise, in thresholds
LEVELS = 4096  # in one turn, as scanners store it
THIN = 0.5  # the share of a region that is its rim
INCOHERENT = 0.4
IN_PLANE = np.pad(ndimage.generate_binary_structure(2, 1)[None], ((1, 1), (0, 0), (0, 0)))


def fill_values(phase: np.ndarray, period: float) -> list[float]:
    """The stored values that stand for no data: flat patches that cut off a varied phase.

    The flat background of a noise-free image is data. What it borders is thin, or takes only a few values.
    """
    corner = phase[:, :-1, :-1]
    flat = (corner == phase[:, 1:, :-1]) & (corner == phase[:, :-1, 1:]) & (corner == phase[:, 1:, 1:])
    values, counts = np.unique(sample(corner[flat]), return_counts=True)
    return [
        value for value in values[np.argsort(counts)[-2:]] if np.isfinite(value) and _cuts_off(phase, value, period)
    ]


def _cuts_off(phase: np.ndarray, value: float, period: float) -> bool:
    shares = (phase == value).mean((1, 2))
    partial = np.flatnonzero((shares > 0) & (shares < 1))
    some = phase[partial[:: len(partial) // 8 + 1]]
    rest = unfilled(some, [value])
    rim = some[rest & _grown(~rest & (some == value))]
    if not rim.size:  # whole slices, or none
        return bool(shares.min() < shares.max() == 1)
    counts = np.sort(np.unique(np.rint(rim * np.float64(LEVELS / period)), return_counts=True)[1])
    return bool(rim.size < THIN * rest.sum() and counts[-4:].sum() < 0.75 * rim.size)


def unfilled(phase: np.ndarray, fills: Sequence[float]) -> np.ndarray:
    """False for NaN, and for patches of 3 x 3 or more of a fill value."""
    data = np.isfinite(phase)
    for fill in fills:
        data &= ~_grown(~_grown(phase != fill))
    return data


def _grown(region: np.ndarray) -> np.ndarray:
    """By one pixel within each slice; many times faster than a maximum filter."""
    padded = np.pad(region, ((0, 0), (1, 1), (1, 1)))
    rows = padded[:, :-2] | padded[:, 1:-1] | padded[:, 2:]
    return rows[..., :-2] | rows[..., 1:-1] | rows[..., 2:]


def coherence(signal: np.ndarray) -> np.ndarray:
    """Near 1 where the phase advances evenly from pixel to pixel, and near 0 in noise."""
    phasors, products = unit(signal), np.zeros((2, *signal.shape), np.complex64)
    products[0, :, :-1], products[1, ..., :-1] = phasors[:, 1:], phasors[..., 1:]
    along_j, along_i = abs(ndimage.uniform_filter(products * phasors.conj(), (1, 1, 7, 7)))
    return (along_j + along_i) / 2


def tissue(magnitude: np.ndarray, some_signal: np.ndarray, some: slice, runtime: Runtime) -> np.ndarray:
    """Where `magnitude` is clear of the noise, with holes filled so that dark veins and bleeds stay in.

    The noise is where the phase of `some_signal`, the slices `some` of one echo, is incoherent. A scan cropped to
    tissue has none.
    """
    # Scanners often interpolate, which makes noise alike in neighbouring pixels.
    some_signal = some_signal[:, ::2, ::2]
    seen = some_signal != 0
    values = ndimage.uniform_filter(magnitude[some], (1, 3, 3))[:, ::2, ::2][seen]
    if not values.size:
        return magnitude > 0
    noise, bright = values[coherence(some_signal)[seen] < INCOHERENT], np.percentile(sample(values), 99)
    # Tissue far from a coil is incoherent too, but it is not dark in the sum of all coils.
    noise = noise[noise < 0.8 * MOST_SHARE * bright]
    floor = np.percentile(sample(noise), 25) if noise.size > 0.02 * values.size else 0
    # Ghosts stay out, but not the dim tissue far from a surface coil.
    least = min(LEAST_SHARE * bright, FAR_ABOVE_NOISE * floor or np.inf)
    threshold = np.clip(ABOVE_NOISE * floor, least, MOST_SHARE * bright)

    def filled(slices: np.ndarray) -> np.ndarray:
        means = ndimage.uniform_filter(slices, (1, 3, 3))
        dark = (means <= threshold) | (slices <= threshold / 2)
        # Slivers that noise lifts over the threshold would enclose more noise.
        dark = ~_grown(~_grown(dark))
        regions = ndimage.label(np.pad(dark, ((0, 0), (1, 1), (1, 1)), constant_values=True), IN_PLANE)[0]
        outside = (regions == regions[:, :1, :1])[:, 1:-1, 1:-1]
        # Tissue lifts the mean of the noise beside it, so the rim must be bright by itself.
        outside |= _grown(outside) & (slices <= np.maximum(threshold, RIM_SHARE * means))
        islands = ndimage.label(~outside, IN_PLANE)[0]
        clear = np.bincount(islands.ravel(), slices.ravel()) > threshold * min(SPECK, slices[0].size / 10)
        return ~outside & clear[islands]

    return by_slices(runtime, filled, np.empty(magnitude.shape, bool), magnitude)
