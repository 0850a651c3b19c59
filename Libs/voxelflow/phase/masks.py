"""Which voxels hold data, and which of those hold tissue. Volumes have their slices along the first axis."""

import numpy as np
from scipy import ndimage

from voxelflow.phase.smoothing import by_slices, neighbour_products, sample, unit
from voxelflow.runtime import Runtime

LEAST_SHARE, MOST_SHARE = 0.08, 0.5  # of bright tissue
ABOVE_NOISE = 1.9
INCOHERENT = 0.4
IN_PLANE = np.pad(ndimage.generate_binary_structure(2, 1)[None], ((1, 1), (0, 0), (0, 0)))


def unfilled(phase: np.ndarray, period: float) -> np.ndarray:
    """False for NaN, and for patches of 3 x 3 or more that hold exactly 0, or exactly -pi, which a stored 0 becomes."""
    data = np.isfinite(phase)
    for fill in {0, phase.min(where=data, initial=0)}:
        if (fill == 0 or abs(fill / period + 0.5) < 0.001) and np.count_nonzero(same := phase == fill) >= 9:
            patches = ndimage.minimum_filter(same, (1, 3, 3))
            data &= ~ndimage.maximum_filter(patches, (1, 3, 3))
    return data


def coherence(signal: np.ndarray) -> np.ndarray:
    """Near 1 where the phase advances evenly from pixel to pixel, and near 0 in noise."""
    phasors = unit(signal)
    along_j, along_i = (abs(ndimage.uniform_filter(neighbour_products(phasors, axis), (1, 7, 7))) for axis in (1, 2))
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
    threshold = np.clip(ABOVE_NOISE * floor, LEAST_SHARE * bright, MOST_SHARE * bright)

    def filled(slices: np.ndarray) -> np.ndarray:
        dark = (ndimage.uniform_filter(slices, (1, 3, 3)) <= threshold) | (slices <= threshold / 2)
        # Slivers that noise lifts over the threshold would enclose more noise.
        dark = ndimage.minimum_filter(ndimage.maximum_filter(dark, (1, 3, 3)), (1, 3, 3))
        regions = ndimage.label(np.pad(dark, ((0, 0), (1, 1), (1, 1)), constant_values=True), IN_PLANE)[0]
        return (regions != regions[:, :1, :1])[:, 1:-1, 1:-1]

    return by_slices(runtime, filled, np.empty(magnitude.shape, bool), magnitude)
