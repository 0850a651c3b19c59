"""Geodesic distances by raster sweeps over 26 neighbours."""

import numpy as np

from voxelflow.compute.compiled import helper, kernel, smaller

FAR = np.float32(1e12)


def geodesic_distance(
    shape: tuple[int, ...],
    sources: np.ndarray,
    toll: np.ndarray | float,
    relief: np.ndarray | None,
    steps: np.ndarray,
    sweeps: int,
) -> np.ndarray:
    """The cheapest way from the flat indices `sources`, paying `toll` per unit of length and every change in `relief`.

    `steps` is the voxel size. Each sweep lets paths turn back once more.
    """
    distance, padded_toll = _padded(shape, FAR), _padded(shape, toll)
    padded_relief = np.zeros(0, np.float32) if relief is None else _padded(shape, relief)
    inner = distance[1:-1, 1:-1, 1:-1]
    inner[np.unravel_index(sources, shape)] = 0
    offsets = np.indices((3, 3, 3)).reshape(3, -1).T - 1
    half_lengths = (np.linalg.norm(offsets * steps, axis=1) / 2).astype(np.float32).reshape(3, 3, 3)
    for sweep in range(sweeps):
        _sweep(
            distance.ravel(), padded_toll.ravel(), padded_relief.ravel(), distance.shape, half_lengths, sweep % 2 == 0
        )
    return inner


def _padded(shape: tuple[int, ...], values: np.ndarray | float | np.float32) -> np.ndarray:
    """A wall of `FAR` around the volume spares the sweeps all tests for its border."""
    padded = np.full(np.add(shape, 2), FAR)
    padded[1:-1, 1:-1, 1:-1] = values
    return padded


@helper
def _relax(
    distance: np.ndarray, toll: np.ndarray, relief: np.ndarray, start: int, source: int, count: int, halves: np.ndarray
) -> None:
    """Offer `count` voxels the three neighbours around each of the voxels from `source`."""
    out, own_toll, own_relief = distance[start:], toll[start:], relief[start:]
    known, their_toll, their_relief = distance[source - 1 :], toll[source - 1 :], relief[source - 1 :]
    side, middle = halves[0], halves[1]
    if not len(relief):
        for v in range(count):
            left = known[v] + side * (own_toll[v] + their_toll[v])
            centre = known[v + 1] + middle * (own_toll[v] + their_toll[v + 1])
            right = known[v + 2] + side * (own_toll[v] + their_toll[v + 2])
            out[v] = smaller(smaller(out[v], centre), smaller(left, right))
        return
    for v in range(count):
        left = known[v] + side * (own_toll[v] + their_toll[v]) + abs(own_relief[v] - their_relief[v])
        centre = known[v + 1] + middle * (own_toll[v] + their_toll[v + 1]) + abs(own_relief[v] - their_relief[v + 1])
        right = known[v + 2] + side * (own_toll[v] + their_toll[v + 2]) + abs(own_relief[v] - their_relief[v + 2])
        out[v] = smaller(smaller(out[v], centre), smaller(left, right))


@helper
def _scan(distance: np.ndarray, toll: np.ndarray, relief: np.ndarray, start: int, count: int, half: np.float32) -> None:
    """Along one row, both ways at once: the two chains of additions overlap in the processor."""
    rightwards = leftwards = FAR
    for n in range(count):
        a, b = np.uint64(start + n), np.uint64(start + count - 1 - n)
        before, after = np.uint64(start + n - 1), np.uint64(start + count - n)
        right_step, left_step = half * (toll[a] + toll[before]), half * (toll[b] + toll[after])
        if len(relief):
            right_step += abs(relief[a] - relief[before])
            left_step += abs(relief[b] - relief[after])
        rightwards = smaller(distance[a], rightwards + right_step)
        distance[a] = rightwards
        leftwards = smaller(distance[b], leftwards + left_step)
        distance[b] = leftwards


@kernel
def _sweep(
    distance: np.ndarray, toll: np.ndarray, relief: np.ndarray, shape: tuple[int, ...], halves: np.ndarray, up: bool
) -> None:
    """Slice by slice, and within each slice row by row."""
    depth, height, width = shape
    plane = height * width
    for n in range(1, depth - 1):
        first = (n if up else depth - 1 - n) * plane + 1
        for dj in range(3 if n > 1 else 0):
            source = first + dj * width + (-plane if up else plane)
            _relax(distance, toll, relief, first + width, source, plane - 2 * width - 2, halves[0, dj])
        for m in range(1, height - 1):
            row = first + (m if up else height - 1 - m) * width
            _relax(distance, toll, relief, row, row + (-width if up else width), width - 2, halves[1, 0])
            _scan(distance, toll, relief, row, width - 2, halves[1, 1, 0])
