"""Running plane kernels on the CPU or a GPU."""

from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np

from voxelflow.slices import sampling_kernels
from voxelflow.slices.sampling_kernels import Planes


class Processor:
    """The CPU. `xp` is the array module, and arrays given to `run` must come from it."""

    xp: ModuleType = np

    def run(self, kernel: Callable[..., None], shape: tuple[int, ...], *arguments: Any) -> None:
        """`kernel` over the last two sides of `shape`."""
        kernel(*shape[-2:], *[np.float32(value) if isinstance(value, float) else value for value in arguments])

    def upload(self, array: np.ndarray) -> Planes:
        return self.xp.asarray(np.require(array, np.float32, ["C", "A", "W", "E"]))

    def download(self, planes: Planes) -> np.ndarray:
        return planes

    def empty(self, count: int, shape: tuple[int, ...]) -> Planes:
        return self.xp.empty((count, *shape[-2:]), np.float32)

    def halved(self, planes: Planes) -> Planes:
        out = self.empty(len(planes), tuple((side + 1) // 2 for side in planes.shape))
        self.run(sampling_kernels.halve, out.shape, *planes.shape, planes, out)
        return out

    def doubled(self, planes: Planes, shape: tuple[int, ...]) -> Planes:
        out = self.empty(len(planes), shape)
        self.run(sampling_kernels.enlarge, planes.shape, *out.shape, planes, out)
        return out

    def smoothed(self, planes: Planes) -> Planes:
        out = planes.copy()
        self.run(sampling_kernels.smooth, out.shape, len(planes), planes, out)
        return out


CPU = Processor()
