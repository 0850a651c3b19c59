"""Runs a `Problem` with the chosen method on the chosen device."""

import dataclasses
import math
from collections.abc import Callable

import numpy as np

from voxelflow.compute import devices
from voxelflow.compute.runtime import Runtime
from voxelflow.options import SolverOptions
from voxelflow.solver import reference, schedule
from voxelflow.solver.arithmetic import PRESENT
from voxelflow.solver.costs import CostRows, load_costs, screening_margin
from voxelflow.solver.cpu import CpuBackend
from voxelflow.solver.devices import cuda_backend, probe_gpu
from voxelflow.solver.problem import Certificate, Problem, Solution
from voxelflow.solver.stars import StarEdges, repair, star_edges
from voxelflow.solver.state import build_state
from voxelflow.solver.tiled import TiledMemberships, label_preference


@dataclasses.dataclass(frozen=True)
class _Relaxed:
    certificate: Certificate
    labels: np.ndarray
    memberships: Callable[[], np.ndarray]
    preference: Callable[[np.ndarray], np.ndarray]
    state: TiledMemberships | None = None


def minimise(
    problem: Problem, options: SolverOptions, runtime: Runtime, start: TiledMemberships | None = None
) -> Solution:
    device, reason = devices.choose(options.device, probe_gpu)
    primal_dual = options.method == "primal-dual"
    if not primal_dual:
        volumes = 10 * problem.label_count + 7 * len(problem.terms) + 12
        runtime.require_memory(4 * volumes * math.prod(problem.grid.shape))
    runtime.report(0)
    rows = load_costs(problem, runtime, screening_margin(problem) if primal_dual else np.inf)
    stars = [
        star_edges(tree, rows.allows(problem.grid, tree.members), rows.allows(problem.grid, ~tree.members))
        for tree in problem.stars
    ]

    def relax(device: str) -> _Relaxed:
        if primal_dual:
            return _primal_dual(problem, rows, stars, device, options, runtime.stage(0.1, 0.95), start)
        return _reference(problem, rows, stars, device, options, runtime.stage(0.1, 0.95))

    relaxed, device, reason = devices.run(relax, options.device, device, reason)
    violations = repair(relaxed.labels, stars, relaxed.preference)
    runtime.report(1)
    return Solution(
        **dataclasses.asdict(relaxed.certificate),
        labels=relaxed.labels,
        device=device,
        device_reason=reason,
        star_violations=violations,
        build_memberships=relaxed.memberships,
        state=relaxed.state,
    )


def _primal_dual(
    problem: Problem,
    rows: CostRows,
    stars: list[StarEdges],
    device: str,
    options: SolverOptions,
    runtime: Runtime,
    start: TiledMemberships | None,
) -> _Relaxed:
    state = build_state(problem, rows, stars, runtime)
    tiled = TiledMemberships.of(problem, state)
    if start is not None:
        tiled.start_from(start, runtime)
    backend = CpuBackend(state, runtime) if device == "cpu" else cuda_backend(state, runtime)
    certificate = schedule.converge(backend, state, problem.grid, rows, options, runtime, warm=start is not None)
    return _Relaxed(certificate, tiled.rounded(problem.distances, runtime), tiled.dense, tiled.preference, tiled)


def _reference(
    problem: Problem, rows: CostRows, stars: list[StarEdges], device: str, options: SolverOptions, runtime: Runtime
) -> _Relaxed:
    xp = devices.array_module(device)
    network = reference.Network(xp, problem, rows, stars)
    result, certificate = reference.converge(network, rows, options, runtime)
    u, costs = (array if xp is np else array.get() for array in (result, network.costs))
    expected = np.where(u > PRESENT / len(u), np.tensordot(problem.distances, u, 1), np.inf)
    labels = expected.argmin(0).astype(np.int16)
    if problem.mask is not None:
        u *= problem.mask
        labels[~problem.mask] = -1

    def preference(voxels: np.ndarray) -> np.ndarray:
        return label_preference(*(array.reshape(len(u), -1)[:, voxels].T for array in (u, costs)))

    return _Relaxed(certificate, labels, lambda: u, preference)
