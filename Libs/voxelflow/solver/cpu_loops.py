"""Loops over one tile's rows. Each is a single loop over separate float32 arrays, so that it vectorises."""

import inspect

import numpy as np
from numba.extending import register_jitable

from voxelflow.compute.compiled import FINITE_MATH, helper, larger, smaller
from voxelflow.solver import arithmetic
from voxelflow.solver.arithmetic import (
    FORBIDDEN,
    ONE,
    TILE,
    ZERO,
    Real,
    Vector,
    flow_step,
    length,
    level_of_three,
    level_of_two,
    linked,
    matrix_times,
    membership_step,
    next_level,
    tally,
)

for _, _function in inspect.getmembers(arithmetic, inspect.isfunction):
    register_jitable(forceinline=True, _nrt=False, **FINITE_MATH)(_function)

Row = np.ndarray
Rows = np.ndarray
Index = np.int64  # a literal int would compile another copy of the loop


@helper
def copy(out: Row, to: Index, source: Row, start: Index, count: Index) -> None:
    for v in range(count):
        out[np.uint64(to + v)] = source[np.uint64(start + v)]


@helper
def blend(out: Row, keep: Real, source: Row, weight: Real) -> None:
    for v in range(TILE):
        out[v] = keep * out[v] + weight * source[v]


@helper
def blend_layer(
    out: Row, to: Index, keep: Real, source: Row, start: Index, weight: Real, stride: Index, side: Index
) -> None:
    """`blend`, between two layers of voxels across the axis with this stride."""
    block = stride * side
    if stride == 1:
        for at in range(0, TILE, block):
            out[np.uint64(at + to)] = keep * out[np.uint64(at + to)] + weight * source[np.uint64(at + start)]
        return
    for at in range(0, TILE, block):
        for v in range(stride):
            target = np.uint64(at + to + v)
            out[target] = keep * out[target] + weight * source[np.uint64(at + start + v)]


@helper
def divergence(out: Row, flux: Rows, previous: Rows, scale: Vector) -> None:
    for v in range(TILE):
        along_k, along_j = flux[0, v] - previous[0, v], flux[1, v] - previous[1, v]
        out[v] = scale[0] * along_k + scale[1] * along_j + scale[2] * (flux[2, v] - previous[2, v])


@register_jitable(forceinline=True, _nrt=False, **FINITE_MATH)  # type: ignore[untyped-decorator]
def gradient_at(ahead: Rows, value: Row, links: Row, scale: Vector, v: int) -> Vector:
    k, j, i = ahead[0, v] - value[v], ahead[1, v] - value[v], ahead[2, v] - value[v]
    return linked(links[v], scale[0] * k, scale[1] * j, scale[2] * i)


@helper
def differences(ahead: Rows, value: Row, links: Row, scale: Vector) -> None:
    """Replace the next voxels' values by the gradient."""
    along_k, along_j, along_i = ahead[0], ahead[1], ahead[2]
    for v in range(TILE):
        along_k[v], along_j[v], along_i[v] = gradient_at(ahead, value, links, scale, v)


@helper
def step_flows(flow: Rows, gradient: Rows, field: Row, radius: Real, l1: int, relaxation: Real) -> None:
    k, j, i = flow[0], flow[1], flow[2]
    if l1:
        for v in range(TILE):
            step = gradient[0, v], gradient[1, v], gradient[2, v]
            k[v], j[v], i[v] = flow_step(k[v], j[v], i[v], *step, radius * field[v], 1, relaxation)
    else:
        for v in range(TILE):
            step = gradient[0, v], gradient[1, v], gradient[2, v]
            k[v], j[v], i[v] = flow_step(k[v], j[v], i[v], *step, radius * field[v], 0, relaxation)


@helper
def step_plain_flows(
    flow: Rows, ahead: Rows, value: Row, links: Row, scale: Vector, field: Row, radius: Real, relaxation: Real
) -> None:
    """`differences` and `step_flows` in one pass, for the Euclidean norm without matrices."""
    k, j, i = flow[0], flow[1], flow[2]
    for v in range(TILE):
        dk, dj, di = gradient_at(ahead, value, links, scale, v)
        k[v], j[v], i[v] = flow_step(k[v], j[v], i[v], dk, dj, di, radius * field[v], 0, relaxation)


@helper
def turn(vectors: Rows, matrices: Rows, row: int) -> None:
    k, j, i = vectors[0], vectors[1], vectors[2]
    for v in range(TILE):
        k[v], j[v], i[v] = matrix_times(matrices, row, v, 3, 1, k[v], j[v], i[v])


