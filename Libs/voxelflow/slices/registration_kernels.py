"""The per-pixel steps of `registration`. A motion is two planes, along y and x, in pixels."""

from numpy import float32

from voxelflow.compiled import helper, kernel
from voxelflow.slices.sampling_kernels import (
    HALF,
    ONE,
    TWO,
    ZERO,
    Index,
    Planes,
    Real,
    beside,
    bilinear,
    column_step,
    first_column,
    first_row,
    mix,
    row_step,
)

JITTER = float32(0.2)  # how far edges disagree even when they correspond, in square pixels


@kernel
def warp_pair(
    height: Index, width: Index, channels: Index, pair: Planes, motion: Planes, s: Real, warped: Planes
) -> None:
    """Both slices moved to the share `s` of the gap. `pair` holds the first one's channels, then the second's."""
    for plane in range(2 * channels):
        share = -s if plane < channels else ONE - s
        for y in range(first_row(), height, row_step()):
            for x in range(first_column(), width, column_step()):
                row, column = float32(y) + share * motion[0, y, x], float32(x) + share * motion[1, y, x]
                warped[plane, y, x] = bilinear(pair, plane, row, column, height, width)


@kernel
def add_mismatch(
    height: Index, width: Index, channels: Index, warped: Planes, motion: Planes, s: Real, system: Planes
) -> None:
    """Add the squared difference, linearised in the motion: its matrix (3 planes), right side (2) and value."""
    for first in range(channels):
        second = first + channels
        for y in range(first_row(), height, row_step()):
            up, down = beside(y, height)
            for x in range(first_column(), width, column_step()):
                left, right = beside(x, width)
                gy = HALF * mix(
                    warped[second, down, x] - warped[second, up, x], warped[first, down, x] - warped[first, up, x], s
                )
                gx = HALF * mix(
                    warped[second, y, right] - warped[second, y, left],
                    warped[first, y, right] - warped[first, y, left],
                    s,
                )
                difference = warped[second, y, x] - warped[first, y, x]
                target = gy * motion[0, y, x] + gx * motion[1, y, x] - difference
                system[0, y, x] += gy * gy
                system[1, y, x] += gy * gx
                system[2, y, x] += gx * gx
                system[3, y, x] += gy * target
                system[4, y, x] += gx * target
                system[5, y, x] += difference * difference


@helper
def laplacian_at(padded: Planes, plane: Index, up: Index, y: Index, down: Index, x: Index, width: Index) -> Real:
    """Negated, with no flux through the border. A column of zeros on either side lets the loops vectorise."""
    neighbours = TWO + (ONE if x > 0 else ZERO) + (ONE if x < width - 1 else ZERO)
    vertical = padded[plane, up, x + 1] + padded[plane, down, x + 1]
    return neighbours * padded[plane, y, x + 1] - vertical - padded[plane, y, x] - padded[plane, y, x + 2]


@kernel
def bending(height: Index, width: Index, padded: Planes, curvature: Real, tension: Real, out: Planes) -> None:
    """The field whose Laplacian is the regulariser's gradient."""
    for plane in range(2):
        for y in range(first_row(), height, row_step()):
            up, down = beside(y, height)
            for x in range(first_column(), width, column_step()):
                laplacian = laplacian_at(padded, plane, up, y, down, x, width)
                out[plane, y, x + 1] = curvature * laplacian + tension * padded[plane, y, x + 1]


@kernel
def descend(
    height: Index, width: Index, padded: Planes, bent: Planes, system: Planes, momentum: Real, previous: Planes
) -> None:
    """One heavy-ball step from `padded`, written over `previous`.

    `system` holds the diagonal of the data term's matrix, the off-diagonal, the right side and the step sizes.
    """
    for plane in range(2):
        for y in range(first_row(), height, row_step()):
            up, down = beside(y, height)
            for x in range(first_column(), width, column_step()):
                here = padded[plane, y, x + 1]
                pull = (
                    system[3 + plane, y, x] - system[plane, y, x] * here - system[2, y, x] * padded[1 - plane, y, x + 1]
                )
                force = pull - laplacian_at(bent, plane, up, y, down, x, width)
                inertia = momentum * (here - previous[plane, y, x + 1])
                previous[plane, y, x + 1] = here + inertia + system[5 + plane, y, x] * force


@kernel
def weigh(
    height: Index, width: Index, mismatch: Planes, misfit: Planes, floor: Real, prior_y: Real, prior_x: Real,
    damping: Real, system: Planes,
) -> None:  # fmt: skip
    """The system that `descend` solves: the mismatch over its own local variance, and a pull towards no motion."""
    for y in range(first_row(), height, row_step()):
        for x in range(first_column(), width, column_step()):
            weight = ONE / (misfit[0, y, x] + JITTER * (mismatch[0, y, x] + mismatch[2, y, x]) + floor)
            yy, xx = weight * mismatch[0, y, x] + prior_y, weight * mismatch[2, y, x] + prior_x
            yx = weight * mismatch[1, y, x]
            system[0, y, x] = yy
            system[1, y, x] = xx
            system[2, y, x] = yx
            system[3, y, x] = weight * mismatch[3, y, x]
            system[4, y, x] = weight * mismatch[4, y, x]
            system[5, y, x] = ONE / (yy + abs(yx) + damping)
            system[6, y, x] = ONE / (xx + abs(yx) + damping)
