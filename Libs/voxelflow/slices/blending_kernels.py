"""The per-pixel steps of `trust` and `blending`.

`pair` holds the channels of the slices on either side of a gap, and `outer` those of the next slices out.
`path` holds the motions from the slice before the gap, across it, and to the slice after it.
"""
# ruff: noqa: PLW3301 - in kernels, min and max take two numbers

from numpy import float32, int32

from voxelflow.compute.compiled import helper, kernel
from voxelflow.slices.sampling_kernels import (
    HALF,
    ONE,
    Index,
    Planes,
    Real,
    beside,
    bicubic,
    bilinear,
    binomial,
    column_step,
    first_column,
    first_row,
    mix,
    row_step,
)

STILL, BEND, SWING_IN_PLACE, SWING_IN_MOTION, SOFTEN = range(5)


@kernel
def follow(height: Index, width: Index, motion: Planes, beyond: Planes, side: Real, out: Planes) -> None:
    """A neighbouring gap's motion `beyond`, where trajectories cross its middle. `side` is -1/2 or 1/2."""
    for y in range(first_row(), height, row_step()):
        for x in range(first_column(), width, column_step()):
            row, column = float32(y) + side * motion[0, y, x], float32(x) + side * motion[1, y, x]
            down = side * bilinear(beyond, 0, row, column, height, width)
            across = side * bilinear(beyond, 1, row, column, height, width)
            out[0, y, x] = bilinear(beyond, 0, row + down, column + across, height, width)
            out[1, y, x] = bilinear(beyond, 1, row + down, column + across, height, width)


@kernel
def add_contrasts(height: Index, width: Index, channels: Index, pair: Planes, sizes: Planes) -> None:
    """Add the size of the slices' difference, of its finest detail, and of their sum's finest detail."""
    for first in range(channels):
        second = first + channels
        for y in range(first_row(), height, row_step()):
            up, down = beside(y, height)
            for x in range(first_column(), width - 2, column_step()):
                before = pair[first, y, x + 1] - binomial(pair, first, up, y, down, x)
                after = pair[second, y, x + 1] - binomial(pair, second, up, y, down, x)
                sizes[0, y, x + 1] += abs(pair[second, y, x + 1] - pair[first, y, x + 1])
                sizes[1, y, x + 1] += abs(after - before)
                sizes[2, y, x + 1] += abs(after + before)


@kernel
def local_range(height: Index, width: Index, count: Index, planes: Planes, low: Planes, high: Planes) -> None:
    for n in range(count):
        for y in range(first_row(), height, row_step()):
            up, down = beside(y, height)
            for x in range(first_column(), width, column_step()):
                least, _median, most = ranks(planes, n, up, y, down, x, width)
                low[n, y, x] = least
                high[n, y, x] = most


@helper
def ordered(a: Real, b: Real, c: Real) -> tuple[Real, Real, Real]:
    low, high = min(a, b), max(a, b)
    return min(low, c), max(low, min(high, c)), max(high, c)


@helper
def ranks(
    planes: Planes, n: Index, up: Index, y: Index, down: Index, x: Index, width: Index
) -> tuple[Real, Real, Real]:
    """The minimum, median and maximum of 3 x 3 pixels."""
    left, right = beside(x, width)
    a, b, c = ordered(planes[n, up, left], planes[n, y, left], planes[n, down, left])
    d, e, f = ordered(planes[n, up, x], planes[n, y, x], planes[n, down, x])
    g, h, i = ordered(planes[n, up, right], planes[n, y, right], planes[n, down, right])
    median = middle(max(a, max(d, g)), middle(b, e, h), min(c, min(f, i)))
    return min(a, min(d, g)), median, max(c, max(f, i))


@helper
def middle(a: Real, b: Real, c: Real) -> Real:
    return max(min(a, b), min(max(a, b), c))


@helper
def nearest(position: Real, size: Index) -> Index:
    return max(int32(min(position + HALF, float32(size - 1))), int32(0))


@helper
def start(path: Planes, axis: Index, y: Index, x: Index, s: Real, bend: Real, swing: Planes) -> Real:
    """How far back a trajectory crosses the first slice. `swing` weighs its four slices."""
    before, across, after = path[axis, y, x], path[2 + axis, y, x], path[4 + axis, y, x]
    return s * across + bend * (swing[2] * across + swing[3] * (across + after) - swing[0] * before)


@kernel
def blend(
    height: Index, width: Index, channels: Index, pair: Planes, outer: Planes, low: Planes, high: Planes,
    path: Planes, gates: Planes, s: Real, swing: Planes, swing_in_place: Planes, out: Planes,
) -> None:  # fmt: skip
    """The slice at the share `s` of the gap, and the range that it must keep to: three planes for each channel."""
    for first in range(channels):
        second = first + channels
        for y in range(first_row(), height, row_step()):
            for x in range(first_column(), width, column_step()):
                ya = float32(y) - start(path, 0, y, x, s, gates[BEND, y, x], swing)
                xa = float32(x) - start(path, 1, y, x, s, gates[BEND, y, x], swing)
                yb, xb = ya + path[2, y, x], xa + path[3, y, x]
                a, b = bicubic(pair, first, ya, xa, height, width), bicubic(pair, second, yb, xb, height, width)
                before = bilinear(outer, first, ya - path[0, y, x], xa - path[1, y, x], height, width)
                after = bilinear(outer, second, yb + path[4, y, x], xb + path[5, y, x], height, width)
                curve = swing[0] * (before - a) + swing[2] * (b - a) + swing[3] * (after - a)
                moved = mix(a, b, s) + gates[SWING_IN_MOTION, y, x] * curve
                here, there = pair[first, y, x], pair[second, y, x]
                in_place = mix(here, there, s) + gates[SWING_IN_PLACE, y, x] * swing_in_place[first, y, x]
                out[first, y, x] = mix(moved, in_place, gates[STILL, y, x])
                ja, ia, jb, ib = nearest(ya, height), nearest(xa, width), nearest(yb, height), nearest(xb, width)
                out[second, y, x] = min(min(low[first, ja, ia], low[second, jb, ib]), min(here, there))
                out[second + channels, y, x] = max(max(high[first, ja, ia], high[second, jb, ib]), max(here, there))


@kernel
def finish(height: Index, width: Index, channels: Index, blended: Planes, gates: Planes, s: Real, out: Planes) -> None:
    """Move towards the 3 x 3 median, most in the middle of the gap, and stay within range."""
    share = float32(4) * s * (ONE - s)
    for n in range(channels):
        for y in range(first_row(), height, row_step()):
            up, down = beside(y, height)
            for x in range(first_column(), width, column_step()):
                _least, median, _most = ranks(blended, n, up, y, down, x, width)
                value = mix(blended[n, y, x], median, share * gates[SOFTEN, y, x])
                out[n, y, x] = min(max(value, blended[n + channels, y, x]), blended[n + 2 * channels, y, x])


@kernel
def trace(height: Index, width: Index, path: Planes, gates: Planes, s: Real, swing: Planes, ends: Planes) -> None:
    """Where each pixel's trajectory, as far as it is trusted, crosses the two slices: y and x for each."""
    for axis in range(2):
        for y in range(first_row(), height, row_step()):
            for x in range(first_column(), width, column_step()):
                trusted = min(ONE, float32(2) * (ONE - gates[STILL, y, x]))
                first = float32(x if axis else y) - trusted * start(path, axis, y, x, s, gates[BEND, y, x], swing)
                ends[axis, y, x] = first
                ends[2 + axis, y, x] = first + trusted * path[2 + axis, y, x]
