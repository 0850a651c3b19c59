"""Choosing between the CPU and a GPU."""

import functools
import importlib
import importlib.util
from collections.abc import Callable
from types import ModuleType
from typing import TypeVar

import numpy as np

from voxelflow.errors import InputError
from voxelflow.options import SolverOptions
from voxelflow.runtime import Runtime, running
from voxelflow.solver import schedule
from voxelflow.solver.costs import DenseCosts, load_costs
from voxelflow.solver.cpu import CpuBackend
from voxelflow.solver.problem import Problem
from voxelflow.solver.state import State, build_state
from voxelflow.solver.terms import TermReader
from voxelflow.solver.tiles import TileGrid

Outcome = TypeVar("Outcome")


def choose(wanted: str, probe: Callable[[], tuple[bool, str]] | None = None) -> tuple[str, str]:
    """The device to use, and why. `probe` tries out other kernels than the solver's."""
    if wanted == "cpu":
        return "cpu", "it was asked for"
    works, reason = (probe or probe_gpu)()
    if wanted == "cuda" and not works:
        raise InputError(f"The GPU cannot be used: {reason}. Choose the device 'cpu' or 'auto'.")
    return "cuda" if works else "cpu", reason


def run(work: Callable[[str], Outcome], wanted: str, device: str, reason: str) -> tuple[Outcome, str, str]:
    """`work` on the chosen device, or on the CPU if the GPU's memory runs out; and where it ran, and why."""
    try:
        return work(device), device, reason
    except MemoryError as error:  # CuPy's OutOfMemoryError is one
        if device == "cpu":
            raise
        if wanted == "cuda":
            raise InputError("Too little GPU memory for this problem; use device='cpu' or 'auto'.") from error
    return work("cpu"), "cpu", "the GPU has too little memory for this problem"


def array_module(device: str) -> ModuleType:
    return np if device == "cpu" else importlib.import_module("cupy")


def cuda_backend(state: State, runtime: Runtime) -> schedule.Backend:
    from voxelflow.solver.cuda import CudaBackend, CupyDevice  # noqa: PLC0415 - CuPy is optional

    return CudaBackend(state, runtime, CupyDevice())


@functools.cache
def probe_gpu() -> tuple[bool, str]:
    return probed(_agrees_with_cpu)


def probed(agrees_with_cpu: Callable[[], bool]) -> tuple[bool, str]:
    if importlib.util.find_spec("cupy") is None:
        return False, "CuPy is not installed"
    try:
        agrees = agrees_with_cpu()
    except Exception as error:  # noqa: BLE001 - a missing driver, library or compiler each raise their own kind
        first_line = next(iter(str(error).strip().splitlines()), type(error).__name__)
        return False, f"CuPy cannot use a GPU ({first_line})"
    return agrees, f"the GPU {'agreed' if agrees else 'disagreed'} with the CPU on a test problem"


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
