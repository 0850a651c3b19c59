"""The per-pixel steps of `shapes` and `cues`."""

from numpy import float32

from voxelflow.compiled import helper, kernel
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
    height: Index, width: Index, depths: Planes, path: Planes, s: Real, swing: Planes, ratio_before: Real,
    ratio_after: Real, out: Planes,
) -> None:  # fmt: skip
    """Four slices' signed distances, blended along trajectories by a spline that cannot overshoot."""
    for y in range(first_row(), height, row_step()):
        for x in range(first_column(), width, column_step()):
            ya, xa = float32(y) - start(path, 0, y, x, s, ONE, swing), float32(x) - start(path, 1, y, x, s, ONE, swing)
            yb, xb = ya + path[2, y, x], xa + path[3, y, x]
            a, b = bilinear(depths, 1, ya, xa, height, width), bilinear(depths, 2, yb, xb, height, width)
            before = bilinear(depths, 0, ya - path[0, y, x], xa - path[1, y, x], height, width)
            after = bilinear(depths, 3, yb + path[4, y, x], xb + path[5, y, x], height, width)
            leaving = monotone_slope(b - a, a - before, ratio_before) - (b - a)
            arriving = monotone_slope(b - a, after - b, ratio_after) - (b - a)
            out[y, x] = mix(a, b, s) + s * (ONE - s) * ((ONE - s) * leaving - s * arriving)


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
    height: Index, width: Index, image: Planes, bins: Index, rows: Index, columns: Index, table: Planes, per_row: Real,
    per_column: Real, out: Planes,
) -> None:  # fmt: skip
    """A table over intensity (0 to 1) and position, read at each pixel."""
    for y in range(first_row(), height, row_step()):
        for x in range(first_column(), width, column_step()):
            darker, brighter, share = cell(image[y, x] * float32(bins - 1), bins)
            row, column = float32(y) * per_row, float32(x) * per_column
            dark, bright = (
                bilinear(table, darker, row, column, rows, columns),
                bilinear(table, brighter, row, column, rows, columns),
            )
            out[y, x] = mix(dark, bright, share)
