"""Cyclic max-flow: the phase takes one of a few values on a circle, and a jump pays its length on that circle."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import ndimage, special

from voxelflow.compute.runtime import Runtime
from voxelflow.imaging.boxes import Box
from voxelflow.phase.options import PhaseOptions
from voxelflow.phase.phasors import MAD_TO_SIGMA, angle_of, neighbour_products, sample, wrapped
from voxelflow.phase.smoothing import smooth
from voxelflow.solver.api import solve
from voxelflow.solver.model import LabelModel, Smoothness

BLOCK_BYTES = 400e6
HALO = 6
ALONG_GRADIENT = 0.3  # the share of the smoothness that remains in that direction
LEAST_NOISE = 0.01


def bin_angles(bins: int) -> np.ndarray:
    return wrapped(np.arange(bins, dtype=np.float32) * (2 * np.pi / bins))


def mean_angle(memberships: np.ndarray) -> np.ndarray:
    """Unlike rounding to a bin, this treats neighbours alike where several solutions are tied."""
    angles = bin_angles(len(memberships))
    return np.arctan2(*(np.einsum("b,b...", part(angles), memberships) for part in (np.sin, np.cos)))


def noise_level(signal: np.ndarray) -> float:
    """The standard deviation of the real part's noise, from the phase's second differences along the rows."""
    before, here, after = (sample(np.roll(signal, shift)) for shift in (-1, 0, 1))
    bend = before * after * here.conj() ** 2
    spread = (abs(np.angle(bend)) * abs(here))[bend != 0]
    return max(MAD_TO_SIGMA * float(np.median(spread)) / math.sqrt(6) if spread.size else 0, LEAST_NOISE)


def gaussian_cost(snr: np.ndarray | float, error: np.ndarray | float) -> np.ndarray:
    """Baxter's (2.24), arranged so that nothing overflows."""
    q = snr * np.cos(error) / math.sqrt(2)
    opposed = np.maximum(1 - math.sqrt(np.pi) * abs(q) * special.erfcx(abs(q)), 1e-6)
    aligned = np.maximum(q, 0)
    return snr**2 / 2 - aligned**2 - np.log(opposed * np.exp(-(aligned**2)) + 2 * math.sqrt(np.pi) * aligned)


def data_costs(signal: np.ndarray, options: PhaseOptions) -> np.ndarray:
    """(bins, k, j, i). With either term, a voxel of magnitude 1 pays 1 for an error of one radian."""
    costs, phase = np.empty((options.bins, *signal.shape), np.float32), angle_of(signal)
    for cost, angle in zip(costs, bin_angles(options.bins), strict=True):
        cost[:] = abs(wrapped(phase - angle))
    if options.data_term == "gaussian":
        snr = 1 / noise_level(signal)
        for cost in costs:
            cost[:] = gaussian_cost(snr * abs(signal), cost) / (gaussian_cost(snr, 1.0) - gaussian_cost(snr, 0.0))
    return costs


def direction_matrices(signal: np.ndarray, spacing: tuple[float, ...], runtime: Runtime) -> np.ndarray:
    """(k, j, i, 3, 3): they shorten the part of a gradient that runs along the smoothed phase's (Baxter 2.6.2)."""
    gradient = np.zeros((*signal.shape, 3), np.float32)
    pixel = min(spacing[1:])
    for axis in (axis for axis in range(3) if signal.shape[axis] > 1):
        products = smooth(neighbour_products(signal, axis, runtime), [3 * pixel / step for step in spacing], runtime)
        gradient[..., axis] = np.angle(products) * (pixel / spacing[axis])
    gradient /= np.sqrt((gradient**2).sum(-1, keepdims=True) + 0.02**2)  # a nearly flat phase has no direction
    return np.eye(3, dtype=np.float32) - (1 - ALONG_GRADIENT) * gradient[..., None] * gradient[..., None, :]


@dataclass
class CyclicSolver:
    """Runs the shared solver block by block, and remembers where it ran and whether every block converged."""

    options: PhaseOptions
    device: str
    device_reason: str
    converged: bool = True

    def angles(
        self,
        signal: np.ndarray,
        spacing: tuple[float, ...],
        smoothness: np.ndarray | float,
        runtime: Runtime,
        *,
        tol: float,
        max_iterations: int,
        free: np.ndarray | None = None,
    ) -> np.ndarray:
        """Minimise the data term plus `smoothness` (mm) times the total variation. A zero in `signal` is no data.

        With `free`, all start from zero, only those voxels leave it, and none goes beyond the data beside it.
        """
        options, angles = self.options, bin_angles(self.options.bins)[:, None, None, None]
        result = np.zeros(signal.shape, np.float32)
        # A half circle has the outline of its complement, so an even number of bins needs half as many flows.
        flows = options.bins / (2 - options.bins % 2)
        pieces = list(blocks(signal.shape, BLOCK_BYTES / (24 * options.bins + (12 + 96 * options.directional) * flows)))
        for done, (padded, core) in enumerate(pieces):
            runtime.report(done / len(pieces))
            block, start = signal[padded], None
            if not block.any():
                continue
            costs = data_costs(block, options)
            if free is not None:
                for sign in (1, -1):
                    farthest = ndimage.maximum_filter(sign * angle_of(block), 3).clip(0) * free[padded]
                    costs[sign * angles > farthest + np.pi / len(angles)] = np.inf
                start = solve(np.broadcast_to(abs(angles), costs.shape), {}, device="cpu", threads=runtime.threads)
            matrix = direction_matrices(block, spacing, runtime) if options.directional else None
            weight = np.broadcast_to(smoothness, signal.shape)[padded] * (np.pi / len(angles))
            solution = solve(
                costs,
                {},
                model=LabelModel.cyclic(len(angles), Smoothness(weight, matrix=matrix)),
                spacing=spacing,
                mask=block != 0,
                warm_start=start,
                cancel=runtime.cancel,
                tol=tol,
                max_iterations=max_iterations,
                device=options.device,
                threads=runtime.threads,
                memory_limit=options.memory_limit,
            )
            self.converged &= solution.converged
            if solution.device != self.device:
                self.device, self.device_reason = solution.device, solution.device_reason
            result[padded][core] = mean_angle(solution.memberships)[core]
            del solution  # before the next block's is built
        return result


def blocks(shape: tuple[int, ...], most_voxels: float) -> Iterator[tuple[Box, Box]]:
    """Overlapping boxes that cover `shape`, each with the part of itself that counts."""
    counts = np.ones(len(shape), int)
    while np.minimum(np.ceil(shape / counts) + 2 * HALO, shape).prod() > most_voxels:
        counts[np.argmax(shape / counts)] += 1
    cuts = (itertools.pairwise(np.linspace(0, size, n + 1, dtype=int)) for size, n in zip(shape, counts, strict=True))
    for box in itertools.product(*cuts):
        padded = tuple(slice(max(start - HALO, 0), stop + HALO) for start, stop in box)
        yield padded, tuple(slice(min(start, HALO), min(start, HALO) + stop - start) for start, stop in box)
