"""Separable resampling, blurring and gradients of float32 volumes."""

import functools
from collections.abc import Sequence

import numpy as np

from voxelflow.compute.compiled import kernel, kernel_input

Taps = tuple[np.ndarray, np.ndarray]  # per output position: input indices, and their weights


def _taps(indices: np.ndarray, weights: np.ndarray, size: int) -> Taps:
    return kernel_input(indices.clip(0, size - 1), np.uint32), kernel_input(
        weights / weights.sum(1)[:, None], np.float32
    )


@functools.lru_cache(64)
def averaging_taps(size: int, smaller: int) -> Taps:
    edges = np.linspace(0, size, smaller + 1)[:, None]
    indices = edges[:-1].astype(int) + np.arange(-(-size // smaller) + 1)
    return _taps(indices, (np.minimum(edges[1:], indices + 1) - np.maximum(edges[:-1], indices)).clip(0), size)


@functools.lru_cache(64)
def linear_taps(size: int, larger: int) -> Taps:
    return _taps_at(size, (np.arange(larger) + 0.5) * size / larger - 0.5)


def _taps_at(size: int, places: np.ndarray) -> Taps:
    indices = np.floor(places).astype(int)[:, None] + np.arange(2)
    return _taps(indices, 1 - abs(places[:, None] - indices), size)


@functools.lru_cache(64)
def gaussian_taps(size: int, sigma: float) -> Taps:
    offsets = np.arange(-round(2.4 * sigma), round(2.4 * sigma) + 1)
    return _taps(np.arange(size)[:, None] + offsets, np.exp(-0.5 * (offsets / sigma) ** 2) * np.ones((size, 1)), size)


def resized(volume: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    """The same extent on another grid: averaged where it is coarser, interpolated where it is finer."""
    for axis, (old, new) in enumerate(zip(volume.shape, shape, strict=True)):
        if old != new:
            volume = _mixed(volume, axis, (averaging_taps if new < old else linear_taps)(old, new))
    return volume


def interpolated(volume: np.ndarray, places: Sequence[np.ndarray]) -> np.ndarray:
    """Linearly, at every combination of these fractional indices. The result is a new array."""
    # Mixing along rows is slowest, so it goes where the array is smallest.
    for axis in (2, 1, 0) if len(places[0]) * len(places[1]) > volume[..., 0].size else (0, 1, 2):
        volume = _mixed(volume, axis, _taps_at(volume.shape[axis], places[axis]))
    return volume


def blurred(volume: np.ndarray, sigma: float, steps: np.ndarray) -> np.ndarray:
    for axis, (size, step) in enumerate(zip(volume.shape, steps, strict=True)):
        if size > 1 and sigma / step > 0.3:
            volume = _mixed(volume, axis, gaussian_taps(size, float(sigma / step)))
    return volume


def _mixed(volume: np.ndarray, axis: int, taps: Taps) -> np.ndarray:
    source = kernel_input(volume, np.float32)
    out = np.empty((*source.shape[:axis], len(taps[0]), *source.shape[axis + 1 :]), np.float32)
    if axis == 2:
        _mix_columns(source.reshape(-1, source.shape[2]), *taps, out.reshape(-1, out.shape[2]))
    elif axis == 1:
        _mix_rows(source, *taps, out)
    else:
        _mix_rows(source.reshape(1, len(source), -1), *taps, out.reshape(1, len(out), -1))
    return out


@kernel
def _mix_rows(source: np.ndarray, indices: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    for outer in range(len(out)):
        for row in range(len(indices)):
            target, line, weight = out[outer, row], source[outer, indices[row, 0]], weights[row, 0]
            for v in range(len(target)):
                target[v] = weight * line[v]
            for tap in range(1, indices.shape[1]):
                line, weight = source[outer, indices[row, tap]], weights[row, tap]
                for v in range(len(target)):
                    target[v] += weight * line[v]


@kernel
def _mix_columns(source: np.ndarray, indices: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    """Four rows at a time, which share the loads of each tap."""
    last = len(out) - 1
    for a in range(0, len(out), 4):
        b, c, d = min(a + 1, last), min(a + 2, last), min(a + 3, last)
        for column in range(len(indices)):
            sum_a = sum_b = sum_c = sum_d = np.float32(0)
            tap = 0
            while tap < indices.shape[1]:
                at, weight = indices[column, tap], weights[column, tap]
                sum_a += weight * source[a, at]
                sum_b += weight * source[b, at]
                sum_c += weight * source[c, at]
                sum_d += weight * source[d, at]
                tap += 1
            out[a, column], out[b, column], out[c, column], out[d, column] = sum_a, sum_b, sum_c, sum_d


def gradient(volume: np.ndarray, steps: np.ndarray) -> list[np.ndarray]:
    """Central differences, along the axes that have any."""
    axes = [axis for axis in range(3) if volume.shape[axis] > 1]
    return [np.gradient(volume, float(steps[axis]), axis=axis) for axis in axes] or [np.zeros_like(volume)]


def gradient_length(volume: np.ndarray, steps: np.ndarray) -> np.ndarray:
    return np.sqrt(sum(part * part for part in gradient(volume, steps)))
