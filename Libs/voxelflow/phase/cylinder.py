"""Baxter's functional (2.23), whose gradient also runs along the bins. The solver's reference methods minimise it."""

import itertools
from types import ModuleType
from typing import cast

import numpy as np

from voxelflow.compute import devices
from voxelflow.compute.runtime import Runtime
from voxelflow.phase.cyclic import CyclicSolver, data_costs, direction_matrices, mean_angle
from voxelflow.solver import reference
from voxelflow.solver.reference import Array

ITERATIONS = 150
STEP = 1 / 12  # the inverse norm of a gradient along three axes


class Cylinder:
    """A network for one slice, with a flow per bin that runs along j, i and the bins. All three steps count as 1."""

    def __init__(self, xp: ModuleType, costs: np.ndarray, inside: np.ndarray, matrices: np.ndarray | None) -> None:
        """`costs` are (bins, j, i), over the smoothness; `matrices` (j, i, 2, 2) are symmetric."""
        links = np.zeros((3, 1, *inside.shape), np.float32)
        links[0], links[1, 0, :-1], links[2, 0, :, :-1] = (
            inside,
            inside[:-1] & inside[1:],
            inside[:, :-1] & inside[:, 1:],
        )
        self.xp, self.costs, self.links = xp, xp.asarray(costs * inside), xp.asarray(links)
        self.matrices = None if matrices is None else xp.asarray(matrices.transpose(2, 3, 0, 1)[:, :, None].copy())
        self.flow = xp.zeros((3, *costs.shape), np.float32)

    def _turned(self, vectors: Array) -> Array:
        if self.matrices is None:
            return vectors
        return self.xp.concatenate([vectors[:1], (self.matrices * vectors[1:]).sum(1)])

    def gradient(self, u: Array) -> Array:
        return self._turned(self.links * self.xp.stack([self.xp.roll(u, -1, axis) - u for axis in range(3)]))

    def divergence(self) -> Array:
        return sum(flux - self.xp.roll(flux, 1, axis) for axis, flux in enumerate(self.links * self._turned(self.flow)))

    def ascend(self, u: Array, pace: float) -> None:
        flow = self.flow + pace * STEP * self.gradient(u)
        self.flow = flow / self.xp.maximum(self.xp.sqrt((flow**2).sum(0)), 1)

    def feasible(self, u: Array) -> Array:
        u = self.xp.maximum(u, 0) + 1e-20
        return u / u.sum(0)


def cylinder_phase(
    signal: np.ndarray, spacing: tuple[float, ...], smoothness: float, solver: CyclicSolver, runtime: Runtime
) -> np.ndarray:
    """Algorithm 2.6 or 2.7 on a volume of one slice."""
    options, xp = solver.options, devices.array_module(solver.device)
    runtime.require_memory(100 * options.bins * signal.size)
    costs = data_costs(signal, options)[:, 0] * (min(spacing[1:]) / smoothness)
    matrices = direction_matrices(signal, spacing, runtime)[0, :, :, 1:, 1:] if options.directional else None
    network = Cylinder(xp, costs - costs.min(0), signal[0] != 0, matrices)
    for iterate in itertools.islice(reference.METHODS[options.method](cast("reference.Network", network)), ITERATIONS):
        runtime.check_cancelled()
        u = iterate
    u, solver.converged = network.feasible(u), False  # these methods have no stopping rule
    return mean_angle(u if xp is np else u.get())[None]
