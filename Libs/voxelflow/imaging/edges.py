"""The edge field: outlines are cheap where the image is steep."""

from collections.abc import Callable, Iterable

import numpy as np

from voxelflow.compute.compiled import kernel, kernel_input
from voxelflow.compute.runtime import Runtime

VOXELS_PER_TASK = 200_000

Slabs = Iterable[tuple[np.ndarray, np.ndarray]]  # each channel's slices, and what its slope is scaled by on each axis


def edge_field(
    shape: tuple[int, ...],
    read: Callable[[int, int], Slabs],
    price: Callable[[np.ndarray], np.ndarray],
    runtime: Runtime,
    *,
    least_slices: int = 1,
) -> tuple[np.ndarray, float]:
    """The `price` of the slope at each voxel, and its mean. `read(start, stop)` gives those slices of the image.

    The slope is measured by the forward differences that the solver uses for outlines.
    """
    field = np.zeros(shape, np.float32)

    def fill(start: int, stop: int) -> float:
        part = field[start:stop]
        for channel, scale in read(start, min(stop + 1, len(field))):
            _add_squared_slope(kernel_input(channel, np.float32), tuple(scale.astype(np.float32)), part)
        part[:] = price(np.sqrt(part))
        return float(part.sum())

    total = sum(runtime.map_ranges(fill, len(field), max(VOXELS_PER_TASK // field[0].size, least_slices)))
    return field, total / field.size


@kernel
def _add_squared_slope(image: np.ndarray, scale: tuple[np.float32, ...], out: np.ndarray) -> None:
    depth, height, width = image.shape
    for k in range(len(out)):
        for j in range(height):
            here, target = image[k, j], out[k, j]
            next_k, next_j = image[min(k + 1, depth - 1), j], image[k, min(j + 1, height - 1)]
            for i in range(width):
                target[i] += (scale[0] * (next_k[i] - here[i])) ** 2 + (scale[1] * (next_j[i] - here[i])) ** 2
            for i in range(width - 1):
                target[i] += (scale[2] * (here[i + 1] - here[i])) ** 2
