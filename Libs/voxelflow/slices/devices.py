"""Choosing the processor for the plane kernels."""

import functools
from collections.abc import Callable

import numpy as np

from voxelflow.compute import devices
from voxelflow.compute.runtime import Outcome
from voxelflow.slices.blending import InMotion
from voxelflow.slices.processor import Processor
from voxelflow.slices.registration import ENDS_AND_MIDDLE, PlaneRegistration
from voxelflow.slices.stack import PlaneStack


def on_processor(wanted: str, work: Callable[[Processor], Outcome]) -> tuple[Outcome, str, str]:
    """What `work` returns, the device that it ran on, and why."""
    chosen = devices.choose(wanted, probe_gpu)
    return devices.run(lambda device: work(cuda_processor() if device == "cuda" else Processor()), wanted, *chosen)


def cuda_processor() -> Processor:
    from voxelflow.slices.cuda import CudaProcessor  # noqa: PLC0415 - CuPy is optional

    return CudaProcessor()


@functools.cache
def probe_gpu() -> tuple[bool, str]:
    return devices.probed(lambda: np.allclose(_trial(cuda_processor()), _trial(Processor()), atol=1e-2))


def _trial(processor: Processor) -> np.ndarray:
    z, _, y, x = np.indices((3, 1, 25, 27))
    stack = PlaneStack.of(np.sin((x + z) / 3) * np.cos((y - z) / 4), np.arange(3.0), (0.5, 0.5), processor)
    registration = PlaneRegistration(processor, (2.0, 2.0), 1.0, ENDS_AND_MIDDLE)
    blender = InMotion(stack, 0, {gap: registration.motion(stack.planes(gap, gap + 1)) for gap in range(2)}, cubic=True)
    return np.concatenate([processor.download(blender.at(0.3)), blender.ends(0.3)])
