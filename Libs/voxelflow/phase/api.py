"""`filter_phase`: filters each coil and echo by itself, then combines them."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from voxelflow.errors import InputError
from voxelflow.phase import combination, masks
from voxelflow.phase.comparison import FILTERS
from voxelflow.phase.cyclic import BLOCK_BYTES, CyclicSolver
from voxelflow.phase.encoding import TURN
from voxelflow.phase.methods import background_of
from voxelflow.phase.options import PhaseOptions
from voxelflow.phase.result import FilteredPhase
from voxelflow.phase.series import Series, checked_series
from voxelflow.phase.smoothing import by_slices, unit, wrapped
from voxelflow.runtime import Cancel, Progress, Runtime, running
from voxelflow.solver import devices

USUAL_SCALE, FEWEST_PIXELS, MOST_PIXELS = 4.0, 3, 10
WORKING_BYTES = 64  # per voxel of one volume


def filter_phase(
    phase: ArrayLike,
    magnitude: ArrayLike | None = None,
    *,
    spacing: Sequence[float],
    mask: ArrayLike | None = None,
    echo_times: ArrayLike | None = None,
    progress: Progress | None = None,
    cancel: Cancel | None = None,
    **options: Any,
) -> FilteredPhase:
    """Split wrapped MRI phase into a smooth background and the local phase of veins and tissue.

    Parameters
    ----------
    phase
        Radians, a scanner encoding that `encoding.recognise` knows, or complex values. Axes before those that
        `spacing` covers are echoes, or (coils, echoes); a list of echoes will do. NaN is no data.
    magnitude
        Shaped like the phase, or one volume for all of it. Zero is no data.
    spacing
        In millimetres, in the arrays' order: two numbers for a slice, three for a volume.
    mask
        Only non-zero voxels are filtered. By default it is made from the magnitude.
    echo_times
        In milliseconds. With a single one, a single extra axis holds coils.
    progress, cancel
        As for `solve`.
    **options
        See `PhaseOptions`.

    Examples
    --------
    >>> ramp = 0.9 * np.indices((40, 40))[1]
    >>> vein = 0.5 * (np.arange(40) == 20)[:, None]
    >>> result = filter_phase(np.exp(1j * (ramp + vein)), spacing=(0.5, 0.5))
    >>> print(abs(result.local - vein).max() < 0.02)
    True
    """
    settings = PhaseOptions().changed(**options)
    series = checked_series(phase, magnitude, spacing, mask, echo_times, settings)
    layout, hints = series.layout, list[str]()
    pixel = max(layout.spacing[1:])
    scale = settings.scale or float(np.clip(USUAL_SCALE, FEWEST_PIXELS * pixel, MOST_PIXELS * pixel))
    if scale < min(layout.spacing[1:]) / 10:
        raise InputError(f"scale is {scale:g} mm, far less than a pixel of {pixel:g} mm; nothing would be left.")
    solver = CyclicSolver(settings, *devices.choose(settings.device))
    if settings.method in FILTERS:
        solver.device, solver.device_reason = "cpu", f"the {settings.method} filter has no GPU version"
    with running(settings, progress, cancel) as runtime:
        voxels = math.prod(layout.grid)
        runtime.require_memory(8 * series.phase.size + WORKING_BYTES * voxels + min(BLOCK_BYTES, 1000 * voxels))
        runtime.report(0)
        strength = _overall_strength(series, runtime)
        tissue = _tissue(series, layout.volume(strength), runtime)
        background, local = np.zeros(series.shape, np.float32), np.zeros(series.shape, np.float32)
        alternated = False
        for done, at in enumerate(np.ndindex(layout.coils, layout.echoes)):
            stage = runtime.stage(*(0.03 + 0.92 * n / (layout.coils * layout.echoes) for n in (done, done + 1)))
            outputs = layout.series(background)[at], layout.series(local)[at]
            alternated |= _split(series, at, tissue, scale, solver, stage, *outputs)
        used, combined = _combined(series, layout.series(local), layout.volume(strength), settings, runtime)
        if not used.any():
            raise InputError("There is no data to filter: inside the mask, the phase or the magnitude is all NaN or zero.")
        swi = mip = frequency = None
        if series.echo_times is not None:
            frequency = combined * float(1000 / TURN / series.echo_times.mean())
        if series.magnitude is not None:
            swi, mip = combination.susceptibility_weighted(strength, combined, settings.swi_power), np.empty_like(strength)
            slices = int(np.clip(round(settings.slab / layout.spacing[0]), 1, 2 * len(layout.volume(swi))))
            combination.minimum_projection(layout.volume(swi), layout.volume(strength) > 0, slices, layout.volume(mip))
        runtime.report(1)
    if alternated:
        hints.append("Every other slice is shifted by pi, as some GE scans are. The shift went into the background.")
    if scale < 2 * pixel:
        hints.append(f"The scale of {scale:g} mm is under two pixels, so most detail goes into the background.")
    return FilteredPhase(
        background, local, combined, frequency, swi, mip, used, series.encoding, scale, tuple(hints),
        solver.device, solver.device_reason,
    )


def _overall_strength(series: Series, runtime: Runtime) -> np.ndarray:
    """The root sum of squares over coils, and the root mean square over echoes."""
    layout, strength = series.layout, np.empty(series.layout.grid, np.float32)

    def fill(k: int) -> None:
        squares = np.square(series.strength(np.s_[:, :, k]), dtype=float)
        layout.volume(strength)[k] = np.sqrt(squares.sum((0, 1)) / layout.echoes)

    runtime.map(fill, range(series.phase.shape[2]))
    return strength


def _tissue(series: Series, strength: np.ndarray, runtime: Runtime) -> np.ndarray:
    if series.mask is not None or series.magnitude is None:
        return np.broadcast_to(True, strength.shape)
    some = slice(len(strength) // 16, None, len(strength) // 8 + 1)
    first = 0 if series.echo_times is None else int(series.echo_times.argmin())
    return masks.tissue(strength, series.signal(0, first, some), some, runtime)


def _split(
    series: Series,
    at: tuple[int, ...],
    tissue: np.ndarray,
    scale: float,
    solver: CyclicSolver,
    runtime: Runtime,
    background: np.ndarray,
    local: np.ndarray,
) -> bool:
    """Fill in one volume's outputs, with NaN in `local` where there is no data. Returns whether slices alternate."""
    signal = np.empty(tissue.shape, np.complex64)

    def load(k: int) -> None:
        values = series.signal(at[0], at[1], slice(k, k + 1)) * tissue[k]
        local[k] = np.where(values != 0, np.angle(values), np.nan)
        # With no magnitude, noise shows in the phase alone.
        signal[k] = values * (masks.coherence(values) ** 2 + 1e-3) if series.magnitude is None else values

    runtime.map(load, range(len(signal)))
    if not signal.any():
        return False
    # A Fourier transform would join the opposite sides of a tight box.
    box = np.s_[:] if solver.options.method in FILTERS else ndimage.find_objects((signal != 0).view(np.int8))[0]
    signal, background, local = np.ascontiguousarray(signal[box]), background[box], local[box]
    shifted = _alternates(signal)
    if shifted:
        signal[1::2] *= -1
    found = background_of(signal, series.layout.spacing, scale, solver, runtime)
    found[1::2] += np.pi * shifted
    by_slices(runtime, lambda found, phase: np.where(np.isnan(phase), 0, wrapped(found)), background, found, local)
    by_slices(runtime, lambda phase, found: wrapped(phase - found), local, local, found)
    return shifted


