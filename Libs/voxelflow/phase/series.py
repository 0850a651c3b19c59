"""The input of `filter_phase`, checked and arranged as (coils, echoes, slices, j, i)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from voxelflow import checks
from voxelflow.errors import InputError
from voxelflow.imaging.axes import slice_axis
from voxelflow.phase.encoding import TURN, Encoding, recognise
from voxelflow.phase.masks import fill_values, unfilled
from voxelflow.phase.options import PhaseOptions
from voxelflow.phase.phasors import angle_of, sample, wrapped

SHORTEST_LAST_ECHO = 0.1  # ms


@dataclass(frozen=True)
class SeriesLayout:
    """How the caller's arrays map to (coils, echoes, slices, j, i), without copies."""

    grid: tuple[int, ...]
    coils: int
    echoes: int
    slice_axis: int
    spacing: tuple[float, ...]  # slices first

    def volume(self, array: np.ndarray) -> np.ndarray:
        return np.moveaxis(checks.as_3d(array), self.slice_axis, 0)

    def series(self, array: np.ndarray) -> np.ndarray:
        """`array` is one volume, which all coils and echoes share, or shaped like the phase."""
        counts, grid = (self.coils, self.echoes), (1, *self.grid)[-3:]
        shared = array.size == math.prod(grid) and counts != (1, 1)
        stack = np.broadcast_to(array.reshape(grid), (*counts, *grid)) if shared else array.reshape(*counts, *grid)
        return np.moveaxis(stack, 2 + self.slice_axis, 2)


@dataclass(frozen=True)
class PhaseSeries:
    layout: SeriesLayout
    shape: tuple[int, ...]  # of the caller's phase
    phase: np.ndarray
    magnitude: np.ndarray | None  # complex if the phase is
    mask: np.ndarray | None
    echo_times: np.ndarray | None
    encoding: Encoding
    sign: int

    def strength(self, at: tuple[int | slice, ...]) -> np.ndarray:
        """The float32 magnitude, 0 where it is missing, and 1 everywhere if there is none."""
        if self.magnitude is None:
            return np.ones(self.phase[at].shape, np.float32)
        values = abs(self.magnitude[at]) if np.iscomplexobj(self.magnitude) else self.magnitude[at]
        strength = values.astype(np.float32)
        strength[~((strength > 0) & (strength < np.inf))] = 0
        return strength

    def fills(self, at: tuple[int, ...]) -> list[float]:
        return [] if np.iscomplexobj(self.phase) else fill_values(self.phase[at], self.encoding.period)

    def polar(self, at: tuple[int, int, slice], fills: list[float]) -> tuple[np.ndarray, np.ndarray]:
        """Some slices of one volume: float32 radians, and a magnitude that is 0 where there is no data."""
        stored, period = self.phase[at], self.encoding.period
        if np.iscomplexobj(stored):
            data, stored = np.isfinite(stored) & (stored != 0), angle_of(stored)
        else:
            data = unfilled(stored, fills)
        radians = wrapped(np.where(data, stored, 0) * np.float64(self.sign * TURN / period)).astype(np.float32)
        return radians, self.strength(at) * (data if self.mask is None else data & self.mask[at])


def checked_series(
    phase: ArrayLike,
    magnitude: ArrayLike | None,
    spacing: Sequence[float],
    mask: ArrayLike | None,
    echo_times: ArrayLike | None,
    options: PhaseOptions,
) -> PhaseSeries:
    phases = _numbers("phase", phase)
    times = None if echo_times is None else _checked_times(echo_times)
    layout = _layout(phases.shape, spacing, times)
    strengths = phases if magnitude is None and np.iscomplexobj(phases) else None
    if magnitude is not None:
        strengths = _checked_magnitude(magnitude, phases.shape, layout.grid)
    inside = None
    if mask is not None:
        given = checks.real_array("mask", mask)
        inside = checks.mask_of(given, given.shape if given.shape in (phases.shape, (1, *layout.grid)) else layout.grid)
    return PhaseSeries(
        layout,
        phases.shape,
        layout.series(phases),
        None if strengths is None else layout.series(strengths),
        None if inside is None else layout.series(inside),
        times,
        recognise(phases, options.period, likely_radians=True),
        -1 if options.flip_sign else 1,
    )


def _numbers(name: str, values: ArrayLike) -> np.ndarray:
    if isinstance(values, list | tuple) and len(shapes := {getattr(item, "shape", ()) for item in values}) > 1:
        raise InputError(f"{name} lists echoes of different shapes, {sorted(shapes)}; put them on one grid.")
    first = values[0] if isinstance(values, list | tuple) and values else values
    is_complex = isinstance(first, np.ndarray) and np.iscomplexobj(first)
    array = np.asarray(values) if is_complex else checks.real_array(name, values)
    return np.where(values.mask, np.nan, array) if isinstance(values, np.ma.MaskedArray) else array


def _checked_times(echo_times: ArrayLike) -> np.ndarray:
    times = np.atleast_1d(checks.real_array("echo_times", echo_times)).astype(float)
    if times.ndim != 1 or not times.size or not (np.isfinite(times) & (times > 0)).all():
        raise InputError(f"echo_times is {times.tolist()}; give a positive number of milliseconds for each echo.")
    if times.max() < SHORTEST_LAST_ECHO:
        raise InputError(f"echo_times is {times.tolist()}, which looks like seconds; give milliseconds.")
    return times


def _layout(shape: tuple[int, ...], spacing: Sequence[float], times: np.ndarray | None) -> SeriesLayout:
    ndim = checks.real_array("spacing", spacing).size
    if ndim not in (2, 3) or not ndim <= len(shape) <= ndim + 2 or 0 in shape:
        raise InputError(
            f"The phase has shape {shape} and spacing {ndim} numbers. Give a 2-D or 3-D grid with one spacing for each "
            "of its axes; before those may come an axis of echoes or coils, or two: (coils, echoes)."
        )
    grid, steps = checks.volume_shape("phase", shape[-ndim:]), checks.spacing_of(spacing, ndim)
    coils, echoes = (1, 1, *shape[:-ndim])[-2:]
    if times is not None and len(times) == 1 and len(shape) == ndim + 1:
        coils, echoes = echoes, 1
    if times is not None and len(times) != echoes:
        raise InputError(f"There are {len(times)} echo times, but the phase, of shape {shape}, has {echoes} echoes.")
    sizes, steps = (1, *grid)[-3:], (max(steps), *steps)[-3:]
    axis = slice_axis(sizes, steps)
    return SeriesLayout(grid, coils, echoes, axis, (steps[axis], *steps[:axis], *steps[axis + 1 :]))


def _checked_magnitude(magnitude: ArrayLike, shape: tuple[int, ...], grid: tuple[int, ...]) -> np.ndarray:
    array = _numbers("magnitude", magnitude)
    if array.shape != shape and array.shape[-len(grid) :] == grid and math.prod(shape) == math.prod(grid):
        array = array.reshape(-1, *grid)[0]  # a field map: two magnitudes, and the difference of their phases
    if array.shape not in (shape, grid, (1, *grid)):
        raise InputError(
            f"The magnitude has shape {array.shape} and the phase {shape}; give one for each phase, or one."
        )
    values = checks.finite(sample(array).astype(float)) if np.isrealobj(array) else np.ones(1)
    if values.sum() < 0.7 * abs(values).sum():
        raise InputError("Much of the magnitude is negative; is it a phase, or a real or imaginary part?")
    return array
