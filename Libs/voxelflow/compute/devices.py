"""Choosing between the CPU and a GPU."""

import importlib
import importlib.util
from collections.abc import Callable
from types import ModuleType

import numpy as np

from voxelflow.compute.runtime import Outcome
from voxelflow.errors import InputError
from voxelflow.hints import Hint


def choose(wanted: str, probe: Callable[[], tuple[bool, str]]) -> tuple[str, str]:
    """The device to use, and why. `probe` tries out the caller's kernels."""
    if wanted == "cpu":
        return "cpu", "it was asked for"
    works, reason = probe()
    if wanted == "cuda" and not works:
        raise InputError(
            Hint("The GPU cannot be used: {reason}. Choose the device 'cpu' or 'auto'.", "no-gpu", reason=reason)
        )
    return "cuda" if works else "cpu", reason


def run(work: Callable[[str], Outcome], wanted: str, device: str, reason: str) -> tuple[Outcome, str, str]:
    """`work` on the chosen device, or on the CPU if the GPU's memory runs out; and where it ran, and why."""
    try:
        return work(device), device, reason
    except MemoryError as error:  # CuPy's OutOfMemoryError is one
        if device == "cpu":
            raise
        if wanted == "cuda":
            raise InputError(
                Hint("Too little GPU memory for this problem; use device='cpu' or 'auto'.", "out-of-gpu-memory")
            ) from error
    return work("cpu"), "cpu", "the GPU has too little memory for this problem"


def array_module(device: str) -> ModuleType:
    return np if device == "cpu" else importlib.import_module("cupy")


def probed(agrees_with_cpu: Callable[[], bool]) -> tuple[bool, str]:
    if importlib.util.find_spec("cupy") is None:
        return False, "CuPy is not installed"
    try:
        agrees = agrees_with_cpu()
    except Exception as error:  # noqa: BLE001 - a missing driver, library or compiler each raise their own kind
        first_line = next(iter(str(error).strip().splitlines()), type(error).__name__)
        return False, f"CuPy cannot use a GPU ({first_line})"
    return agrees, f"the GPU {'agreed' if agrees else 'disagreed'} with the CPU on a test problem"
