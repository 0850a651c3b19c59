"""Splitting one volume into background and local phase, by any of the methods."""

import dataclasses

import numpy as np

from voxelflow.compute.runtime import Runtime
from voxelflow.imaging.boxes import bounding_box
from voxelflow.phase.background import background_phase
from voxelflow.phase.comparison import FILTERS
from voxelflow.phase.cyclic import CyclicSolver
from voxelflow.phase.cylinder import cylinder_phase
from voxelflow.phase.masks import coherence
from voxelflow.phase.phasors import by_slices, phasor, unit, wrapped
from voxelflow.phase.series import PhaseSeries

# Shares of the scale, for the methods other than the default.
BLUR = 0.5
SMOOTHNESS = 0.2

OPPOSED = COHERENT = 0.4
SUDDEN = 0.4  # radians


def split_volume(
    series: PhaseSeries,
    at: tuple[int, ...],
    tissue: np.ndarray,
    scale: float,
    solver: CyclicSolver,
    runtime: Runtime,
    background: np.ndarray,
    local: np.ndarray,
) -> bool:
    """Fill in the two outputs, with NaN in `local` where there is no data. Returns whether the slices alternate."""
    signal, fills = np.empty(tissue.shape, np.complex64), series.fills(at)

    def load(k: int) -> None:
        radians, weights = series.polar((at[0], at[1], slice(k, k + 1)), fills)
        values = phasor(radians) * (weights * tissue[k])
        local[k] = np.where(values != 0, radians, np.nan)
        # With no magnitude, noise shows in the phase alone.
        signal[k] = values * (coherence(values) ** 2 + 1e-3) if series.magnitude is None else values

    runtime.map(load, range(len(signal)))
    if np.isnan(local).all():
        return False
    # A Fourier transform would join the opposite sides of a tight box.
    box = np.s_[:] if solver.options.method in FILTERS else bounding_box(~np.isnan(local))
    signal, background, local = np.ascontiguousarray(signal[box]), background[box], local[box]
    shifts, alternates = _slice_shifts(signal)
    if shifts.any():
        signal *= phasor(-shifts)
    found = _volume_background(signal, series.layout.spacing, scale, solver, runtime)
    found += shifts
    by_slices(runtime, lambda found, phase: np.where(np.isnan(phase), 0, wrapped(found)), background, found, local)
    by_slices(runtime, lambda phase, found: wrapped(phase - found), local, local, found)
    return alternates


def _slice_shifts(signal: np.ndarray) -> tuple[np.ndarray, bool]:
    """An angle for each slice that brings it in line with its neighbours, and whether every other one is opposed."""
    coarse, shifts = signal[:, ::3, ::3], np.zeros((len(signal), 1, 1), np.float32)
    if len(signal) < 3:
        return shifts, False
    weights = np.minimum(abs(coarse[1:]), abs(coarse[:-1]))
    advances = unit(coarse[1:]) * unit(coarse[:-1]).conj() * (weights / np.maximum(weights.max(), 1e-30))
    # A field's advance differs across a slice, but hardly from one slice to the next.
    changes = advances[1:] * advances[:-1].conj()
    total = changes.sum((1, 2))
    bends = np.angle(total) * (abs(total) > COHERENT * abs(changes).sum((1, 2)))
    # Where the field itself bends, it does so gently and evenly.
    steps = np.append(0, bends.cumsum()) * (abs(np.append(wrapped(np.diff(bends)), bends / 2)).max() > SUDDEN)
    overall = advances.sum((1, 2)) @ phasor(-steps)
    alternates = bool(advances.real.sum() < -OPPOSED * abs(advances).sum())
    shifts[1:, 0, 0] = wrapped((steps + (np.angle(overall) if steps.any() else np.pi * alternates)).cumsum())
    return shifts, alternates


def _volume_background(
    signal: np.ndarray, spacing: tuple[float, ...], scale: float, solver: CyclicSolver, runtime: Runtime
) -> np.ndarray:
    """`signal` is complex64 with slices along its first axis, and zero where there is no data. It is overwritten."""
    options = solver.options
    if len(signal) == 1 or (options.method in ("max-flow", "cyclic") and not options.per_slice):
        return _background(signal, spacing, scale, solver, runtime)
    alone = dataclasses.replace(runtime, threads=1, progress=None, cancel=None)
    background = np.empty(signal.shape, np.float32)

    def fill(k: int) -> None:
        background[k] = _background(signal[k : k + 1], spacing, scale, solver, alone)[0]

    for first in range(0, len(signal), 2 * runtime.threads):
        runtime.report(first / len(signal))
        runtime.map(fill, range(len(signal))[first : first + 2 * runtime.threads])
    return background


def _background(
    signal: np.ndarray, spacing: tuple[float, ...], scale: float, solver: CyclicSolver, runtime: Runtime
) -> np.ndarray:
    method = solver.options.method
    if not signal.any():
        return np.zeros(signal.shape, np.float32)
    # Bright voxels must not drag their neighbours, so weights stop growing at the usual magnitude.
    some = signal[:: len(signal) // 16 + 1]
    strengths = abs(some if some.any() else signal).astype(float)
    usual = float((strengths**2).sum() / strengths.sum())
    if method in FILTERS:
        return FILTERS[method](signal[0] / usual, BLUR * scale / np.array(spacing[1:]))[None]
    by_slices(runtime, lambda values: values * (1 / np.maximum(abs(values), 0.7 * usual)), signal, signal)
    if method == "max-flow":
        return background_phase(signal, spacing, scale, solver, runtime)
    # The bins turn with the data, so that a constant added to the phase changes nothing.
    origin = float(np.angle(signal.sum(dtype=complex)))
    signal *= complex(np.exp(-1j * origin))
    if method == "cyclic":
        return origin + solver.angles(signal, spacing, SMOOTHNESS * scale, runtime, tol=0.02, max_iterations=300)
    return origin + cylinder_phase(signal, spacing, SMOOTHNESS * scale, solver, runtime)
