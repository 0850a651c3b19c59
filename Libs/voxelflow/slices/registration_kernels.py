"""The per-pixel steps of `registration`. A motion is two planes, along y and x, in pixels."""

from numpy import float32, int32

from voxelflow.compute.compiled import helper, kernel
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

STEPS = 16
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
                warped[plane, y, x] = (
                    pair[plane, y, x] if share == ZERO else bilinear(pair, plane, row, column, height, width)
                )


@kernel
def linearise(height: Index, width: Index, warped: Planes, first: Index, second: Index, s: Real, out: Planes) -> None:
    """The slope along y and x and the difference of two warped planes, in all but the first and last column."""
    for y in range(first_row(), height, row_step()):
        up, down = beside(y, height)
        for x in range(first_column(), width - 2, column_step()):
            ahead = warped[second, down, x + 1] - warped[second, up, x + 1]
            out[0, y, x + 1] = HALF * mix(ahead, warped[first, down, x + 1] - warped[first, up, x + 1], s)
        for x in range(first_column(), width - 2, column_step()):
            ahead = warped[second, y, x + 2] - warped[second, y, x]
            out[1, y, x + 1] = HALF * mix(ahead, warped[first, y, x + 2] - warped[first, y, x], s)
            out[2, y, x + 1] = warped[second, y, x + 1] - warped[first, y, x + 1]


@kernel
def add_products(height: Index, width: Index, factors: Planes, mismatch: Planes) -> None:
    """Add the six products of three planes: 00, 01, 02, 11, 12, 22."""
    product = int32(0)
    for first in range(3):
        for second in range(first, 3):
            for y in range(first_row(), height, row_step()):
                for x in range(first_column(), width, column_step()):
                    mismatch[product, y, x] += factors[first, y, x] * factors[second, y, x]
            product += 1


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
    height: Index, width: Index, mismatch: Planes, misfit: Planes, motion: Planes, floor: Real, prior_y: Real,
    prior_x: Real, damping: Real, system: Planes,
) -> None:  # fmt: skip
    """The system that `descend` solves: the mismatch over its own local variance, and a pull towards no motion."""
    for y in range(first_row(), height, row_step()):
        for x in range(first_column(), width, column_step()):
            weight = ONE / (misfit[0, y, x] + JITTER * (mismatch[0, y, x] + mismatch[3, y, x]) + floor)
            yy, yx, xx = weight * mismatch[0, y, x], weight * mismatch[1, y, x], weight * mismatch[3, y, x]
            system[0, y, x] = yy + prior_y
            system[1, y, x] = xx + prior_x
            system[2, y, x] = yx
            system[3, y, x] = yy * motion[0, y, x] + yx * motion[1, y, x] - weight * mismatch[2, y, x]
            system[4, y, x] = yx * motion[0, y, x] + xx * motion[1, y, x] - weight * mismatch[4, y, x]
            system[5, y, x] = ONE / (yy + prior_y + abs(yx) + damping)
            system[6, y, x] = ONE / (xx + prior_x + abs(yx) + damping)


@kernel
def relax(
    height: Index,
    width: Index,
    current: Planes,
    previous: Planes,
    bent: Planes,
    system: Planes,
    curvature: Real,
    tension: Real,
) -> None:
    """`STEPS` of descent, ending in `current`. A GPU launches the kernels that this calls one by one."""
    for step in range(0, STEPS, 2):
        momentum = float32(min((step + 0.5) / (step + 3.5), 0.8) if step else 0)
        bending(height, width, current, curvature, tension, bent)
        descend(height, width, current, bent, system, momentum, previous)
        bending(height, width, previous, curvature, tension, bent)
        descend(height, width, previous, bent, system, momentum, current)
