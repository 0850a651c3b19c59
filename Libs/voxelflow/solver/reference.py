"""Baxter's two algorithms, written plainly on whole NumPy or CuPy arrays.

They are the readable reference and the baseline for speed. The flows through the thesis's inner nodes are
eliminated: each group's divergence goes straight to its members, which covers every ordering in one loop.
"""

from collections.abc import Iterator
from types import ModuleType
from typing import Any, TypeAlias

import numpy as np

from voxelflow.compute.runtime import Runtime
from voxelflow.options import SolverOptions
from voxelflow.solver.arithmetic import FORBIDDEN, LEAST_STAR_PRICE, MULTIPLIER_BOUND
from voxelflow.solver.costs import CostRows
from voxelflow.solver.problem import Certificate, Problem
from voxelflow.solver.schedule import GapProgress, relative_gap
from voxelflow.solver.stars import StarEdges
from voxelflow.solver.state import edge_rates, step_sizes
from voxelflow.solver.terms import Term

Array: TypeAlias = Any
ITERATIONS_PER_CHECK = 10
PENALTY = 0.25  # the thesis's c


class Boundary:
    """One boundary term and its spatial flow."""

    def __init__(self, xp: ModuleType, term: Term, inside: np.ndarray, unit: float, rate: float) -> None:
        self.xp, self.members, self.l1, self.rate = xp, term.members, term.l1, float(rate)
        largest = max(term.axis_scale)
        self.scale = xp.zeros((3, *inside.shape), np.float32)
        for axis in range(3):
            links = inside[_before(axis)] & inside[_after(axis)]
            self.scale[axis][_before(axis)] = xp.asarray(links) * (term.axis_scale[axis] / largest)
        field = term.field.values if term.field else 1
        self.capacity = xp.asarray(term.weight * largest / unit * field, np.float32)
        self.matrix = (
            xp.asarray(term.matrices.entries.reshape(3, 3, *term.matrices.entries.shape[1:])) if term.matrices else None
        )
        self.flow = xp.zeros_like(self.scale)

    def gradient(self, u: Array) -> Array:
        steps = self.xp.zeros_like(self.flow)
        for axis in range(3):
            steps[axis][_before(axis)] = u[_after(axis)] - u[_before(axis)]
        steps *= self.scale
        return steps if self.matrix is None else (self.matrix * steps).sum(1)

    def divergence(self) -> Array:
        flux = self.scale * (self.flow if self.matrix is None else (self.matrix * self.flow[:, None]).sum(0))
        total = flux.sum(0)
        for axis in range(3):
            total[_after(axis)] -= flux[axis][_before(axis)]
        return total

    def ascend(self, u: Array, pace: float) -> None:
        xp, flow = self.xp, self.flow + pace * self.rate * self.gradient(u)
        size = abs(flow) if self.l1 else xp.sqrt((flow**2).sum(0))
        self.flow = flow * xp.minimum(self.capacity / xp.maximum(size, 1e-18), 1)

    def energy(self, u: Array) -> float:
        steps = self.gradient(u)
        return float(
            (self.capacity * (abs(steps).sum(0) if self.l1 else self.xp.sqrt((steps**2).sum(0)))).sum(dtype=float)
        )


class Star:
    """One star constraint, as a flow that is free towards the centre and barred away from it."""

    def __init__(self, xp: ModuleType, star: StarEdges, shape: tuple[int, ...]) -> None:
        self.xp, self.members, self.shape = xp, star.members, shape
        self.child, self.parent, self.rate = map(xp.asarray, (star.child, star.parent, edge_rates(star)))
        self.flow = xp.zeros(len(star.child), np.float32)

    def gradient(self, u: Array) -> Array:
        return u.ravel()[self.child] - u.ravel()[self.parent]

    def divergence(self) -> Array:
        total = self.xp.zeros(int(np.prod(self.shape)), np.float32)
        total[self.child] = -self.flow
        self.xp.add.at(total, self.parent, self.flow)
        return total.reshape(self.shape)

    def ascend(self, u: Array, pace: float) -> None:
        self.flow = self.xp.clip(self.flow + pace * self.rate * self.gradient(u), 0, MULTIPLIER_BOUND)

    def energy(self, u: Array) -> float:
        price = self.xp.minimum(2 * self.flow + LEAST_STAR_PRICE, MULTIPLIER_BOUND)
        return float((price * self.xp.maximum(self.gradient(u), 0)).sum(dtype=float))


def _before(axis: int) -> tuple[slice, ...]:
    return (slice(None),) * axis + (slice(None, -1),)


def _after(axis: int) -> tuple[slice, ...]:
    return (slice(None),) * axis + (slice(1, None),)


