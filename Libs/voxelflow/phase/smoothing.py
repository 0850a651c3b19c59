"""Smoothing complex volumes in a time that does not depend on the width, optionally along with their fringes."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from voxelflow.compiled import helper, kernel, kernel_input
from voxelflow.runtime import Runtime
from voxelflow.solver.arithmetic import ONE, Real

Row = np.ndarray
Index = np.uint64  # unsigned indices let loops vectorise

LANES = 32
STEP = Index(LANES)
PASSES = 2
VOXELS_PER_TASK = 150_000
SAMPLES = 20_000
MAD_TO_SIGMA = 1.4826
# Keeps the tails clear of denormal numbers, which are slow.
FLOOR = np.float32(1e-12)


def by_slices(runtime: Runtime, function: Callable[..., Any], out: np.ndarray, *volumes: np.ndarray) -> np.ndarray:
    """`out[:] = function(*volumes)`, a few slices at a time, on all threads and without large temporaries."""

    def fill(start: int, stop: int) -> None:
        out[start:stop] = function(*(volume[start:stop] for volume in volumes))

    runtime.map_ranges(fill, len(out), VOXELS_PER_TASK // out[0].size)
    return out


def phasor(angle: np.ndarray) -> np.ndarray:
    result = np.empty(angle.shape, np.complex64)
    result.real, result.imag = np.cos(angle), np.sin(angle)
    return result


def unit(values: np.ndarray) -> np.ndarray:
    return values * (1 / np.maximum(abs(values), 1e-30))


def wrapped(angle: np.ndarray) -> np.ndarray:
    return angle - 2 * np.pi * np.rint(angle * (0.5 / np.pi))


def sample(values: np.ndarray) -> np.ndarray:
    return values.ravel()[:: values.size // SAMPLES | 1]


def neighbour_products(signal: np.ndarray, axis: int, out: np.ndarray | None = None) -> np.ndarray:
    """Their angle is the phase's advance to the next voxel. The last layer is zero."""
    products = np.empty_like(signal) if out is None else out
    lines, inner = np.moveaxis(signal, axis, 0), np.moveaxis(products, axis, 0)
    np.multiply(lines[1:], np.conjugate(lines[:-1], out=inner[:-1]), out=inner[:-1])
    inner[-1] = 0
    return products


def smooth(
    volume: np.ndarray, widths: Sequence[float], runtime: Runtime, reach: np.ndarray | None = None
) -> np.ndarray:
    """In place, with a bell whose standard deviation is `widths * reach` voxels."""
    for axis, width in enumerate(widths):
        smooth_along(volume, axis, width, runtime, reach)
    return volume


