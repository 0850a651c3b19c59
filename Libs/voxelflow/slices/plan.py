"""Where the acquired slices lie, and where the new ones go."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from voxelflow import checks
from voxelflow.errors import InputError
from voxelflow.hints import Hint
from voxelflow.slices.options import InterpolateOptions

# Scanners round positions: by a small share of a gap, or to one decimal of a millimetre.
JITTER, DECIMAL = 0.02, 0.1
ROUNDING = 1e-6


@dataclass(frozen=True)
class SlicePlan:
    """`step` is NaN if the `wanted` positions are uneven."""

    wanted: np.ndarray
    step: float
    hints: list[Hint]


def acquired_positions(positions: ArrayLike | None, count: int, step: float) -> np.ndarray:
    if count < 2:
        raise InputError("The volume has one slice along the axis to interpolate, and needs at least two.")
    if positions is None:
        return np.arange(count) * step
    given = _millimetres("positions", positions)
    if len(given) != count:
        raise InputError(f"positions has {len(given)} entries and the volume has {count} slices; give one for each.")
    gaps = np.diff(given) * np.sign(given[-1] - given[0])
    if (wrong := np.flatnonzero(gaps <= ROUNDING * abs(gaps).max())).size:
        raise InputError(
            f"Slices {wrong[0]} and {wrong[0] + 1} are at {given[wrong[0]]:g} and {given[wrong[0] + 1]:g} mm. "
            "Positions must rise or fall throughout; sort the slices and remove repeated ones."
        )
    return given


def plan(
    acquired: np.ndarray, at: ArrayLike | None, pixel: Sequence[float], slice_voxels: int, options: InterpolateOptions
) -> SlicePlan:
    if (at is not None) + bool(options.factor) + bool(options.target_spacing) > 1:
        raise InputError("Give only one of a factor, a target spacing and positions to interpolate at.")
    if at is not None:
        wanted = _within(acquired, _millimetres("at", at))
        _check_size(len(wanted), slice_voxels)
        return SlicePlan(wanted, _even_step(wanted), [])
    if options.factor:
        _check_size(count := (len(acquired) - 1) * options.factor + 1, slice_voxels)
        wanted = np.interp(np.arange(count) / options.factor, np.arange(len(acquired)), acquired)
        return SlicePlan(wanted, _even_step(acquired) / options.factor, [])
    target, distances = options.target_spacing or min(pixel), abs(acquired - acquired[0])
    if options.grid == "acquired" and is_even(acquired):
        distances = np.linspace(0, distances[-1], len(distances))
    _check_size(distances[-1] / target + 1, slice_voxels)
    step = target if options.grid == "exact" else _step_through(distances, target)
    _check_size(count := int(distances[-1] / step + ROUNDING) + 1, slice_voxels)
    if count < 2:
        raise InputError(
            f"The target spacing is {step:g} mm and the slices span {distances[-1]:g} mm; give a smaller one."
        )
    wanted = acquired[0] + np.sign(acquired[-1] - acquired[0]) * step * np.arange(count)
    nearest = np.rint(distances / step).astype(int)
    tolerance = ROUNDING * step if options.grid == "exact" else _tolerance(distances, step)
    kept = (abs(distances - nearest * step) <= tolerance) & (nearest < count)
    wanted[nearest[kept]] = acquired[kept]
    hints = []
    if not kept.all():
        text = "{dropped} of the {count} acquired slices fall between the new ones, and are not kept."
        hints.append(Hint(text, "slices-dropped", slices=np.flatnonzero(~kept), dropped=(~kept).sum(), count=len(kept)))
    elif count == len(acquired):
        text = "The slices are already {step:.4g} mm apart, so none was added; give a smaller target spacing."
        hints.append(Hint(text, "nothing-added", step=step))
    elif abs(step / target - 1) > 0.001:
        text = "Slices are {step:.4g} mm apart, not {target:.4g}, so that every acquired slice is kept."
        hints.append(Hint(text, "spacing-adjusted", step=step, target=target))
    return SlicePlan(wanted, step, hints)


def _step_through(distances: np.ndarray, target: float) -> float:
    """The step nearest to `target` that meets every acquired slice, if there is one that is not much finer."""
    gaps = np.diff(distances)
    ideal = gaps.min() / target
    divisors = range(max(math.ceil(ideal / 2), 1), math.floor(2.5 * max(ideal, 1)) + 1)
    for divisor in sorted(divisors, key=lambda divisor: abs(math.log(divisor / ideal)))[:20]:
        steps = np.rint(gaps / gaps.min() * divisor).cumsum()
        step = float(distances[-1] / steps[-1])
        meets = abs(distances[1:] - steps * step).max() <= _tolerance(distances, step)
        # Two slices that nearly coincide would otherwise make the whole grid that fine.
        if meets and step >= min(target, np.median(gaps)) / 2.5:
            return step
    return float(distances[-1] / max(round(distances[-1] / target), 1))


def _millimetres(name: str, values: ArrayLike) -> np.ndarray:
    array = np.atleast_1d(checks.real_array(name, values)).astype(float)
    if array.ndim != 1 or not array.size or not np.isfinite(array).all():
        raise InputError(f"{name} must be a list of finite positions along the axis, in millimetres.")
    return array


def _within(acquired: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    low, high = acquired.min(), acquired.max()
    if (outside := wanted[abs(wanted.clip(low, high) - wanted) > ROUNDING * (high - low)]).size:
        raise InputError(f"Cannot interpolate at {outside[0]:g} mm: the slices reach from {low:g} to {high:g} mm.")
    return wanted


def is_even(positions: np.ndarray) -> bool:
    even, step = np.linspace(positions[0], positions[-1], len(positions), retstep=True)
    return bool(abs(positions - even).max() <= np.clip(DECIMAL, JITTER * abs(step), 5 * JITTER * abs(step)))


def _even_step(positions: np.ndarray) -> float:
    return float(abs(np.diff(positions).mean())) if is_even(positions) else math.nan


def _tolerance(distances: np.ndarray, step: float) -> float:
    """How far from a grid point a slice may be, and still lie on it."""
    return JITTER * min(np.diff(distances).min(), step)


def _check_size(slices: float, slice_voxels: int) -> None:
    if slices > checks.MAX_VOXELS / slice_voxels:
        raise InputError(
            f"The result would have {slices:.4g} slices of {slice_voxels:,} voxels, and the limit is "
            f"{checks.MAX_VOXELS:,} voxels; crop the volume or ask for fewer slices."
        )
