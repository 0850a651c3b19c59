"""Smoothing complex volumes in a time that does not depend on the width, optionally along with their fringes."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from voxelflow.compiled import helper, kernel, kernel_input
from voxelflow.runtime import Runtime

LANES = 32
PASSES = 2
VOXELS_PER_TASK = 150_000
SAMPLES = 20_000
MAD_TO_SIGMA = 1.4826
# Keeps the tails clear of denormal numbers, which are slow.
FLOOR = np.float32(1e-12)
ONE = np.float32(1)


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
    return values * (1 / np.maximum(abs(values), FLOOR))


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


def smooth(volume: np.ndarray, widths: Sequence[float], runtime: Runtime, reach: np.ndarray | None = None) -> np.ndarray:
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
    strides = np.array([volume[0].size, volume.shape[2], 1], np.uint64)[list(order)]
    flat = np.frombuffer(volume.data, np.complex64)
    reaches = kernel_input(() if reach is None else reach, np.float32).ravel()
    advances = kernel_input(() if turns is None else turns, np.complex64).ravel()

    def sweep(start: int, stop: int) -> None:
        scratch = np.ones((5, length * LANES), np.float32)
        _sweep(flat, reaches, advances, np.float32(PASSES / width**2), strides, start, stop, lines, scratch)

    runtime.map_ranges(sweep, sheets, VOXELS_PER_TASK // (length * lines))


@kernel
def _sweep(
    volume: np.ndarray,
    reach: np.ndarray,
    turns: np.ndarray,
    sharpness: np.float32,
    strides: np.ndarray,
    start: int,
    stop: int,
    lines: int,
    scratch: np.ndarray,
) -> None:
    """Copy `LANES` lines side by side into the scratch rows, so that their recursions vectorise along any axis."""
    real, imaginary, decay, cosine, sine = scratch[0], scratch[1], scratch[2], scratch[3], scratch[4]
    length = len(real) // LANES
    for sheet in range(start, stop):
        for first in range(0, lines, LANES):
            count, corner = np.uint64(min(LANES, lines - first)), np.uint64(sheet * strides[0] + first * strides[2])
            for n in range(length):
                at, row = corner + np.uint64(n) * strides[1], np.uint64(n * LANES)
                for lane in range(count):
                    value = volume[at + lane * strides[2]]
                    real[row + lane], imaginary[row + lane] = value.real + FLOOR, value.imag + FLOOR
                for lane in range(count if len(reach) else np.uint64(0)):
                    decay[row + lane] = reach[at + lane * strides[2]]
                for lane in range(count if len(turns) else np.uint64(0)):
                    value = turns[at + lane * strides[2]]
                    cosine[row + lane], sine[row + lane] = value.real, value.imag
            if not len(reach):
                decay[:] = ONE
            _decays(decay, sharpness)
            if len(turns):
                _normalise(cosine, sine)
            for _ in range(PASSES):
                _there_and_back(real, imaginary, decay, cosine, sine, ONE if len(turns) else np.float32(0))
            for n in range(length):
                at, row = corner + np.uint64(n) * strides[1], np.uint64(n * LANES)
                for lane in range(count):
                    volume[at + lane * strides[2]] = complex(real[row + lane], imaginary[row + lane])
            real[:], imaginary[:] = ONE, ONE


@helper
def _decays(reach: np.ndarray, sharpness: np.float32) -> None:
    """A two-sided exponential that falls by `a` each voxel has the variance 2a / (1 - a)^2."""
    for v in range(len(reach)):
        q = sharpness / (reach[v] * reach[v] + np.float32(1e-6))
        reach[v] = ONE / (ONE + q + np.sqrt(q * (q + ONE + ONE)))


@helper
def _normalise(cosine: np.ndarray, sine: np.ndarray) -> None:
    for v in range(len(cosine)):
        factor = ONE / np.sqrt(cosine[v] * cosine[v] + sine[v] * sine[v] + FLOOR * FLOOR)
        cosine[v], sine[v] = cosine[v] * factor, sine[v] * factor


@helper
def _there_and_back(
    real: np.ndarray, imaginary: np.ndarray, decay: np.ndarray, cosine: np.ndarray, sine: np.ndarray, turning: np.float32
) -> None:
    """The ends are scaled as if zeros lay beyond them."""
    last = len(real) - LANES
    for v in range(LANES):
        real[v], imaginary[v] = real[v] * (ONE - decay[v]), imaginary[v] * (ONE - decay[v])
    for at in range(0, last, LANES):
        to = at + LANES
        _carry(real[to:], imaginary[to:], real[at:], imaginary[at:], decay[at:], cosine[at:], sine[at:], turning)
    for v in range(last, last + LANES):
        real[v], imaginary[v] = real[v] / (ONE + decay[v]), imaginary[v] / (ONE + decay[v])
    for at in range(last, 0, -LANES):
        to = at - LANES
        _carry(real[to:], imaginary[to:], real[at:], imaginary[at:], decay[to:], cosine[to:], sine[to:], -turning)


@helper
def _carry(
    real: np.ndarray,
    imaginary: np.ndarray,
    from_real: np.ndarray,
    from_imaginary: np.ndarray,
    decay: np.ndarray,
    cosine: np.ndarray,
    sine: np.ndarray,
    direction: np.float32,
) -> None:
    for v in range(min(LANES, len(real))):
        c, s, x, y = cosine[v], direction * sine[v], from_real[v], from_imaginary[v]
        real[v] += decay[v] * (c * x - s * y - real[v])
        imaginary[v] += decay[v] * (s * x + c * y - imaginary[v])