def smooth_along(
    volume: np.ndarray,
    axis: int,
    width: float,
    runtime: Runtime,
    reach: np.ndarray | None = None,
    turns: np.ndarray | None = None,
) -> None:
    """The angle of `turns` is how far the phase advances to the next voxel. Fringes that follow it are not damped."""
    if volume.shape[axis] == 1 or not width:
        return
    order = ((1, 0, 2), (0, 1, 2), (0, 2, 1))[axis]
    sheets, length, lines = (volume.shape[n] for n in order)
    strides = np.array([volume[0].size, volume.shape[2], 1])[list(order)]
    parts = np.frombuffer(volume.data, np.float32)
    reaches = kernel_input(() if reach is None else reach, np.float32).ravel()
    advances = kernel_input(() if turns is None else turns, np.complex64).ravel().view(np.float32)

    def sweep(start: int, stop: int) -> None:
        scratch = np.ones((6, length * LANES), np.float32)
        _sweep(parts, reaches, advances, np.float32(PASSES / width**2), strides, start, stop, lines, scratch)

    runtime.map_ranges(sweep, sheets, VOXELS_PER_TASK // (length * lines))


@kernel
def _sweep(
    volume: Row,
    reach: Row,
    turns: Row,
    sharpness: np.float32,
    strides: np.ndarray,
    start: int,
    stop: int,
    lines: int,
    scratch: np.ndarray,
) -> None:
    """Copy `LANES` lines side by side into the scratch rows, so that their recursions vectorise along any axis."""
    real, imaginary, reaches, cosine, sine, decay = (
        scratch[0],
        scratch[1],
        scratch[2],
        scratch[3],
        scratch[4],
        scratch[5],
    )
    for sheet in range(start, stop):
        for first in range(0, lines, LANES):
            count, corner = min(LANES, lines - first), sheet * strides[0] + first * strides[2]
            _load_pairs(real, imaginary, volume[2 * corner :], strides, count)
            if len(reach):
                _load(reaches, reach[corner:], strides, count)
            _decays(decay, reaches, sharpness)
            if len(turns):
                _load_pairs(cosine, sine, turns[2 * corner :], strides, count)
                _normalise(cosine, sine)
            for _ in range(PASSES):
                _there_and_back(real, imaginary, decay, cosine, sine, np.float32(len(turns) > 0))
            _store_pairs(volume[2 * corner :], real, imaginary, strides, count)


@helper
def _load(out: Row, source: Row, strides: np.ndarray, count: int) -> None:
    along, across = Index(strides[1]), Index(strides[2])
    for n in range(Index(len(out) // LANES)):
        for lane in range(Index(count)):
            out[n * STEP + lane] = source[n * along + lane * across]


@helper
def _load_pairs(real: Row, imaginary: Row, source: Row, strides: np.ndarray, count: int) -> None:
    along, across = Index(2 * strides[1]), Index(2 * strides[2])
    for n in range(Index(len(real) // LANES)):
        for lane in range(Index(count)):
            at = n * along + lane * across
            real[n * STEP + lane], imaginary[n * STEP + lane] = source[at] + FLOOR, source[at + Index(1)] + FLOOR
        for lane in range(Index(count), STEP):
            real[n * STEP + lane] = imaginary[n * STEP + lane] = ONE


@helper
def _store_pairs(out: Row, real: Row, imaginary: Row, strides: np.ndarray, count: int) -> None:
    along, across = Index(2 * strides[1]), Index(2 * strides[2])
    for n in range(Index(len(real) // LANES)):
        for lane in range(Index(count)):
            at = n * along + lane * across
            out[at], out[at + Index(1)] = real[n * STEP + lane], imaginary[n * STEP + lane]


@helper
def _decays(decay: Row, reach: Row, sharpness: np.float32) -> None:
    """A two-sided exponential that falls by `a` each voxel has the variance 2a / (1 - a)^2."""
    for v in range(len(reach)):
        square = reach[v] * reach[v]
        decay[v] = square / (square + sharpness + np.sqrt(sharpness * (sharpness + square + square)))


@helper
def _normalise(cosine: Row, sine: Row) -> None:
    for v in range(len(cosine)):
        factor = ONE / np.sqrt(cosine[v] * cosine[v] + sine[v] * sine[v] + FLOOR * FLOOR)
        cosine[v], sine[v] = cosine[v] * factor, sine[v] * factor


@helper
def _there_and_back(real: Row, imaginary: Row, decay: Row, cosine: Row, sine: Row, turning: np.float32) -> None:
    """The ends are scaled as if zeros lay beyond them."""
    last = Index(len(real) - LANES)
    for v in range(STEP):
        real[v], imaginary[v] = real[v] * (ONE - decay[v]), imaginary[v] * (ONE - decay[v])
    for v in range(last):
        _carry(real, imaginary, v, v + STEP, decay[v], cosine[v], turning * sine[v])
    for v in range(last, last + STEP):
        real[v], imaginary[v] = real[v] / (ONE + decay[v]), imaginary[v] / (ONE + decay[v])
    for back in range(last):
        to = last - Index(1) - back
        _carry(real, imaginary, to + STEP, to, decay[to], cosine[to], -turning * sine[to])


@helper
def _carry(real: Row, imaginary: Row, source: Any, to: Any, decay: Real, cosine: Real, sine: Real) -> None:
    x, y = real[source], imaginary[source]
    real[to] += decay * (cosine * x - sine * y - real[to])
    imaginary[to] += decay * (sine * x + cosine * y - imaginary[to])