def _alternates(signal: np.ndarray) -> bool:
    """Whether neighbouring slices are opposed, nearly everywhere."""
    coarse = unit(signal[:, ::3, ::3])
    products = coarse[1:] * coarse[:-1].conj()
    return bool(len(signal) > 2 and products.real.sum() < -0.3 * abs(products).sum())


def _combined(
    series: Series, local: np.ndarray, strength: np.ndarray, options: PhaseOptions, runtime: Runtime
) -> tuple[np.ndarray, np.ndarray]:
    """The voxels with any data, and one local phase. Replaces the NaN in `local` by 0."""
    layout, times = series.layout, series.echo_times
    used, combined = np.empty(layout.grid, bool), np.empty(layout.grid, np.float32)

    def fill(k: int) -> None:
        phases = local[:, :, k]
        missing = np.isnan(phases)
        phases[missing] = 0
        weights = series.strength(np.s_[:, :, k]) * ~missing / (strength[k].max() or 1)
        layout.volume(used)[k] = ~missing.all((0, 1))
        if layout.coils == layout.echoes == 1:
            layout.volume(combined)[k] = phases[0, 0]
        elif times is None or len(times) == 1:
            layout.volume(combined)[k] = combination.mean_phase(phases, weights)
        else:
            rate = combination.phase_rate(phases, weights, times, by_variance=options.combine == "variance")
            layout.volume(combined)[k] = rate * times.mean()

    runtime.map(fill, range(len(strength)))
    return used, combined
