"""The primal-dual method's arrays: what is stored for each tile, and the step sizes."""

from typing import Any, NamedTuple

import numpy as np

from voxelflow.compute.compiled import kernel
from voxelflow.compute.runtime import Runtime
from voxelflow.solver.arithmetic import ONE, TILE, ZERO
from voxelflow.solver.costs import CostRows
from voxelflow.solver.problem import Problem
from voxelflow.solver.stars import StarEdges

# The flows' step relative to the memberships'. Any positive values converge; these were fastest.
FLOW_BALANCE = 2.0
STAR_BALANCE = 2.0
ROWS_PER_TASK = 256


class SolverState(NamedTuple):
    """Flat arrays that both back ends read. A `*_start` array gives each tile's range in its list.

    A *pair* is a label alive in a tile. A *flow* is a term whose group varies in a tile or towards its next tiles.
    An *edge* is one star constraint. Rows hold `TILE` voxels.
    """

    strides: Any  # (3,) between voxels of a row
    sides: Any  # (3,) of a tile
    next_tile: Any  # (tiles, 3) or -1
    link_row: Any  # (tiles,)
    links: Any  # rows; see `TileGrid.flags`
    pair_start: Any
    pair_label: Any
    pair_row: Any
    cost: Any  # rows
    membership: Any  # rows
    extrapolated: Any  # rows; equal to `membership` whenever a tile is at rest
    members: Any  # (terms + stars, labels)
    axis_scale: Any  # (terms, 3)
    radius: Any  # (terms,)
    flow_rate: Any  # (terms,) step size
    l1: Any  # (terms,)
    flow_start: Any
    flow_term: Any
    previous_flow: Any  # (flows, 3): the same term in the previous tile, or -1
    field_row: Any  # (flows,)
    matrix_row: Any  # (flows,) or -1
    flux: Any  # three rows a flow
    fields: Any  # rows
    matrices: Any  # twelve rows a flow that has them: nine entries, and the flow before they turn it into flux
    edge_start: Any
    edges: Any  # (edges, 3): row of `members`, position of the child, position of the parent
    edge_rate: Any
    multiplier: Any
    incidence_row: Any  # (tiles,) or -1
    incidence_start: Any  # per voxel of those rows, its range in `incident`
    incident: Any  # 2 * edge, plus 1 where the voxel is the parent
    membership_rate: Any  # (1,)


def _starts(owners: np.ndarray, count: int) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(np.bincount(owners, minlength=count))]).astype(np.int32)


def _rows_for(used: np.ndarray) -> np.ndarray:
    return np.where(used, np.cumsum(used) - 1, -1).astype(np.int32)