@helper
def turn_back(flux: Rows, matrices: Rows, row: int, links: Row) -> None:
    k, j, i = flux[0], flux[1], flux[2]
    for v in range(TILE):
        flow = matrices[row + 9, v], matrices[row + 10, v], matrices[row + 11, v]
        k[v], j[v], i[v] = linked(links[v], *matrix_times(matrices, row, v, 1, 3, *flow))


@helper
def boundary_and_gap(flow: Rows, gradient: Rows, field: Row, radius: Real, l1: int) -> tuple[Real, Real]:
    boundary = gap = ZERO
    for v in range(TILE):
        k, j, i = gradient[0, v], gradient[1, v], gradient[2, v]
        here = radius * field[v] * length(k, j, i, l1)
        boundary += here
        gap += here - (flow[0, v] * k + flow[1, v] * j + flow[2, v] * i)
    return boundary, gap


@helper
def step_two_labels(memberships: Rows, reduced: Rows, rate: Real, relaxation: Real) -> None:
    """The common case in one pass. `reduced` holds costs before, and extrapolated memberships after."""
    first, second, first_reduced, second_reduced = memberships[0], memberships[1], reduced[0], reduced[1]
    for v in range(TILE):
        first_trial, second_trial = first[v] - rate * first_reduced[v], second[v] - rate * second_reduced[v]
        level = level_of_two(first_trial, second_trial)
        first[v], first_reduced[v] = membership_step(first[v], first_trial, level, relaxation)
        second[v], second_reduced[v] = membership_step(second[v], second_trial, level, relaxation)


@helper
def step_three_labels(memberships: Rows, reduced: Rows, rate: Real, relaxation: Real) -> None:
    a, b, c, next_a, next_b, next_c = memberships[0], memberships[1], memberships[2], reduced[0], reduced[1], reduced[2]
    for v in range(TILE):
        trial_a, trial_b, trial_c = a[v] - rate * next_a[v], b[v] - rate * next_b[v], c[v] - rate * next_c[v]
        level = level_of_three(trial_a, trial_b, trial_c)
        a[v], next_a[v] = membership_step(a[v], trial_a, level, relaxation)
        b[v], next_b[v] = membership_step(b[v], trial_b, level, relaxation)
        c[v], next_c[v] = membership_step(c[v], trial_c, level, relaxation)


@helper
def _fill(out: Row, value: Real) -> None:
    for v in range(TILE):
        out[v] = value


@helper
def _try_step(old: Row, reduced: Row, rate: Real, level: Row) -> None:
    for v in range(TILE):
        trial = old[v] - rate * reduced[v]
        reduced[v], level[v] = trial, larger(level[v], trial - ONE)


@helper
def _tally(trial: Row, level: Row, total: Row, above: Row) -> None:
    for v in range(TILE):
        total[v], above[v] = tally(trial[v], level[v], total[v], above[v])


@helper
def _raise_level(level: Row, total: Row, above: Row) -> Real:
    """One Newton step. Returns how many memberships were positive before it, and clears the tallies."""
    positive = ZERO
    for v in range(TILE):
        level[v] = next_level(level[v], total[v], above[v])
        positive += above[v]
        total[v] = above[v] = ZERO
    return positive


@helper
def _finish_step(old: Row, trial: Row, level: Row, relaxation: Real) -> None:
    for v in range(TILE):
        old[v], trial[v] = membership_step(old[v], trial[v], level[v], relaxation)


@helper
def step_labels(memberships: Rows, reduced: Rows, count: int, rate: Real, relaxation: Real, scratch: Rows) -> None:
    """Project on the simplex by Newton's method from below, which is exact after `count - 1` steps at most."""
    level, total, above = scratch[0], scratch[1], scratch[2]
    _fill(level, -FORBIDDEN)
    _fill(total, ZERO)
    _fill(above, ZERO)
    for label in range(count):
        _try_step(memberships[label], reduced[label], rate, level)
    before = ZERO
    for _ in range(count - 1):
        for label in range(count):
            _tally(reduced[label], level, total, above)
        positive = _raise_level(level, total, above)
        if positive == before:
            break
        before = positive
    for label in range(count):
        _finish_step(memberships[label], reduced[label], level, relaxation)


@helper
def _lower(lowest: Row, row: Row) -> None:
    for v in range(TILE):
        lowest[v] = smaller(lowest[v], row[v])


@helper
def data_and_gap(memberships: Rows, costs: Rows, reduced: Rows, count: int, lowest: Row) -> tuple[Real, Real]:
    _fill(lowest, FORBIDDEN)
    for label in range(count):
        _lower(lowest, reduced[label])
    data = gap = ZERO
    for label in range(count):
        for v in range(TILE):
            data += memberships[label, v] * costs[label, v]
            gap += memberships[label, v] * (reduced[label, v] - lowest[v])
    return data, gap
