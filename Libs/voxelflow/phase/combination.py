"""From the local phase of each coil and echo to one map, and from that to the weighted images."""

import numpy as np
from scipy import ndimage

from voxelflow.phase.smoothing import phasor, wrapped

TINY = np.float32(1e-20)


def mean_phase(local: np.ndarray, strength: np.ndarray) -> np.ndarray:
    """Both are (coils, echoes, ...). The weights are the inverse variances that equal noise would give."""
    return np.angle((phasor(local) * strength**2).sum((0, 1)))


def phase_rate(local: np.ndarray, strength: np.ndarray, times: np.ndarray, *, by_variance: bool) -> np.ndarray:
    """Radians per millisecond, from arrays (coils, echoes, j, i)."""
    rate, weight, scatter = np.zeros((3, len(local), *local.shape[2:]), np.float32)
    for echo in np.argsort(times):
        time = float(times[echo])
        # A strong source wraps in late echoes; the earlier ones say how often.
        surprise, own = wrapped(local[:, echo] - rate * time) / time, (strength[:, echo] * time) ** 2
        share = own / (weight + own + TINY)
        scatter += weight * share * surprise**2
        rate += share * surprise
        weight += own
    if by_variance and len(local) > 1:
        # A few echoes give a poor variance, so neighbours pool theirs.
        pooled_weight, pooled_scatter = (ndimage.correlate(x, np.ones((1, 5, 5))) for x in (weight, scatter))
        weight = (weight > 0) * pooled_weight / (pooled_scatter + 1e-10 * pooled_weight + TINY)
    return (rate * weight).sum(0) / (weight.sum(0) + TINY)


def susceptibility_weighted(magnitude: np.ndarray, local: np.ndarray, power: float) -> np.ndarray:
    """Haacke's phase mask: positive phase darkens, down to black at pi."""
    return magnitude * np.clip(1 - local / np.pi, 0, 1) ** power


def minimum_projection(swi: np.ndarray, has_signal: np.ndarray, slices: int, out: np.ndarray) -> None:
    """A sliding slab along the first axis. Voxels with no signal do not darken their neighbours."""
    ndimage.minimum_filter1d(np.where(has_signal, swi, np.inf), slices, axis=0, output=out, mode="nearest")
    out[~has_signal] = 0
