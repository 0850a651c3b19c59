"""The per-pixel steps of `shapes` and `cues`."""

from numpy import float32

from voxelflow.compute.compiled import helper, kernel
from voxelflow.slices.blending_kernels import start
from voxelflow.slices.sampling_kernels import (
    ONE,
    QUARTER,
    THREE,
    ZERO,
    Index,
    Planes,
    Real,
    bilinear,
    cell,
    column_step,
    first_column,
    first_row,
    mix,
    row_step,
)

REACH = 2
NEAR = float32(3)  # pixels from an outline; further away, a straight blend will do


@helper
def monotone_slope(across: Real, beyond: Real, ratio: Real) -> Real:
    """Fritsch and Butland's slope at a knot. `ratio` is this gap's length over the next one's; 0 for none."""
    if ratio == ZERO:
        return across
    if across * beyond <= ZERO:
        return ZERO
    share = (ONE + ONE / (ONE + ratio)) / THREE
    return across * beyond * ratio / mix(across, beyond * ratio, share)


@kernel
def morph(
    height: Index, width: Index, top: Index, left: Index, rows: Index, columns: Index, depths: Planes, path: Planes,
    s: Real, swing: Planes, ratio_before: Real, ratio_after: Real, out: Planes,
) -> None:  # fmt: skip
    """Four slices' signed distances, blended along trajectories by a spline that cannot overshoot.

    `out` is the part of a slice of `rows` by `columns` that begins at `top` and `left`.
    """
    for j in range(first_row(), height, row_step()):
        for i in range(first_column(), width, column_step()):
            y, x = max(top + j, 0), max(left + i, 0)
            ya, xa = float32(y) - start(path, 0, y, x, s, ONE, swing), float32(x) - start(path, 1, y, x, s, ONE, swing)
            yb, xb = ya + path[2, y, x], xa + path[3, y, x]
            a, b = bilinear(depths, 1, ya, xa, rows, columns), bilinear(depths, 2, yb, xb, rows, columns)
            out[j, i] = mix(a, b, s)
            if min(a, b) < NEAR and max(a, b) > -NEAR:
                before = bilinear(depths, 0, ya - path[0, y, x], xa - path[1, y, x], rows, columns)
                after = bilinear(depths, 3, yb + path[4, y, x], xb + path[5, y, x], rows, columns)
                leaving = monotone_slope(b - a, a - before, ratio_before) - (b - a)
                arriving = monotone_slope(b - a, after - b, ratio_after) - (b - a)
                out[j, i] += s * (ONE - s) * ((ONE - s) * leaving - s * arriving)


@kernel
def move(height: Index, width: Index, carried: Planes, motion: Planes, direction: Real, padded: Planes) -> None:
    """Three planes moved on by one slice, with a border of `REACH`, which `height` and `width` include."""
    rows, columns = height - 2 * REACH, width - 2 * REACH
    for y in range(first_row(), height, row_step()):
        j = max(min(y - REACH, rows - 1), 0)
        for x in range(first_column(), width, column_step()):
            i = max(min(x - REACH, columns - 1), 0)
            row, column = float32(j) - direction * motion[0, j, i], float32(i) - direction * motion[1, j, i]
            padded[0, y, x] = bilinear(carried, 0, row, column, rows, columns)
            padded[1, y, x] = bilinear(carried, 1, row, column, rows, columns)
            padded[2, y, x] = bilinear(carried, 2, row, column, rows, columns)


@kernel
def vote(height: Index, width: Index, padded: Planes, image: Planes, sharpness: Real, out: Planes) -> None:
    """Each pixel takes its membership from the nearby pixels of the moved slice that look like it."""
    for y in range(first_row(), height, row_step()):
        for x in range(first_column(), width, column_step()):
            votes, total, here = ZERO, float32(1e-30), image[y, x]
            for j in range(2 * REACH + 1):
                for i in range(2 * REACH + 1):
                    unlike = sharpness * (here - padded[0, y + j, x + i])
                    far = QUARTER * float32((j - REACH) * (j - REACH) + (i - REACH) * (i - REACH))
                    weight = ONE / (ONE + far + unlike * unlike)
                    votes += weight * weight * weight * padded[2, y + j, x + i]
                    total += weight * weight * weight
            out[y, x] = votes / total


@kernel
def look_up(
    height: Index, width: Index, count: Index, image: Planes, bins: Index, rows: Index, columns: Index, table: Planes,
    per_row: Real, per_column: Real, out: Planes,
) -> None:  # fmt: skip
    """A table over intensity (0 to 1) and position, read at each pixel."""
    for y in range(first_row(), height, row_step()):
        for x in range(first_column(), width, column_step()):
            row, column = float32(y) * per_row, float32(x) * per_column
            for plane in range(count):
                darker, brighter, share = cell(image[plane, y, x] * float32(bins - 1), bins)
                dark = bilinear(table, darker, row, column, rows, columns)
                out[plane, y, x] = mix(dark, bilinear(table, brighter, row, column, rows, columns), share)
