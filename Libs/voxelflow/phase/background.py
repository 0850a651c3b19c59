"""The default method: smooth along the fringes, let max-flow find where that falls short, and polish there."""

import numpy as np

from voxelflow.phase.cyclic import CyclicSolver
from voxelflow.phase.smoothing import (
    MAD_TO_SIGMA,
    by_slices,
    neighbour_products,
    phasor,
    sample,
    smooth,
    smooth_along,
    unit,
)
from voxelflow.runtime import Runtime

# These are shares of the scale.
FIRST_WIDTH = 0.3
FREQUENCY_WIDTH = 0.55
SMOOTHNESS = 0.3
CELL = 0.35
DEPARTURE_WIDTH = 0.4
SHORTEST_REACH = 0.25

SHORTENING_PER_RADIAN = 6.0
VEIN_WIDTH = 1.2  # pixels
OUTLIER = 1.7  # standard deviations
LEAST_SPREAD = 0.02  # radians
POLISHES = 3
ITERATIONS = 32


def background_phase(
    signal: np.ndarray, spacing: tuple[float, ...], scale: float, solver: CyclicSolver, runtime: Runtime
) -> np.ndarray:
    """`signal` is complex64, its magnitude a weight from 0 to 1.

    Every estimate is kept as a phasor with that same weight, so nothing is ever unwrapped.
    """
    widths, weight = scale / np.array(spacing), abs(signal)
    # Fringes cannot be followed far where there is no data.
    reach = np.where(weight > 0, np.float32(1), np.float32(SHORTEST_REACH))
    estimate, work = signal.copy(), np.empty((2, *signal.shape), np.complex64)
    axes = [axis for axis in range(3) if signal.shape[axis] > 1]

    def refit(share: float) -> None:
        """Smooth `work[0]` along the fringes of the estimate, and make that the new estimate."""
        for axis in axes:
            turns = smooth(neighbour_products(estimate, axis, work[1]), share * FREQUENCY_WIDTH * widths, runtime, reach)
            smooth_along(work[0], axis, share * widths[axis], runtime, reach, turns)
        axes.reverse()  # around a pole the order matters, so none is favoured
        by_slices(runtime, lambda fit, weight: unit(fit) * weight, estimate, work[0], weight)

    def residual() -> np.ndarray:
        return by_slices(runtime, lambda signal, estimate: signal * estimate.conj(), work[1], signal, estimate)

    for done, share in enumerate((FIRST_WIDTH, 1), 1):
        work[0] = signal
        refit(share)
        runtime.report(0.12 * done)

    departure = _departure(residual(), spacing, scale, solver, runtime.stage(0.25, 0.55))
    if departure.any():
        by_slices(runtime, lambda estimate, angle: estimate * phasor(angle), estimate, estimate, departure)
        # The two parts carry the sum and the count of a local mean.
        by_slices(runtime, lambda angle, weight: weight * (abs(angle) + 1j), work[0], departure, weight)
        by_slices(runtime, _shortened, reach, reach, smooth(work[0], DEPARTURE_WIDTH * widths, runtime))
    del departure

    for done in range(POLISHES):
        runtime.report(0.55 + 0.45 * done / POLISHES)
        misfit = smooth(residual(), VEIN_WIDTH * min(spacing[1:]) / np.array(spacing), runtime)
        _without_veins(signal, misfit, work[0], runtime)
        refit(1)
    return by_slices(runtime, np.angle, reach, estimate)


def _departure(
    residual: np.ndarray, spacing: tuple[float, ...], scale: float, solver: CyclicSolver, runtime: Runtime
) -> np.ndarray:
    """The part of the residual's phase that is too broad for a vein, found on cells of a few voxels."""
    cell, shape = np.clip(np.rint(max(CELL * scale, 2 * min(spacing[1:])) / np.array(spacing)), 1, residual.shape).astype(int), residual.shape
    for axis in (2, 1, 0):
        residual = np.add.reduceat(residual, np.arange(0, shape[axis], cell[axis]), axis) / int(cell[axis])
    steps = tuple((cell * spacing).tolist())
    angles = solver.angles(
        residual, steps, SMOOTHNESS * scale, runtime, tol=0.1, max_iterations=ITERATIONS, near_zero=True
    )
    for axis in (2, 1, 0):
        angles = angles.take(np.arange(shape[axis]) // cell[axis], axis)
    return angles


def _shortened(reach: np.ndarray, departure: np.ndarray) -> np.ndarray:
    return np.clip(departure.imag / (departure.imag + SHORTENING_PER_RADIAN * departure.real), SHORTEST_REACH, reach)


def _without_veins(signal: np.ndarray, misfit: np.ndarray, out: np.ndarray, runtime: Runtime) -> None:
    """Weigh down the voxels whose misfit stands out from the noise, which is read from the misfit itself."""
    weights = abs(sample(signal))
    typical = np.median(abs(np.angle(sample(misfit)[weights >= weights.max() / 2])))
    limit = OUTLIER * max(MAD_TO_SIGMA * float(typical), LEAST_SPREAD)

    def weighed(signal: np.ndarray, misfit: np.ndarray) -> np.ndarray:
        excess = (1 - unit(misfit).real) * (2 / limit**2)  # about (angle / limit)^2
        return signal * (1 / (1 + excess * excess) + 1e-3)

    by_slices(runtime, weighed, out, signal, misfit)
