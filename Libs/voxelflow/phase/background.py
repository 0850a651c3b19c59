"""The default method: smooth along the fringes, let max-flow find where that falls short, and polish there."""

import numpy as np
from scipy import ndimage

from voxelflow.compute.compiled import kernel
from voxelflow.compute.runtime import Runtime
from voxelflow.phase.cyclic import CyclicSolver
from voxelflow.phase.phasors import (
    MAD_TO_SIGMA,
    Row,
    angle_of,
    by_slices,
    cell_products,
    expanded,
    in_place,
    inverse_length,
    neighbour_products,
    phasor,
    sample,
)
from voxelflow.phase.smoothing import smooth, smooth_along
from voxelflow.solver.arithmetic import ONE

# Shares of the scale.
FIRST_WIDTH = 0.4
FREQUENCY_WIDTH = 0.57
THROUGH_SLICES = 0.65
BORDER_WIDTH = 0.7
DEPARTURE_WIDTH = 0.4
SHORTEST_REACH = 0.25
SMOOTHNESS = 0.3
CELL = 0.35

VEIN_WIDTH = 1.7  # pixels
HALVED_FROM = 5  # voxels to the scale
LEAST_WEIGHT = np.float32(1e-3)
OUTLIER = 1.7  # standard deviations
LEAST_SPREAD = 0.02  # radians
SHORTENING_PER_RADIAN = 10.0
MAGNIFICATION = 3.0
PATCH, SURROUNDINGS = (1, 3, 3), (3, 7, 7)  # cells
UNANIMOUS = 0.9
TOL, ITERATIONS = 0.1, 32


def background_phase(
    signal: np.ndarray, spacing: tuple[float, ...], scale: float, solver: CyclicSolver, runtime: Runtime
) -> np.ndarray:
    """`signal` is complex64, and its magnitude a weight from 0 to 1."""
    fit = _Fit(signal, spacing, scale, runtime)
    fit.refit(FIRST_WIDTH)
    for done, robust in enumerate((False, True, True), 2):
        fit.refit(robust=robust)
        runtime.report(0.15 * done)
    side = max(CELL * scale, 2 * min(spacing[1:]))
    cell = np.clip(np.rint(side / np.array(spacing)), 1, signal.shape).astype(int).tolist()
    residual = cell_products(signal, fit.estimate, cell, runtime)
    smoothness = SMOOTHNESS * scale * fit.reach_on(cell).clip(0.5)
    departure = _departure(residual, tuple(cell * fit.spacing), smoothness, solver, runtime.stage(0.6, 0.8))
    if departure.any():
        fit.follow(departure, abs(residual), cell)
    fit.refit(robust=True)
    return by_slices(runtime, angle_of, fit.reach, fit.estimate)


