"""Smoothing complex volumes in a time that does not depend on the width, optionally along with their fringes."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from voxelflow.compute.compiled import helper, kernel, kernel_input
from voxelflow.compute.runtime import Runtime
from voxelflow.phase.phasors import VOXELS_PER_TASK, Index, Row
from voxelflow.solver.arithmetic import ONE, Real

LANES = 32
STEP = Index(LANES)
PASSES = 2
# Keeps the tails clear of denormal numbers, which are slow.
FLOOR = np.float32(1e-12)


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
    """The angle of `turns` is how far the phase advances to the next voxel. Fringes that follow it are not damped.

    Along any axis, `turns` may have one value for every two voxels.
    """
    if volume.shape[axis] == 1 or not width:
        return
    order = ((1, 0, 2), (0, 1, 2), (0, 2, 1))[axis]
    sheets, length, lines = (volume.shape[n] for n in order)
    strides = np.array([volume[0].size, volume.shape[2], 1])[list(order)]
    grid = volume if turns is None else turns
    coarse = np.array([[grid[0].size, grid.shape[2], 1], np.less(grid.shape, volume.shape)])[:, order].ravel()
    parts = np.frombuffer(volume.data, np.float32)
    reaches = kernel_input(() if reach is None else reach, np.float32).ravel()
    advances = kernel_input(() if turns is None else turns, np.complex64).ravel()

    def sweep(start: int, stop: int) -> None:
        scratch = np.ones((6, length * LANES), np.float32)
        _sweep(parts, reaches, advances, np.float32(PASSES / width**2), strides, coarse, start, stop, lines, scratch)

    runtime.map_ranges(sweep, sheets, VOXELS_PER_TASK // (length * lines))


@kernel
def _sweep(
    volume: Row,
    reach: Row,
    turns: Row,
    sharpness: np.float32,
    strides: np.ndarray,
    coarse: np.ndarray,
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
                at = (sheet >> coarse[3]) * coarse[0] + (first >> coarse[5]) * coarse[2]
                _load_turns(cosine, sine, turns[at:], coarse, count)
                _normalise(cosine, sine)
            for _ in range(PASSES):
                _there_and_back(real, imaginary, decay, cosine, sine, len(turns) > 0)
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
def _load_turns(cosine: Row, sine: Row, source: Row, coarse: np.ndarray, count: int) -> None:
    """`coarse` holds the source's strides, and then 1 for each axis that it has halved."""
    along, across, rows, lanes = Index(coarse[1]), Index(coarse[2]), Index(coarse[4]), Index(coarse[5])
    for n in range(Index(len(cosine) // LANES)):
        for lane in range(Index(count)):
            turn = source[(n >> rows) * along + (lane >> lanes) * across]
            cosine[n * STEP + lane], sine[n * STEP + lane] = turn.real + FLOOR, turn.imag + FLOOR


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
def _there_and_back(real: Row, imaginary: Row, decay: Row, cosine: Row, sine: Row, turning: bool) -> None:
    """The ends are scaled as if zeros lay beyond them."""
    last = Index(len(real) - LANES)
    for v in range(STEP):
        real[v], imaginary[v] = real[v] * (ONE - decay[v]), imaginary[v] * (ONE - decay[v])
    for v in range(last):
        _carry(real, imaginary, v, v + STEP, decay[v], cosine[v], sine[v], turning)
    for v in range(last, last + STEP):
        real[v], imaginary[v] = real[v] / (ONE + decay[v]), imaginary[v] / (ONE + decay[v])
    for back in range(last):
        to = last - Index(1) - back
        _carry(real, imaginary, to + STEP, to, decay[to], cosine[to], -sine[to], turning)


@helper
def _carry(
    real: Row, imaginary: Row, source: Any, to: Any, decay: Real, cosine: Real, sine: Real, turning: bool
) -> None:
    x, y = real[source], imaginary[source]
    if turning:
        x, y = cosine * x - sine * y, sine * x + cosine * y
    real[to] += decay * (x - real[to])
    imaginary[to] += decay * (y - imaginary[to])
