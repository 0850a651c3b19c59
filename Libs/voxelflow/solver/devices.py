"""Whether the solver's kernels work on this GPU."""

import functools

import numpy as np

from voxelflow.compute.devices import probed
from voxelflow.compute.runtime import Runtime, running
from voxelflow.options import SolverOptions
from voxelflow.solver import schedule
from voxelflow.solver.costs import DenseCosts, load_costs
from voxelflow.solver.cpu import CpuBackend
from voxelflow.solver.problem import Problem
from voxelflow.solver.state import SolverState, build_state
from voxelflow.solver.terms import TermReader
from voxelflow.solver.tiles import TileGrid


def cuda_backend(state: SolverState, runtime: Runtime) -> schedule.Backend:
    from voxelflow.solver.cuda import CudaBackend  # noqa: PLC0415 - CuPy is optional

    return CudaBackend(state, runtime)


@functools.cache
def probe_gpu() -> tuple[bool, str]:
    return probed(_agrees_with_cpu)


def _agrees_with_cpu() -> bool:
    grid, options = TileGrid((9, 10, 19)), SolverOptions(tol=0, max_iterations=8, threads=1)
    costs = DenseCosts(grid, np.random.default_rng(0).random((3, *grid.shape), np.float32), np.zeros(3), None, None)
    reader = TermReader(grid.shape, (2.0, 1.0, 1.0))
    problem = Problem(grid, costs, [term for label in np.eye(3) for term in reader.terms(label, 0.2)], [], None)
    outcomes = []
    with running(options) as runtime:
        rows = load_costs(problem, runtime, np.inf)
        for backend in (cuda_backend, CpuBackend):
            state = build_state(problem, rows, [], runtime)
            certificate = schedule.converge(backend(state, runtime), state, grid, rows, options, runtime, warm=False)
            outcomes.append(np.append(state.membership, [certificate.gap, certificate.energy / state.membership.size]))
    return bool(np.allclose(outcomes[0], outcomes[1], atol=1e-3))
