"""Bringing intensities to about 0 to 1, whatever their unit, outliers and padding."""

import numpy as np

INTENSITY_SAMPLES = 100_000


def usual_range(values: np.ndarray) -> tuple[float, float]:
    """The lowest value and the span, less outliers and padding."""
    levels = np.unique(values).astype(float)
    if not len(levels):
        return 0.0, 1.0
    trim = 0 if len(levels) < 8 else 2 + len(levels) // 100
    return float(levels[trim]), float(levels[-1 - trim] - levels[trim]) or abs(float(levels[0])) or 1.0


def standardised(channels: np.ndarray) -> np.ndarray:
    """float32 from 0 to 1, without each channel's extremes. Missing values become 0."""
    out = np.zeros(channels.shape, np.float32)
    for channel, target in zip(channels, out, strict=True):
        sample = channel.flat[:: channel.size // INTENSITY_SAMPLES | 1].astype(float)
        sample = sample[np.isfinite(sample)]
        # A constant surround may fill nearly all of the image, and must not set both ends.
        below, above = sample[sample < sample.max(initial=-np.inf)], sample[sample > sample.min(initial=np.inf)]
        if not below.size:
            continue
        low, high = np.quantile(below, 0.001), np.quantile(above, 0.999)
        for plane, into in zip(channel, target, strict=True):
            into[:] = np.nan_to_num((plane.clip(low, high) - low) / (high - low))
    return out


def normalised(volume: np.ndarray) -> np.ndarray:
    """Mostly 0 to 1. Missing voxels are dark, and extreme ones are tamed."""
    some = volume[:, ::2, ::2]
    some = some[np.isfinite(some)].astype(float)
    low, high = np.percentile(some, (0.1, 99.9)) if some.size else (0, 0)
    result = np.zeros(volume.shape, np.float32)
    if high > low:
        for plane, source in zip(result, volume, strict=True):
            plane[:] = np.where(np.isfinite(source), (source - low).clip(low - high, 3 * (high - low)), 0) / (
                high - low
            )
    return result
