"""Reading and rescaling stacks of float32 planes, shaped (planes, height, width).

Kernels here and in the other `*_kernels` modules are compiled twice, by numba and by cupyx.jit. Each starts with
the height and width of its loops. On the CPU these visit every pixel; a GPU gives each thread its share.
"""

from typing import Any, TypeAlias

from numpy import float32, int32

from voxelflow.compute.compiled import helper, kernel

Planes: TypeAlias = Any
Real: TypeAlias = Any
Index: TypeAlias = Any
ZERO, QUARTER, HALF, ONE, TWO, THREE = map(float32, (0, 0.25, 0.5, 1, 2, 3))


@helper
def first_row() -> int:
    return 0


@helper
def row_step() -> int:
    return 1


@helper
def first_column() -> int:
    return 0


@helper
def column_step() -> int:
    return 1


@helper
def cell(position: Real, size: Index) -> tuple[Index, Index, Real]:
    """The indices on either side of a position, and how far it lies beyond the first. Borders repeat."""
    inside = min(max(position, ZERO), float32(size - 1))
    index = max(int32(inside), int32(0))
    return index, int32(max(min(index + 1, size - 1), 0)), inside - float32(index)


@helper
def beside(index: Index, size: Index) -> tuple[Index, Index]:
    return max(index - 1, 0), max(min(index + 1, size - 1), 0)


@helper
def mix(first: Real, second: Real, share: Real) -> Real:
    return first + share * (second - first)


@helper
def bilinear(planes: Planes, plane: Index, y: Real, x: Real, height: Index, width: Index) -> Real:
    top, bottom, down = cell(y, height)
    left, right, across = cell(x, width)
    upper = mix(planes[plane, top, left], planes[plane, top, right], across)
    return mix(upper, mix(planes[plane, bottom, left], planes[plane, bottom, right], across), down)


@helper
def catmull_rom(t: Real) -> tuple[Real, Real, Real, Real]:
    before, after = -HALF * t * (ONE - t) * (ONE - t), -HALF * t * t * (ONE - t)
    return before, ONE - t - TWO * before + after, t - TWO * after + before, after


@helper
def bicubic(planes: Planes, plane: Index, y: Real, x: Real, height: Index, width: Index) -> Real:
    top, _bottom, down = cell(y, height)
    left, right, across = cell(x, width)
    far_left, far_right = max(left - 1, 0), max(min(right + 1, width - 1), 0)
    x0, x1, x2, x3 = catmull_rom(across)
    y0, y1, y2, y3 = catmull_rom(down)
    total = ZERO
    for n in range(4):
        row = max(min(top + n - 1, height - 1), 0)
        inner = x1 * planes[plane, row, left] + x2 * planes[plane, row, right]
        outer = x0 * planes[plane, row, far_left] + x3 * planes[plane, row, far_right]
        total += (y0 if n == 0 else y1 if n == 1 else y2 if n == 2 else y3) * (inner + outer)
    return total


@kernel
def halve(height: Index, width: Index, count: Index, rows: Index, columns: Index, fine: Planes, out: Planes) -> None:
    for plane in range(count):
        for y in range(first_row(), height, row_step()):
            for x in range(first_column(), width, column_step()):
                left, right = max(2 * x - 1, 0), max(min(2 * x + 2, columns - 1), 0)
                middle, total = max(min(2 * x + 1, columns - 1), 0), ZERO
                for n in range(4):
                    row = max(min(2 * y + n - 1, rows - 1), 0)
                    inner = fine[plane, row, 2 * x] + fine[plane, row, middle]
                    line = THREE * inner + fine[plane, row, left] + fine[plane, row, right]
                    total += THREE * line if n == 1 or n == 2 else line  # noqa: PLR1714
                out[plane, y, x] = total * float32(1 / 64)


@kernel
def enlarge(
    height: Index, width: Index, count: Index, rows: Index, columns: Index, coarse: Planes, out: Planes
) -> None:
    """Bilinear. `height` and `width` are the coarse ones, and each pixel writes up to four."""
    for plane in range(count):
        for y in range(first_row(), height, row_step()):
            up, down = beside(y, height)
            for row in range(2 * y, min(2 * y + 2, rows)):
                other = up if row == 2 * y else down
                for x in range(first_column(), width, column_step()):
                    left, right = beside(x, width)
                    here = mix(coarse[plane, y, x], coarse[plane, other, x], QUARTER)
                    before = mix(coarse[plane, y, left], coarse[plane, other, left], QUARTER)
                    after = mix(coarse[plane, y, right], coarse[plane, other, right], QUARTER)
                    out[plane, row, 2 * x] = mix(here, before, QUARTER)
                    if 2 * x + 1 < columns:
                        out[plane, row, 2 * x + 1] = mix(here, after, QUARTER)


@helper
def binomial(planes: Planes, plane: Index, up: Index, y: Index, down: Index, x: Index) -> Real:
    """The 3 x 3 mean around column `x + 1`. With no border to mind, loops over `x` vectorise."""
    corners = planes[plane, up, x] + planes[plane, up, x + 2] + planes[plane, down, x] + planes[plane, down, x + 2]
    sides = planes[plane, up, x + 1] + planes[plane, down, x + 1] + planes[plane, y, x] + planes[plane, y, x + 2]
    return QUARTER * (planes[plane, y, x + 1] + HALF * sides + QUARTER * corners)


@kernel
def smooth(height: Index, width: Index, count: Index, planes: Planes, out: Planes) -> None:
    """All but the first and last column."""
    for plane in range(count):
        for y in range(first_row(), height, row_step()):
            up, down = beside(y, height)
            for x in range(first_column(), width - 2, column_step()):
                out[plane, y, x + 1] = binomial(planes, plane, up, y, down, x)
