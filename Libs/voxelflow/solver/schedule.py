"""Which tiles to iterate, and when to stop. Both back ends run under this schedule."""

import math
from typing import Protocol

import numpy as np

from voxelflow.compute.runtime import Runtime
from voxelflow.options import SolverOptions
from voxelflow.solver.costs import CostRows
from voxelflow.solver.problem import Certificate
from voxelflow.solver.state import SolverState
from voxelflow.solver.tiles import TileGrid

RELAXATION = 1.8
SHORTEST_ROUND, LONGEST_ROUND = 8, 200
# A tile may keep this many times the overall relative gap, of its own boundary plus this many voxel faces.
TILE_SLACK, TILE_FLOOR = 4, 16
PATIENCE = 3
USUAL_COST = 0.5  # in voxel faces
# Long chains of ordered labels couple so strongly that the memberships' step falls far below this.
USUAL_RATE = 0.06
# A star that holds back a large region needs large multipliers, and longer steps to reach them.
MULTIPLIER_PER_BALANCE, LARGEST_BALANCE = 50, 20
PROJECTION_PACE = 1e-7


class Backend(Protocol):
    def iterate(self, tiles: np.ndarray, relaxations: np.ndarray, paces: tuple[float, float]) -> None:
        """`paces` multiply the steps of the memberships, and of the flows and multipliers."""

    def largest_multiplier(self) -> float: ...
    def measure(self, tiles: np.ndarray) -> np.ndarray: ...
    def finish(self) -> None: ...


class GapProgress:
    """Reports the way from the first gap to `tol`, on a logarithmic scale and never backwards."""

    def __init__(self, runtime: Runtime, tol: float) -> None:
        self.runtime, self.tol = runtime, max(tol, 1e-7)
        self.first = self.done = 0.0

    def report(self, gap: float) -> None:
        remaining = math.log(max(gap / self.tol, 1.01))
        self.first = self.first or remaining
        self.done = max(self.done, 1 - remaining / self.first)
        self.runtime.report(self.done)


def relative_gap(gap: float, boundary: float) -> float:
    """Both in units of one voxel's face, which is also the floor for when there is no boundary."""
    return max(gap, 0.0) / max(boundary, 1.0)


def _balance_for(state: SolverState) -> float:
    """Under smoothness far stronger than the costs, flows stay small and it is the memberships that need long steps."""
    sample = state.cost[1 :: len(state.cost) // 64 + 1]
    dearer = sample[sample > 0]
    balance = float(np.clip(np.minimum(dearer, 1).mean() / USUAL_COST, 1e-4, 1)) if dearer.size else 1.0
    return balance * math.sqrt(min(state.membership_rate[0] / USUAL_RATE, 1))


def converge(
    backend: Backend,
    state: SolverState,
    grid: TileGrid,
    rows: CostRows,
    options: SolverOptions,
    runtime: Runtime,
    *,
    warm: bool,
) -> Certificate:
    """Iterate in rounds on the tiles that hold the gap, and their neighbours.

    Iterating on a changing subset carries no guarantee, so when rounds stop helping, the subset may only grow.
    Once it has stopped growing the iteration is the plain method, which converges.
    """
    has_work = (np.diff(state.pair_start) > 1) | (np.diff(state.flow_start) > 0) | (np.diff(state.edge_start) > 0)
    neighbours = np.hstack([state.next_tile, grid.neighbours(-1)])

    def with_neighbours(chosen: np.ndarray) -> np.ndarray:
        grown = np.append(chosen, False)
        grown[neighbours[chosen]] = True
        return np.asarray(grown[:-1] & has_work)

    def numbers(chosen: np.ndarray) -> np.ndarray:
        return np.flatnonzero(chosen).astype(np.int32)

    sums, progress = np.zeros((grid.count, 3)), GapProgress(runtime, options.tol)
    active, stale = np.zeros_like(has_work), has_work
    iterations, best, idle_rounds = 0, math.inf, 0
    balance = 1.0 if len(state.edges) else _balance_for(state)
    if warm and has_work.any():
        backend.iterate(numbers(has_work), np.ones(1, np.float32), (PROJECTION_PACE, PROJECTION_PACE))
    while True:
        if stale.any():
            sums[stale] = backend.measure(numbers(stale))
        data, boundary, gap = sums.sum(0)
        relative = relative_gap(gap, boundary)
        excess = np.maximum(sums[:, 2] - TILE_SLACK * options.tol * (sums[:, 1] + TILE_FLOOR), 0)
        converged = relative <= options.tol and not excess.any()
        progress.report(relative)
        if converged or iterations >= options.max_iterations:
            break
        unfinished = excess > 0
        if relative > options.tol:
            # The tiles left out hold at most half of the allowed gap between them.
            share = options.tol * (sums[:, 1] + max(boundary, 1) / np.count_nonzero(has_work)) / 4
            unfinished |= sums[:, 2] > share
        remaining = excess.sum() + max(gap - options.tol * max(boundary, 1), 0)
        if idle_rounds < PATIENCE:
            best, idle_rounds = (remaining, 0) if remaining < 0.98 * best else (best, idle_rounds + 1)
        active = with_neighbours(unfinished) | (active & (idle_rounds >= PATIENCE))
        count = min(max(SHORTEST_ROUND, iterations // 4), LONGEST_ROUND, options.max_iterations - iterations)
        if len(state.edges):
            balance = min(max(balance, backend.largest_multiplier() / MULTIPLIER_PER_BALANCE), LARGEST_BALANCE)
        # Over-relaxed iterates are not feasible, so each round ends on a plain step.
        backend.iterate(numbers(active), np.array([RELAXATION] * (count - 1) + [1], np.float32), (1 / balance, balance))
        iterations += count
        stale = has_work if len(state.edges) else with_neighbours(active)
    backend.finish()
    energy = rows.offset + rows.unit * float(data + boundary)
    return Certificate(energy, energy - rows.unit * max(float(gap), 0), float(relative), bool(converged), iterations)
