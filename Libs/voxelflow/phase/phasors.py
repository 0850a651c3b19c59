"""Angles and complex volumes, voxel by voxel or summed over cells. Volumes have their slices along the first axis."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from voxelflow.compute.compiled import helper, kernel, kernel_input
from voxelflow.compute.runtime import Runtime
from voxelflow.solver.arithmetic import ONE, ZERO

Row = np.ndarray
Index = np.uint64  # unsigned indices let loops vectorise

VOXELS_PER_TASK = 150_000
SAMPLES = 20_000
MAD_TO_SIGMA = 1.4826
TINY = np.float32(1e-36)
PI, HALF_PI = np.float32(np.pi), np.float32(np.pi / 2)
# arctan(t) / t from 0 to 1, as a polynomial in t^2, highest power first.
ARCTAN = tuple(np.polyfit((t := np.linspace(1e-3, 1, 99)) ** 2, np.arctan(t) / t, 7).astype(np.float32))


def by_slices(runtime: Runtime, function: Callable[..., Any], out: np.ndarray, *volumes: np.ndarray) -> np.ndarray:
    """`out[:] = function(*volumes)`, a few slices at a time, on all threads and without large temporaries."""

    def fill(start: int, stop: int) -> None:
        out[start:stop] = function(*(volume[start:stop] for volume in volumes))

    runtime.map_ranges(fill, len(out), VOXELS_PER_TASK // out[0].size)
    return out


def in_place(runtime: Runtime, loop: Callable[..., None], volumes: Sequence[np.ndarray], *numbers: float) -> None:
    """Runs a kernel on all threads, over pieces of contiguous volumes."""
    rows, settings = [np.frombuffer(volume.data, volume.dtype) for volume in volumes], list(map(np.float32, numbers))
    runtime.map_ranges(
        lambda start, stop: loop(*(row[start:stop] for row in rows), *settings), len(rows[0]), VOXELS_PER_TASK
    )


def phasor(angle: np.ndarray) -> np.ndarray:
    result = np.empty(angle.shape, np.complex64)
    result.real, result.imag = np.cos(angle), np.sin(angle)
    return result


def angle_of(values: np.ndarray) -> np.ndarray:
    """`np.angle` of finite values to within 1e-6, and many times faster."""
    angles = np.empty(values.shape, np.float32)
    _angles(kernel_input(values, np.complex64).ravel(), angles.ravel())
    return angles


def unit(values: np.ndarray) -> np.ndarray:
    return values * (1 / np.maximum(abs(values), 1e-30))


def wrapped(angle: np.ndarray) -> np.ndarray:
    return angle - 2 * np.pi * np.rint(angle * (0.5 / np.pi))


def sample(values: np.ndarray) -> np.ndarray:
    return values.ravel()[:: values.size // SAMPLES | 1]


def neighbour_products(signal: np.ndarray, axis: int, runtime: Runtime, cell: Sequence[int] = (1, 1, 1)) -> np.ndarray:
    """Their angle is the phase's advance to the next voxel. The last layer has none."""
    return cell_products(signal, signal, cell, runtime, axis)


def cell_products(
    first: np.ndarray, second: np.ndarray, cell: Sequence[int], runtime: Runtime, axis: int = -1
) -> np.ndarray:
    """Each cell's mean of `first * second.conj()`, with `first` taken one voxel farther along `axis`, if given."""
    sums = np.zeros([-(-size // side) for size, side in zip(first.shape, cell, strict=True)], np.complex64)
    volumes = kernel_input(first, np.complex64), kernel_input(second, np.complex64)

    def add(start: int, stop: int) -> None:
        _add_products(*volumes, axis, tuple(cell), start, stop, np.empty(sums.shape[2] * cell[2], np.complex64), sums)

    runtime.map_ranges(add, len(sums), VOXELS_PER_TASK // first[0].size)
    return sums


def expanded(cells: np.ndarray, cell: Sequence[int], shape: Sequence[int]) -> np.ndarray:
    for axis in (2, 1, 0):
        cells = cells.take(np.arange(shape[axis]) // cell[axis], axis)
    return cells


@helper
def inverse_length(z: Any) -> Any:
    return ONE / np.sqrt(z.real * z.real + z.imag * z.imag + TINY)


@kernel
def _angles(values: Row, out: Row) -> None:
    for v in range(len(out)):
        x, y = values[v].real, values[v].imag
        ratio, angle = min(abs(x), abs(y)) / max(abs(x), abs(y), TINY), ZERO
        for coefficient in ARCTAN:
            angle = angle * ratio * ratio + coefficient
        angle = HALF_PI - angle * ratio if abs(y) > abs(x) else angle * ratio
        out[v] = np.copysign(PI - angle if x < 0 else angle, y)


@kernel
def _add_products(
    first: np.ndarray,
    second: np.ndarray,
    axis: int,
    cell: tuple[int, ...],
    start: int,
    stop: int,
    row: Row,
    sums: np.ndarray,
) -> None:
    dk, dj, di = int(axis == 0), int(axis == 1), int(axis == 2)
    share = np.float32(1 / (cell[0] * cell[1] * cell[2]))
    for layer in range(start, stop):
        for line in range(sums.shape[1]):
            row[:] = 0
            for k in range(layer * cell[0], min((layer + 1) * cell[0], len(first) - dk)):
                for j in range(line * cell[1], min((line + 1) * cell[1], first.shape[1] - dj)):
                    _add_row(row, first[k + dk, j + dj, di:], second[k, j])
            out = sums[layer, line]
            for offset in range(Index(cell[2])):
                for i in range(Index(len(out))):
                    out[i] += row[i * Index(cell[2]) + offset]
            for i in range(len(out)):
                out[i] *= share


@helper
def _add_row(row: Row, first: Row, second: Row) -> None:
    for i in range(len(first)):
        row[i] += first[i] * second[i].conjugate()