def build_state(problem: Problem, rows: CostRows, stars: list[StarEdges], runtime: Runtime) -> SolverState:
    """Every voxel starts with its cheapest label, and every flow at zero."""
    grid, terms, members = problem.grid, problem.terms, problem.members
    pair_start, next_tile = _starts(rows.pair_tile, grid.count), grid.neighbours(1)
    varies = np.zeros((grid.count, len(terms)), bool)
    _find_varying(pair_start, rows.pair_label, rows.pair_faces, next_tile, members, varies)
    flow_tile, flow_term = np.nonzero(varies)
    matrix_flows = sum(int(varies[:, n].sum()) for n, term in enumerate(terms) if term.matrices)
    edge_count = sum(len(star.child) for star in stars)
    runtime.require_memory(4 * TILE * (2 * len(rows.cost) + 4 * len(flow_term) + 12 * matrix_flows) + 100 * edge_count)

    flow_of = np.vstack([_rows_for(varies.ravel()).reshape(varies.shape), np.full((1, len(terms)), -1, np.int32)])
    has_flows = np.count_nonzero(varies, axis=1) > 0
    membership, extrapolated = np.empty_like(rows.cost), np.empty_like(rows.cost)
    membership[0] = extrapolated[0] = 1
    runtime.map_ranges(
        lambda start, stop: _start_cheapest(
            start, stop, pair_start, rows.pair_row, rows.cost, membership, extrapolated
        ),
        grid.count,
        ROWS_PER_TASK,
    )
    field_row, fields = _gather_fields(problem, flow_tile, flow_term, runtime)
    matrix_row, matrices = _gather_matrices(problem, flow_tile, flow_term)
    flow_rate, membership_rate = step_sizes(problem, rows.unit, on_simplex=True)
    return SolverState(
        strides=np.array(grid.strides, np.int32),
        sides=np.array(grid.sides, np.int32),
        next_tile=next_tile,
        link_row=_rows_for(has_flows),
        links=grid.flags(problem.mask, np.flatnonzero(has_flows)),
        pair_start=pair_start,
        pair_label=rows.pair_label,
        pair_row=rows.pair_row,
        cost=rows.cost,
        membership=membership,
        extrapolated=extrapolated,
        members=members,
        axis_scale=np.array([np.divide(term.axis_scale, max(term.axis_scale)) for term in terms], np.float32).reshape(
            -1, 3
        ),
        radius=np.array([term.weight * max(term.axis_scale) / rows.unit for term in terms], np.float32),
        flow_rate=flow_rate.astype(np.float32),
        l1=np.array([term.l1 for term in terms], np.int32),
        flow_start=_starts(flow_tile, grid.count),
        flow_term=flow_term.astype(np.int32),
        previous_flow=np.ascontiguousarray(flow_of[grid.neighbours(-1)[flow_tile], flow_term[:, None]]),
        field_row=field_row,
        matrix_row=matrix_row,
        flux=np.zeros((3 * len(flow_term), TILE), np.float32),
        fields=fields,
        matrices=matrices,
        multiplier=np.zeros(edge_count, np.float32),
        membership_rate=np.array([membership_rate], np.float32),
        **_edge_tables(problem, stars),
    )


def step_sizes(problem: Problem, unit: float, *, on_simplex: bool) -> tuple[np.ndarray, float]:
    """Steps for each term's flow, with its `axis_scale` divided by its largest entry, and for the memberships.

    Each flow's step follows its capacity. The memberships' is then the largest that converges: the inverse
    norm of the coupling. Memberships that stay on the simplex move along vectors that sum to zero only.
    """
    terms, members = problem.terms, problem.members.astype(float)
    if not members.size:
        return np.zeros(0), 1.0
    if on_simplex:
        members -= members.mean(1, keepdims=True)
    norms = np.array([2 * np.linalg.norm(term.axis_scale) / max(term.axis_scale) for term in terms])
    capacities = np.array([term.typical_weight * max(term.axis_scale) / unit for term in terms])
    flow_rate = FLOW_BALANCE * capacities / norms
    coupling = np.concatenate([flow_rate * norms**2, np.full(len(problem.stars), 4 * STAR_BALANCE)])
    return flow_rate, 0.99 / max(np.linalg.eigvalsh(members.T * coupling @ members)[-1], 1e-3)


def edge_rates(star: StarEdges) -> np.ndarray:
    """Siblings share their parent's allowance, which bounds the coupling however the tree branches."""
    _, family, sizes = np.unique(star.parent, return_inverse=True, return_counts=True)
    return np.asarray(STAR_BALANCE / sizes[family], np.float32)


def _gather_fields(
    problem: Problem, flow_tile: np.ndarray, flow_term: np.ndarray, runtime: Runtime
) -> tuple[np.ndarray, np.ndarray]:
    """Row 0 is all ones. Terms with the same field share its rows."""
    field_row, count, jobs = np.zeros(len(flow_term), np.int32), 1, []
    for field in {term.field: None for term in problem.terms if term.field}:
        uses = np.array([term.field is field for term in problem.terms])[flow_term]
        tiles, row = np.unique(flow_tile[uses], return_inverse=True)
        field_row[uses] = count + row
        jobs += [
            (field.values, tiles[at : at + ROWS_PER_TASK], count + at) for at in range(0, len(tiles), ROWS_PER_TASK)
        ]
        count += len(tiles)
    fields = np.zeros((count, TILE), np.float32)
    fields[0] = 1
    runtime.map(lambda job: problem.grid.gather(job[0], job[1], fields[job[2] :]), jobs)
    return field_row, fields


