"""How CPU kernels are compiled and cached."""

import contextlib
import functools
import inspect
import logging
import pickle
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core import caching, event
from numba.extending import intrinsic
from numpy.typing import ArrayLike, DTypeLike

from voxelflow.hints import Hint

Function = TypeVar("Function", bound=Callable[..., Any])

# NaN and infinity keep their meaning, since input is checked inside kernels.
MATH = {"fastmath": {"reassoc", "contract", "arcp", "nsz", "afn"}, "error_model": "numpy"}
FINITE_MATH = MATH | {"fastmath": True}
NOT_KEPT = "Compiled code cannot be saved, so every run compiles. Set NUMBA_CACHE_DIR to a writable folder with room."


@functools.cache
def _checksum(path: str) -> int:
    return zlib.crc32(Path(path).read_bytes())


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    """A full disk or a cut-off file costs a compilation. numba's own cache raises."""

    def load_overload(self, *arguments: Any) -> Any:
        try:
            return super().load_overload(*arguments)
        except (OSError, EOFError, pickle.UnpicklingError):
            with contextlib.suppress(OSError):
                self.flush()
            return None

    def save_overload(self, *arguments: Any) -> None:
        try:
            super().save_overload(*arguments)
        except (OSError, EOFError, pickle.UnpicklingError):
            _say_once(NOT_KEPT)


@functools.cache
def _say_once(message: str) -> None:
    logging.getLogger("voxelflow").warning(message)


def _cached(function: Function, **flags: Any) -> Function:
    # The cache's name covers every source: numba notices no change in the files that a kernel calls into, and
    # after an interrupted save it would take the code of an earlier version.
    imported = (getattr(value, "py_func", value) for value in function.__globals__.values())
    files = {inspect.getfile(f) for f in imported if inspect.isfunction(f) and f.__module__.startswith("voxelflow.")}
    function.__qualname__ += f"_{sum(map(_checksum, files | {inspect.getfile(function)})):x}"
    compiled = numba.njit(nogil=True, no_cfunc_wrapper=True, **flags)(function)
    try:
        compiled._cache = _Cache(function)
    except RuntimeError:  # no folder is writable
        _say_once(NOT_KEPT)
    return cast("Function", compiled)


def kernel(function: Function) -> Function:
    """A function called from Python that allocates nothing.

    Reference counts are off: threads would fight over those of the arrays they share.
    """
    return _cached(function, _nrt=False, **MATH)


def allocating_kernel(function: Function) -> Function:
    return _cached(function, **MATH)


def helper(function: Function) -> Function:
    """A function called from kernels only, on finite numbers."""
    return cast(
        "Function", numba.njit(_nrt=False, no_cpython_wrapper=True, no_cfunc_wrapper=True, **FINITE_MATH)(function)
    )


def _llvm_pairwise(name: str) -> Callable[[Any, Any], Any]:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:  # noqa: ARG001
        real = values[0].type
        function = builder.module.declare_intrinsic(name, [real], ir.FunctionType(real, [real, real]))
        return builder.call(function, values, fastmath=("nnan", "nsz"))

    def typed(context: Any, first: Any, second: Any) -> Any:  # noqa: ARG001
        return numba.float32(numba.float32, numba.float32), generate

    return cast("Callable[[Any, Any], Any]", intrinsic(typed))


# For float32 that is not NaN. `x[v] = min(x[v], y)` would compile to a masked store, which is very slow on AMD.
smaller, larger = _llvm_pairwise("llvm.minnum"), _llvm_pairwise("llvm.maxnum")


def kernel_input(values: ArrayLike, dtype: DTypeLike) -> np.ndarray:
    """A contiguous read-only view or copy, so that every caller's array has the same numba type."""
    view = np.require(values, dtype, ["C_CONTIGUOUS", "ALIGNED", "ENSUREARRAY"]).view()
    view.flags.writeable = False
    return view


class _FirstUseNotice(event.Listener):  # type: ignore[misc]
    def on_start(self, compilation: event.Event) -> None:
        if compilation.data["dispatcher"].py_func.__module__.startswith("voxelflow."):
            _say_once(Hint("Compiling VoxelFlow for this computer. This is done once.", "compiling"))

    def on_end(self, compilation: event.Event) -> None:
        pass


event.register("numba:compile", _FirstUseNotice())
