"""The plane kernels on a GPU: a block of threads for each row."""

import functools
import types
import warnings
from collections.abc import Callable
from typing import Any

import cupy
import numpy as np
from cupyx import jit
from numpy import int32

from voxelflow.compute import cuda
from voxelflow.slices import registration_kernels
from voxelflow.slices.processor import Processor
from voxelflow.slices.sampling_kernels import Planes

THREADS = 256
# cupyx.jit sees numba's decorators in the source, and rightly ignores them.
warnings.filterwarnings("ignore", "Decorator (kernel|helper) may not supported in JIT")


def first_row() -> Any:
    return int32(jit.blockIdx.x)


def row_step() -> Any:
    return int32(jit.gridDim.x)


def first_column() -> Any:
    return int32(jit.threadIdx.x)


def column_step() -> Any:
    return int32(jit.blockDim.x)


LOOPS = {function.__name__: function for function in (first_row, row_step, first_column, column_step)}


@functools.cache
def translated(compiled: Any, *, device: bool = False) -> Any:
    """A numba function's source for cupyx.jit, calling translations of the functions that it calls."""
    calls = {name: translated(called, device=True) for name, called in _called(compiled).items()}
    function = LOOPS.get(compiled.__name__, compiled.py_func)
    return cuda.translation(function, function.__globals__ | {"abs": cupy.abs} | calls, device=device)


def _called(compiled: Any) -> dict[str, Any]:
    names, namespace = compiled.py_func.__code__.co_names, compiled.py_func.__globals__
    return {name: namespace[name] for name in names if hasattr(namespace.get(name), "py_func")}


class CudaProcessor(Processor):
    xp = cupy

    def run(self, kernel: Callable[..., None], shape: tuple[int, ...], *arguments: Any) -> None:
        if kernel is registration_kernels.relax:
            launchers = {
                name: lambda *given, step=step: self.run(step, given[:2], *given[2:])
                for name, step in _called(kernel).items()
            }
            loop = kernel.py_func  # type: ignore[attr-defined]
            types.FunctionType(loop.__code__, loop.__globals__ | launchers)(*shape, *arguments)
            return
        scalars = {int: np.int32, float: np.float32}
        typed = (
            scalars[type(value)](value) if type(value) in scalars else value for value in (*shape[-2:], *arguments)
        )
        cuda.launch(translated(kernel), shape[-2], THREADS, tuple(typed))

    def download(self, planes: Planes) -> np.ndarray:
        return cuda.GPU.download(planes)