class _Fit:
    """An estimate of the background, kept as a phasor with the signal's weight so that nothing is ever unwrapped.

    `reach` is the share of the scale that each voxel is smoothed over.
    """

    def __init__(self, signal: np.ndarray, spacing: tuple[float, ...], scale: float, runtime: Runtime) -> None:
        self.signal, self.runtime, self.spacing = signal, runtime, np.array(spacing)
        self.widths = scale / self.spacing * [THROUGH_SLICES, 1, 1]
        self.axes = [axis for axis in range(3) if signal.shape[axis] > 1]
        # The frequency is smooth, so it needs only every other voxel.
        self.cell = np.where(self.widths >= HALVED_FROM, 2, 1).tolist()
        self.weight, self.estimate = abs(signal), (signal != 0).astype(np.complex64)
        # At the border the frequency is known from one side only, and across a gap not at all.
        inside = smooth(self.estimate, self.widths * [0, BORDER_WIDTH, BORDER_WIDTH], runtime).real
        self.reach = np.maximum(inside * (self.weight > 0), SHORTEST_REACH)
        self.estimate[:] = signal
        self.strong = np.flatnonzero(sample(self.weight) >= sample(self.weight).max() / 2)

    def reach_on(self, cell: list[int]) -> np.ndarray:
        return np.ascontiguousarray(self.reach[:: cell[0], :: cell[1], :: cell[2]])

    def refit(self, share: float = 1, *, robust: bool = False) -> None:
        """Smooth the data along the fringes of the estimate, and make that the new estimate."""
        widths, runtime, reach = share * self.widths, self.runtime, self.reach_on(self.cell)
        turns = [neighbour_products(self.estimate, axis, runtime, self.cell) for axis in self.axes]
        if robust:
            self._discount_misfits()
        else:
            self.estimate[:] = self.signal
        for axis, turn in zip(self.axes, turns, strict=True):
            smooth(turn, FREQUENCY_WIDTH * widths / self.cell, runtime, reach)
            smooth_along(self.estimate, axis, widths[axis], runtime, self.reach, turn)
        self.axes.reverse()  # around a pole the order matters, so none is favoured
        in_place(runtime, _set_length, (self.estimate, self.weight))

    def _discount_misfits(self) -> None:
        """Replace the estimate by the data, without the voxels whose misfit stands out from the usual one."""
        misfit = self.estimate
        in_place(self.runtime, _residual, (misfit, self.signal))
        smooth(misfit, VEIN_WIDTH * min(self.spacing[1:]) / self.spacing, self.runtime)
        usual = np.sort(abs(angle_of(sample(misfit)[self.strong])))[len(self.strong) // 2]  # quicker than np.median
        limit = OUTLIER * max(MAD_TO_SIGMA * float(usual), LEAST_SPREAD)
        in_place(self.runtime, _discount, (misfit, self.signal, self.reach), 2 / limit**2)

    def follow(self, departure: np.ndarray, weights: np.ndarray, cell: list[int]) -> None:
        """Add the cells' angles to the estimate, and shorten the reach around them."""
        self.estimate *= expanded(phasor(departure), cell, self.signal.shape)
        # The two parts carry the sum and the count of a local mean.
        sums = smooth(weights * (abs(departure) + 1j), DEPARTURE_WIDTH * self.widths / cell, self.runtime)
        reach = np.maximum(sums.imag / (sums.imag + SHORTENING_PER_RADIAN * sums.real), SHORTEST_REACH)
        np.minimum(self.reach, expanded(reach, cell, self.signal.shape), out=self.reach)


@kernel
def _set_length(values: Row, lengths: Row) -> None:
    for v in range(len(values)):
        values[v] *= lengths[v] * inverse_length(values[v])


@kernel
def _residual(estimate: Row, signal: Row) -> None:
    for v in range(len(estimate)):
        estimate[v] = signal[v] * estimate[v].conjugate()


@kernel
def _discount(misfit: Row, signal: Row, reach: Row, strictness: np.float32) -> None:
    for v in range(len(misfit)):
        # About (angle * reach / limit)^2.
        excess = (ONE - misfit[v].real * inverse_length(misfit[v])) * strictness * reach[v] * reach[v]
        misfit[v] = signal[v] * (ONE / (ONE + excess * excess) + LEAST_WEIGHT)


def _departure(
    residual: np.ndarray, spacing: tuple[float, ...], smoothness: np.ndarray, solver: CyclicSolver, runtime: Runtime
) -> np.ndarray:
    """The part of the residual's phase that is too broad for a vein."""
    weights, phase = abs(residual), _magnified(angle_of(residual), MAGNIFICATION)
    half_bin, departure = np.pi / solver.options.bins, np.zeros(residual.shape, np.float32)
    # A patch leaves zero only if the lead of its cells that lean one way pays for its outline. Only there is it solved.
    votes = [(weights > 0) * np.sign(sign * phase - 2 * half_bin) for sign in (1, -1)]
    price = np.minimum(smoothness / min(spacing[1:]), UNANIMOUS)
    leaning = ndimage.uniform_filter(votes, (1, *PATCH)).max(0) > price
    free = ndimage.maximum_filter(leaning & (weights > 0), SURROUNDINGS)
    if not free.any():
        return departure
    # Leaving out the layers between patches changes nothing, if one stays on either side to hold them.
    needed = np.ix_(*(ndimage.maximum_filter1d(free.any(others), 3) for others in ((1, 2), (0, 2), (0, 1))))
    angles = solver.angles(
        weights[needed] * phasor(phase[needed]),
        spacing,
        smoothness[needed],
        runtime,
        tol=TOL,
        max_iterations=ITERATIONS,
        free=free[needed],
    )
    # Less than half a bin is what the veins leave behind in an unfinished solution. The weight rises without a jump.
    departure[needed] = _magnified(angles * np.clip(abs(angles) / half_bin - 1, 0, 1), 1 / MAGNIFICATION)
    return departure


def _magnified(angle: np.ndarray, factor: float) -> np.ndarray:
    """Stretches the circle around zero and keeps its order, so that a few bins resolve small angles."""
    return 2 * np.arctan(factor * np.tan(angle / 2))