def _gather_matrices(problem: Problem, flow_tile: np.ndarray, flow_term: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    row = _rows_for(np.array([term.matrices is not None for term in problem.terms], bool)[flow_term])
    matrices = np.zeros((np.count_nonzero(row >= 0), 12, TILE), np.float32)
    for number, term in enumerate(problem.terms):
        if term.matrices is None:
            continue
        flows = np.flatnonzero(flow_term == number)
        for entry, values in enumerate(term.matrices.entries):
            gathered = np.full((len(flows), TILE), values.flat[0])
            if values.size > 1:
                problem.grid.gather(values, flow_tile[flows], gathered)
            matrices[row[flows], entry] = gathered
    return np.where(row < 0, row, 12 * row), matrices.reshape(-1, TILE)


def _edge_tables(problem: Problem, stars: list[StarEdges]) -> dict[str, np.ndarray]:
    grid = problem.grid
    edges, rates = np.zeros((0, 3), np.int32), np.zeros(0, np.float32)
    for number, star in enumerate(stars, len(problem.terms)):
        columns = np.full(len(star.child), number), grid.positions(star.child), grid.positions(star.parent)
        edges, rates = np.vstack([edges, np.stack(columns, 1, dtype=np.int32)]), np.append(rates, edge_rates(star))
    order = np.argsort(edges[:, 1], kind="stable")
    edges, ends = edges[order], edges[order, 1:].ravel()
    incidence_row = _rows_for(np.bincount(ends // TILE, minlength=grid.count) > 0)
    ends = incidence_row[ends // TILE] * TILE + ends % TILE
    return {
        "edge_start": _starts(edges[:, 1] // TILE, grid.count),
        "edges": edges,
        "edge_rate": rates[order],
        "incidence_row": incidence_row,
        "incidence_start": _starts(ends, (incidence_row.max() + 1) * TILE),
        "incident": np.argsort(ends, kind="stable").astype(np.int32),
    }


@kernel
def _find_varying(
    pair_start: np.ndarray,
    pair_label: np.ndarray,
    pair_faces: np.ndarray,
    next_tile: np.ndarray,
    members: np.ndarray,
    varies: np.ndarray,
) -> None:
    for tile in range(len(varies)):
        for axis in range(-1, 3):
            other = tile if axis < 0 else next_tile[tile, axis]
            if other < 0 or pair_start[tile] == pair_start[tile + 1]:
                continue
            own = pair_label[pair_start[tile]]
            for pair in range(pair_start[other], pair_start[other + 1]):
                if pair_label[pair] != own and (axis < 0 or pair_faces[pair] >> axis & 1):
                    for term in range(varies.shape[1]):
                        varies[tile, term] |= members[term, pair_label[pair]] != members[term, own]


@kernel
def _start_cheapest(
    start: int,
    stop: int,
    pair_start: np.ndarray,
    pair_row: np.ndarray,
    cost: np.ndarray,
    membership: np.ndarray,
    extrapolated: np.ndarray,
) -> None:
    """Ties are shared, so that the start does not depend on the order of the labels."""
    for tile in range(start, stop):
        count = pair_start[tile + 1] - pair_start[tile]
        if count < 2:
            continue
        first = pair_row[pair_start[tile]]
        ties = extrapolated[first]
        ties[:] = 0
        for row in range(first, first + count):
            for v in range(TILE):
                ties[v] += ONE if cost[row, v] == ZERO else ZERO
        for row in range(first + count - 1, first - 1, -1):
            for v in range(TILE):
                membership[row, v] = ONE / ties[v] if cost[row, v] == ZERO else ZERO
            for v in range(TILE):
                extrapolated[row, v] = membership[row, v]
