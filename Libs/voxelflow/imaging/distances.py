"""Exact Euclidean distances within a slice (Felzenszwalb and Huttenlocher), several times faster than SciPy's."""

from collections.abc import Sequence

import numpy as np

from voxelflow.compute.compiled import kernel, kernel_input


def distance_to(targets: np.ndarray, pixel: Sequence[float]) -> np.ndarray:
    """From each pixel to the nearest one marked in `targets`, which marks at least one."""
    out, width = np.empty(targets.shape, np.float32), targets.shape[1]
    _along_columns(kernel_input(targets, bool), np.float32(pixel[0] / pixel[1]), out)
    _along_rows(out, float(pixel[1]), np.empty(width, np.int64), np.empty((2, width + 1)))
    return out


def signed_distance(inside: np.ndarray, pixel: Sequence[float]) -> np.ndarray:
    """Positive inside. A contour that fills its slice is taken to end just beyond the border."""
    if inside.all():
        return signed_distance(np.pad(inside, 1), pixel)[1:-1, 1:-1]
    half = np.float32(min(pixel) / 2)
    return np.where(inside, distance_to(~inside, pixel) - half, half - distance_to(inside, pixel))


@kernel
def _along_columns(targets: np.ndarray, step: np.float32, out: np.ndarray) -> None:
    height, width = out.shape
    for y in range(height):
        for x in range(width):
            out[y, x] = 0 if targets[y, x] else out[y - 1, x] + step if y else np.inf
    for y in range(height - 2, -1, -1):
        for x in range(width):
            out[y, x] = min(out[y, x], out[y + 1, x] + step)


@kernel
def _along_rows(out: np.ndarray, step: float, columns: np.ndarray, scratch: np.ndarray) -> None:
    """The lower envelope of each column's parabola: their `columns`, `heights` there, and where each `starts`."""
    heights, starts = scratch[0], scratch[1]
    for row in out:
        count = 0
        for x in range(len(row)):
            if row[x] < np.inf:
                height, start = float(row[x]) ** 2, -np.inf
                while count:
                    last = columns[count - 1]
                    start = ((height - heights[count - 1]) / (x - last) + x + last) / 2
                    if start > starts[count - 1]:
                        break
                    count -= 1
                columns[count], heights[count], starts[count] = x, height, start
                count += 1
        starts[count], n = np.inf, 0
        for x in range(len(row)):
            while starts[n + 1] < x:
                n += 1
            row[x] = step * np.sqrt(heights[n] + (x - columns[n]) ** 2)