class Network:
    """The costs and all flows. `ascend(u, 1 / t)` is the largest stable flow step beside a membership step t."""

    def __init__(self, xp: ModuleType, problem: Problem, rows: CostRows, stars: list[StarEdges]) -> None:
        grid = problem.grid
        inside = np.ones(grid.shape, bool) if problem.mask is None else problem.mask
        self.xp = xp
        self.costs = xp.asarray(np.stack([rows.volume(grid, label) for label in range(problem.label_count)]) * inside)
        rates, self.step = step_sizes(problem, rows.unit, on_simplex=False)
        self.parts: list[Boundary | Star] = [
            *(Boundary(xp, term, inside, rows.unit, rate) for term, rate in zip(problem.terms, rates, strict=True)),
            *(Star(xp, star, grid.shape) for star in stars),
        ]

    def divergence(self) -> Array:
        total = self.xp.zeros_like(self.costs)
        for part in self.parts:
            divergence = part.divergence()
            for label in np.flatnonzero(part.members):
                total[int(label)] += float(part.members[label]) * divergence
        return total

    def group(self, part: Boundary | Star, u: Array) -> Array:
        return sum(float(part.members[label]) * u[int(label)] for label in np.flatnonzero(part.members))

    def ascend(self, u: Array, pace: float) -> None:
        for part in self.parts:
            part.ascend(self.group(part, u), float(pace * self.step))

    def feasible(self, u: Array) -> Array:
        u = (self.xp.maximum(u, 0) + 1e-20) * (self.costs < FORBIDDEN)
        return u / u.sum(0)

    def measure(self, u: Array) -> tuple[float, float, float]:
        """Energy, its boundary part, and the lower bound."""
        energies = [(part.energy(self.group(part, u)), isinstance(part, Boundary)) for part in self.parts]
        energy = float((self.costs * u).sum(dtype=float)) + sum(energy for energy, _ in energies)
        bound = float((self.costs - self.divergence()).min(0).sum(dtype=float))
        return energy, sum(energy for energy, is_boundary in energies if is_boundary), bound


def augmented_lagrangian(network: Network) -> Iterator[Array]:
    """Algorithms 2.2, 3.1, 5.1 and 6.1: maximise the source flow, with the memberships as multipliers."""
    xp, costs = network.xp, network.costs
    u = network.feasible((costs == 0).astype(np.float32))
    source, sinks, divergence = xp.zeros_like(costs[0]), xp.zeros_like(costs), xp.zeros_like(costs)
    while True:
        network.ascend(u / PENALTY - (sinks - divergence - source), 1)
        divergence = network.divergence()
        sinks = xp.minimum(costs, source + divergence + u / PENALTY)
        source = (sinks - divergence - u / PENALTY).mean(0) + 1 / (PENALTY * len(costs))
        u = u - PENALTY * (sinks - divergence - source)
        yield u


def proximal_bregman(network: Network) -> Iterator[Array]:
    """Algorithms 2.3, 3.2, 5.4 and 6.4: multiplicative updates, with no source or sink flows stored.

    The flows ascend on a predicted update. Without the prediction the iterates can circle the optimum for ever.
    """
    xp, step = network.xp, 1.0

    def updated(u: Array, reduced: Array) -> Array:
        # The floor lets a label that has died return in a few steps.
        exponent = xp.log(xp.maximum(u, 1e-8)) - step * reduced
        weights = xp.exp(exponent - exponent.max(0))
        return weights / weights.sum(0)

    u, reduced = network.feasible(xp.ones_like(network.costs)), network.costs
    while True:
        network.ascend(updated(u, reduced), 2 / step)
        reduced = network.costs - network.divergence()
        u = updated(u, reduced)
        yield u


METHODS = {"augmented-lagrangian": augmented_lagrangian, "proximal-bregman": proximal_bregman}


def converge(network: Network, rows: CostRows, options: SolverOptions, runtime: Runtime) -> tuple[Array, Certificate]:
    progress = GapProgress(runtime, options.tol)
    for iterations, iterate in enumerate(METHODS[options.method](network), 1):
        runtime.check_cancelled()
        if iterations % ITERATIONS_PER_CHECK and iterations < options.max_iterations:
            continue
        u = network.feasible(iterate)
        energy, boundary, bound = network.measure(u)
        gap = relative_gap(energy - bound, boundary)
        progress.report(gap)
        if gap <= options.tol or iterations >= options.max_iterations:
            break
    energy, bound = (rows.offset + rows.unit * value for value in (energy, min(bound, energy)))
    return u, Certificate(energy, bound, gap, gap <= options.tol, iterations)
