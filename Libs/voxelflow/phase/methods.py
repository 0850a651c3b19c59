"""The background phase of one volume, by any of the methods."""

import dataclasses

import numpy as np

from voxelflow.phase.background import SMOOTHNESS, background_phase
from voxelflow.phase.comparison import FILTERS
from voxelflow.phase.cyclic import CyclicSolver
from voxelflow.phase.cylinder import cylinder_phase
from voxelflow.phase.smoothing import by_slices
from voxelflow.runtime import Runtime

# Shares of the scale that remove about as much as the default method does.
BLUR = 0.5
CYLINDER_SMOOTHNESS = 0.05


def background_of(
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
    return origin + cylinder_phase(signal, spacing, CYLINDER_SMOOTHNESS * scale, solver, runtime)
