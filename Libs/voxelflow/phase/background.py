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

# Shares of the scale.
FIRST_WIDTH = 0.3
FREQUENCY_WIDTH = 0.6
THROUGH_SLICES = 0.65
BORDER_WIDTH = 0.7
DEPARTURE_WIDTH = 0.4
SHORTEST_REACH = 0.25
SMOOTHNESS = 0.3
CELL = 0.35

VEIN_WIDTH = 1.7  # pixels
OUTLIER = 1.7  # standard deviations
LEAST_SPREAD = 0.02  # radians
SHORTENING_PER_RADIAN = 10.0
MAGNIFICATION = 3.0
TOL, ITERATIONS = 0.1, 32


def background_phase(
    signal: np.ndarray, spacing: tuple[float, ...], scale: float, solver: CyclicSolver, runtime: Runtime
) -> np.ndarray:
    """`signal` is complex64, and its magnitude a weight from 0 to 1."""
    fit = _Fit(signal, spacing, scale, runtime)
    fit.refit(FIRST_WIDTH)
    for done, step in enumerate((fit.refit, fit.polish, fit.polish), 2):
        step()
        runtime.report(0.15 * done)
    fit.follow(_departure(fit.residual(), fit.reach, spacing, scale, solver, runtime.stage(0.6, 0.8)))
    fit.polish()
    return by_slices(runtime, np.angle, fit.reach, fit.estimate)


class _Fit:
    """An estimate of the background, kept as a phasor with the signal's weight so that nothing is ever unwrapped.

    `reach` is the share of the scale that each voxel is smoothed over.
    """

    def __init__(self, signal: np.ndarray, spacing: tuple[float, ...], scale: float, runtime: Runtime) -> None:
        self.signal, self.runtime, self.spacing = signal, runtime, np.array(spacing)
        self.widths = scale / self.spacing * [THROUGH_SLICES, 1, 1]
        self.axes = [axis for axis in range(3) if signal.shape[axis] > 1]
        self.estimate, self.spare = signal.copy(), np.empty_like(signal)
        self.weight = abs(signal)
        # At the border the frequency is known from one side only, and across a gap not at all.
        self.spare[:] = self.weight > 0
        inside = smooth(self.spare, self.widths * [0, BORDER_WIDTH, BORDER_WIDTH], runtime).real
        self.reach = np.maximum(inside * (self.weight > 0), SHORTEST_REACH)
        self.fitted = signal.copy()

    def refit(self, share: float = 1) -> None:
        """Smooth the fitted data along the fringes of the estimate, and make that the new estimate."""
        widths, runtime = share * self.widths, self.runtime
        for axis in self.axes:
            turns = neighbour_products(self.estimate, axis, self.spare)
            smooth(turns, FREQUENCY_WIDTH * widths, runtime, self.reach)
            smooth_along(self.fitted, axis, widths[axis], runtime, self.reach, turns)
        self.axes.reverse()  # around a pole the order matters, so none is favoured
        by_slices(runtime, lambda fitted, weight: unit(fitted) * weight, self.estimate, self.fitted, self.weight)
        self.fitted[:] = self.signal

    def residual(self) -> np.ndarray:
        return by_slices(self.runtime, lambda data, fit: data * fit.conj(), self.spare, self.signal, self.estimate)

    def polish(self) -> None:
        """Refit without the voxels whose misfit stands out from the noise, which is read from the misfit itself."""
        misfit = smooth(self.residual(), VEIN_WIDTH * min(self.spacing[1:]) / self.spacing, self.runtime)
        weights = sample(self.weight)
        usual = np.median(abs(np.angle(sample(misfit)[weights >= weights.max() / 2])))
        limit = OUTLIER * max(MAD_TO_SIGMA * float(usual), LEAST_SPREAD)

        def weighed(signal: np.ndarray, misfit: np.ndarray, reach: np.ndarray) -> np.ndarray:
            excess = (1 - unit(misfit).real) * (2 / limit**2) * reach**2  # about (angle * reach / limit)^2
            return signal * (1 / (1 + excess**2) + 1e-3)

        by_slices(self.runtime, weighed, self.fitted, self.signal, misfit, self.reach)
        self.refit()

    def follow(self, departure: np.ndarray) -> None:
        """Add the angles to the estimate, and shorten the reach around them."""

        def shortened(reach: np.ndarray, sums: np.ndarray) -> np.ndarray:
            return np.clip(sums.imag / (sums.imag + SHORTENING_PER_RADIAN * sums.real), SHORTEST_REACH, reach)

        runtime = self.runtime
        by_slices(runtime, lambda estimate, angle: estimate * phasor(angle), self.estimate, self.estimate, departure)
        # The two parts carry the sum and the count of a local mean.
        by_slices(runtime, lambda angle, weight: weight * (abs(angle) + 1j), self.spare, departure, self.weight)
        by_slices(
            runtime, shortened, self.reach, self.reach, smooth(self.spare, DEPARTURE_WIDTH * self.widths, runtime)
        )


def _departure(
    residual: np.ndarray,
    reach: np.ndarray,
    spacing: tuple[float, ...],
    scale: float,
    solver: CyclicSolver,
    runtime: Runtime,
) -> np.ndarray:
    """The part of the residual's phase that is too broad for a vein, found on cells of a few voxels."""
    side, shape = max(CELL * scale, 2 * min(spacing[1:])), residual.shape
    cell = np.clip(np.rint(side / np.array(spacing)), 1, shape).astype(int)
    for axis in (2, 1, 0):
        residual = np.add.reduceat(residual, np.arange(0, shape[axis], cell[axis]), axis) / int(cell[axis])
    angles = solver.angles(
        abs(residual) * phasor(_magnified(np.angle(residual), MAGNIFICATION)),
        tuple((cell * spacing).tolist()),
        SMOOTHNESS * scale * reach[:: cell[0], :: cell[1], :: cell[2]].clip(0.5),
        runtime,
        tol=TOL,
        max_iterations=ITERATIONS,
        near_zero=True,
    )
    # Less than half a bin is what the veins leave behind in an unfinished solution. The weight rises without a jump.
    angles *= np.clip(abs(angles) * solver.options.bins / np.pi - 1, 0, 1)
    angles = _magnified(angles, 1 / MAGNIFICATION)
    for axis in (2, 1, 0):
        angles = angles.take(np.arange(shape[axis]) // cell[axis], axis)
    return angles


def _magnified(angle: np.ndarray, factor: float) -> np.ndarray:
    """Stretches the circle around zero and keeps its order, so that a few bins resolve small angles."""
    return 2 * np.arctan(factor * np.tan(angle / 2))
