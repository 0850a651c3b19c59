"""Translating Python functions into CUDA kernels, and launching them. Importing this needs CuPy."""

import threading
import types
import warnings
from collections.abc import Sequence
from typing import Any

import cupy
import numpy as np
from cupyx import jit

# A kernel's first launch parses its source, which two threads cannot do at once before Python 3.11.8 and 3.12.2.
# Later launches only queue work, so taking turns costs little.
_LAUNCHING = threading.Lock()


class CupyDevice:
    def upload(self, array: np.ndarray) -> Any:
        return cupy.asarray(array)

    def empty(self, shape: tuple[int, ...]) -> Any:
        return cupy.empty(shape, np.float32)

    def download(self, array: Any) -> np.ndarray:
        return np.asarray(array.get())

    def launch(self, kernel: Any, blocks: int, threads: int, arguments: Sequence[Any]) -> None:
        kernel((blocks,), (threads,), tuple(arguments))


GPU = CupyDevice()  # tests put one here that runs the translated kernels on the host


def translation(function: Any, namespace: dict[str, Any], *, device: bool) -> Any:
    """`function` for cupyx.jit, with `namespace` as its globals. A `device` function is called by kernels only."""
    with warnings.catch_warnings(action="ignore", category=FutureWarning):  # cupyx.jit is marked experimental
        return jit.rawkernel(device=device)(types.FunctionType(function.__code__, namespace))


def launch(kernel: Any, blocks: int, threads: int, arguments: Sequence[Any]) -> None:
    with _LAUNCHING:
        GPU.launch(kernel, blocks, threads, arguments)
