"""The CUDA back end: the CPU's state and schedule, iterated by the kernels of `cuda_kernels`."""

import functools
import inspect
from typing import Any

import cupy
import numpy as np

from voxelflow.compute import cuda
from voxelflow.compute.runtime import Runtime
from voxelflow.solver import arithmetic, cuda_kernels
from voxelflow.solver.arithmetic import TILE
from voxelflow.solver.state import SolverState

CHANGING = ("membership", "flux", "matrices", "multiplier")
TILES_PER_MEASUREMENT = 8192


@functools.cache
def translated() -> dict[str, Any]:
    """Every function of the kernels and the shared arithmetic, for cupyx.jit, calling each other."""
    namespace = vars(arithmetic) | vars(cuda_kernels) | {"sqrt": cupy.sqrt}
    for name, function in namespace.items():
        if inspect.isfunction(function):
            namespace[name] = cuda.translation(function, namespace, device=function not in cuda_kernels.KERNELS)
    return namespace


class CudaBackend:
    def __init__(self, state: SolverState, runtime: Runtime) -> None:
        self.state, self.runtime, self.device = state, runtime, cuda.GPU
        self.arrays = {name: self.device.upload(array) for name, array in state._asdict().items()}

    def _launch(self, kernel: Any, tiles: Any, **others: Any) -> None:
        named, code = self.arrays | others | {"tiles": tiles}, kernel.__code__
        arguments = [named[name] for name in code.co_varnames[: code.co_argcount]]
        blocks = len(tiles) * cuda_kernels.BLOCKS_PER_TILE
        cuda.launch(translated()[kernel.__name__], blocks, cuda_kernels.THREADS, arguments)

    def iterate(self, tiles: np.ndarray, relaxations: np.ndarray, paces: tuple[float, float]) -> None:
        uploaded = self.device.upload(tiles)
        for relaxation in relaxations:
            self.runtime.check_cancelled()
            for kernel, pace in zip((cuda_kernels.step_memberships, cuda_kernels.step_flows), paces, strict=True):
                self._launch(kernel, uploaded, pace=np.float32(pace), relaxation=relaxation)

    def measure(self, tiles: np.ndarray) -> np.ndarray:
        totals = []
        for start in range(0, len(tiles), TILES_PER_MEASUREMENT):
            batch = self.device.upload(tiles[start : start + TILES_PER_MEASUREMENT])
            sums = self.device.empty((3 * len(batch), TILE))
            self._launch(cuda_kernels.measure, batch, sums=sums)
            totals.append(self.device.download(sums.sum(axis=1)))
        return np.concatenate(totals).reshape(-1, 3)

    def largest_multiplier(self) -> float:
        return float(self.arrays["multiplier"].max())

    def finish(self) -> None:
        for name in CHANGING:
            getattr(self.state, name)[...] = self.device.download(self.arrays[name])
