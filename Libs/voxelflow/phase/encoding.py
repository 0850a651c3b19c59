"""What stored phase values mean. Needs no numba, so a panel can use it directly."""

import math
from dataclasses import dataclass

import numpy as np

from voxelflow import checks
from voxelflow.errors import InputError
from voxelflow.hints import Hint

TURN = 2 * math.pi
# The lowest value and the period.
KNOWN = {
    "radians, -pi to pi": (-math.pi, TURN),
    "radians, 0 to 2 pi": (0.0, TURN),
    "Siemens, 0 to 4095": (0.0, 4096.0),
    "Siemens, -4096 to 4094": (-4096.0, 8192.0),
    "12 bits, -2048 to 2047": (-2048.0, 4096.0),
    "milliradians, -3142 to 3142": (-1000 * math.pi, 1000 * TURN),
    "milliradians, 0 to 6283": (0.0, 1000 * TURN),
    "degrees, -180 to 180": (-180.0, 360.0),
    "degrees, 0 to 360": (0.0, 360.0),
}
TOLERANCE = 0.01  # of the period, at each end
SMALLEST_RADIANS = 0.05


@dataclass(frozen=True)
class Encoding:
    """`name` is for the user; `period` is how much the stored values change in one full turn."""

    name: str
    period: float


class UnknownEncodingError(InputError):
    """`span` is the period if the phase wraps from one end of its range to the other."""

    span = 0.0


def recognise(phase: np.ndarray, period: float = 0, *, likely_radians: bool = False) -> Encoding:
    """The encoding whose range `phase` fills, unless `period` gives it. Pass the whole scan: a part may not wrap.

    With `likely_radians`, any other range is taken for radians unless the values speak against it.
    """
    if np.iscomplexobj(phase):
        return Encoding("complex values", TURN)
    low, high = _finite_range(phase)
    if period:
        return Encoding(f"a period of {period:g}", period)
    for name, (start, length) in KNOWN.items():
        if max(abs(low - start), abs(high - start - length)) <= TOLERANCE * length:
            return Encoding(name, length)
    if likely_radians and _could_be_radians(phase, high - low):
        return Encoding("radians", TURN)
    text = (
        "The phase runs from {low:.6g} to {high:.6g}, which fits no known encoding. Set the option {option} to the "
        "change that makes one full turn: 6.28319 for radians, or about {span:.6g} if it wraps from one end of this "
        "range to the other. Phase that the scanner has filtered needs no more filtering.{doubt}"
    )
    doubt = Hint(" With no negative values, this may also be the magnitude.") if low >= 0 else ""
    error = UnknownEncodingError(
        Hint(text, "unknown-encoding", low=low, high=high, span=high - low, option="period", doubt=doubt)
    )
    error.span = high - low
    raise error


def _finite_range(phase: np.ndarray) -> tuple[float, float]:
    ends = [
        (finite.min(), finite.max())
        for index in np.ndindex(phase.shape[:-2])
        if (finite := phase[index][np.isfinite(phase[index])]).size
    ]
    if not ends:
        raise InputError("The phase holds no data: every value is NaN or infinite.")
    return float(np.min(ends)), float(np.max(ends))


def _some_rows(phase: np.ndarray) -> np.ndarray:
    rows = np.unravel_index(np.linspace(0, math.prod(phase.shape[:-1]) - 1, 500, dtype=int), phase.shape[:-1])
    return checks.finite(phase[rows].astype(float))


def _could_be_radians(phase: np.ndarray, span: float) -> bool:
    """Shifted or unwrapped radians are alike from voxel to voxel, and wrap only by whole turns."""
    if not span or abs(span - TURN) <= TOLERANCE * TURN:
        return True
    rows = _some_rows(phase)
    rows[rows == 0] = np.nan  # a filled background
    values, steps = rows[np.isfinite(rows)], np.diff(rows)
    steps = steps[abs(steps) > 0]
    if span < SMALLEST_RADIANS or not steps.size:
        return span >= SMALLEST_RADIANS
    # Values that cover their range and leap from one end of it to the other wrap there.
    wraps = np.histogram(values, 16)[0].min() > 0.002 * values.size and (abs(steps) > 0.9 * span).sum() >= 3
    if span < TURN:
        return not wraps
    rival = np.cos(steps * (TURN / span)).mean() if wraps and abs(steps).max() > TURN * (1 + TOLERANCE) else 0
    return bool((values != np.rint(values)).any() and np.cos(steps).mean() > max(rival, 0.05))
