"""The CPU back end: exact primal-dual iterations, tile by tile."""

import itertools

import numpy as np

from voxelflow.compute.compiled import helper, kernel
from voxelflow.compute.runtime import Runtime
from voxelflow.solver.arithmetic import (
    ONE,
    TILE,
    ZERO,
    Real,
    Vector,
    multiplier_step,
    star_excess,
    star_force,
    star_penalty,
)
from voxelflow.solver.cpu_loops import (
    blend,
    blend_layer,
    boundary_and_gap,
    copy,
    data_and_gap,
    differences,
    divergence,
    step_flows,
    step_labels,
    step_plain_flows,
    step_three_labels,
    step_two_labels,
    turn,
    turn_back,
)
from voxelflow.solver.state import SolverState

# Below this much work, waking a thread costs more than it saves.
ROWS_PER_THREAD = 150
MEMBERSHIPS, FLOWS, MULTIPLIERS = 1, 2, 4


class CpuBackend:
    def __init__(self, state: SolverState, runtime: Runtime) -> None:
        self.state, self.runtime = state, runtime
        self.work = np.diff(state.pair_start) + np.diff(state.flow_start) + np.diff(state.edge_start) // 128

    def _shares(self, tiles: np.ndarray) -> list[slice]:
        """Consecutive ranges of about equal work, one for each thread."""
        work = np.cumsum(self.work[tiles])
        count = int(np.clip(work[-1] // ROWS_PER_THREAD, 1, self.runtime.threads))
        cuts = np.unique([0, *np.searchsorted(work, np.arange(1, count) * work[-1] / count), len(tiles)])
        return [slice(start, stop) for start, stop in itertools.pairwise(cuts)]

    def iterate(self, tiles: np.ndarray, relaxations: np.ndarray, paces: tuple[float, float]) -> None:
        """One iteration per relaxation, on the sorted `tiles`.

        A tile's flows need the new memberships of its next tiles. Going backwards, a thread has those already
        and does both steps while the tile is in cache. Only flows that look into another thread's share, and
        star multipliers, wait for a second pass. So any number of threads computes the same iteration.
        """
        first_pass, second_pass = [], []
        for share in self._shares(tiles):
            own = tiles[share][::-1]
            next_tiles = self.state.next_tile[own]
            waits = np.isin(next_tiles, tiles[share.stop :]).any(1)
            first_pass.append(np.stack([own, np.where(waits, MEMBERSHIPS, MEMBERSHIPS | FLOWS)], 1, dtype=np.int32))
            later = waits * FLOWS | (self.state.edge_start[own + 1] > self.state.edge_start[own]) * MULTIPLIERS
            second_pass.append(np.stack([own, later], 1, dtype=np.int32)[later > 0])

        def run(jobs: np.ndarray, relaxations: np.ndarray) -> None:
            _sweep(self.state, jobs, relaxations, np.array(paces, np.float32), _scratch())

        if len(first_pass) == 1:
            run(np.vstack(first_pass + second_pass), relaxations)
            return
        waiting = np.vstack(second_pass)
        second_pass = [waiting[share] for share in self._shares(waiting[:, 0])] if len(waiting) else []
        for relaxation in relaxations[:, None]:
            for jobs in (first_pass, second_pass):
                self.runtime.map(lambda share: run(share, relaxation), jobs)  # noqa: B023 - done before the loop goes on

    def measure(self, tiles: np.ndarray) -> np.ndarray:
        """Per tile: energy other than the boundary's, boundary energy, and gap. Puts the tiles at rest."""
        sums = np.zeros((len(tiles), 3))
        self.runtime.map(lambda share: _measure(self.state, tiles[share], sums[share], _scratch()), self._shares(tiles))
        return sums

    def largest_multiplier(self) -> float:
        return float(self.state.multiplier.max())

    def finish(self) -> None:
        """The state was updated in place."""


def _scratch() -> np.ndarray:
    return np.zeros((4, TILE), np.float32)


@helper
def _reduce_costs(s: SolverState, tile: int, scratch: np.ndarray) -> None:
    """Write each label's cost, less the divergence of its flows, into the tile's `extrapolated` rows."""
    pairs = range(s.pair_start[tile], s.pair_start[tile + 1])
    for pair in pairs:
        blend(s.extrapolated[s.pair_row[pair]], ZERO, s.cost[s.pair_row[pair]], ONE)
    for flow in range(s.flow_start[tile], s.flow_start[tile + 1]):
        term = s.flow_term[flow]
        for axis in range(3):
            if s.axis_scale[term, axis]:
                stride, side, previous = np.int64(s.strides[axis]), np.int64(s.sides[axis]), s.previous_flow[flow, axis]
                copy(scratch[axis], stride, s.flux[3 * flow + axis], np.int64(0), TILE - stride)
                source, weight = s.flux[3 * max(previous, 0) + axis], ONE if previous >= 0 else ZERO
                blend_layer(scratch[axis], np.int64(0), ZERO, source, stride * (side - 1), weight, stride, side)
        divergence(scratch[3], s.flux[3 * flow :], scratch, _scale(s.axis_scale[term], ONE))
        for pair in pairs:
            weight = s.members[term, s.pair_label[pair]]
            if weight:
                blend(s.extrapolated[s.pair_row[pair]], ONE, scratch[3], -weight)
    if s.incidence_row[tile] >= 0:
        starts = s.incidence_start[s.incidence_row[tile] * TILE :]
        for pair in pairs:
            reduced, label = s.extrapolated[s.pair_row[pair]], s.pair_label[pair]
            for v in range(TILE):
                reduced[v] += star_force(s.incident, starts[v], starts[v + 1], s.edges, s.multiplier, s.members, label)


@helper
def _neighbourhood(s: SolverState, tile: int, flow: int, values: np.ndarray, scratch: np.ndarray) -> None:
    """Write the flow's group at the next voxel along each axis, and at the voxel itself, into the scratch rows."""
    term, value, keep = s.flow_term[flow], scratch[3], ZERO
    for pair in range(s.pair_start[tile], s.pair_start[tile + 1]):
        weight = s.members[term, s.pair_label[pair]]
        if weight:
            blend(value, keep, values[s.pair_row[pair]], weight)
            keep = ONE
    if not keep:
        blend(value, ZERO, values[0], ZERO)
    for axis in range(3):
        if not s.axis_scale[term, axis]:
            continue
        stride, side, other = np.int64(s.strides[axis]), np.int64(s.sides[axis]), s.next_tile[tile, axis]
        last, keep = stride * (side - 1), ZERO
        copy(scratch[axis], np.int64(0), value, stride, TILE - stride)
        if other >= 0:
            for pair in range(s.pair_start[other], s.pair_start[other + 1]):
                weight = s.members[term, s.pair_label[pair]]
                if weight:
                    blend_layer(scratch[axis], last, keep, values[s.pair_row[pair]], np.int64(0), weight, stride, side)
                    keep = ONE
        if not keep:
            blend_layer(scratch[axis], last, ZERO, values[0], np.int64(0), ZERO, stride, side)


@helper
def _scale(axis_scale: np.ndarray, factor: Real) -> Vector:
    return factor * axis_scale[0], factor * axis_scale[1], factor * axis_scale[2]


@helper
def _gradient(s: SolverState, tile: int, flow: int, values: np.ndarray, factor: Real, scratch: np.ndarray) -> None:
    """Write `factor` times the gradient of the flow's group, turned by its matrices, into the first scratch rows."""
    _neighbourhood(s, tile, flow, values, scratch)
    differences(scratch, scratch[3], s.links[s.link_row[tile]], _scale(s.axis_scale[s.flow_term[flow]], factor))
    if s.matrix_row[flow] >= 0:
        turn(scratch, s.matrices, s.matrix_row[flow])


@kernel
def _sweep(s: SolverState, jobs: np.ndarray, relaxations: np.ndarray, paces: np.ndarray, scratch: np.ndarray) -> None:
    for relaxation in relaxations:
        for job in range(len(jobs)):
            tile, steps = jobs[job, 0], jobs[job, 1]
            count = s.pair_start[tile + 1] - s.pair_start[tile]
            if steps & MEMBERSHIPS and count > 1:
                _reduce_costs(s, tile, scratch)
                first, rate = s.pair_row[s.pair_start[tile]], paces[0] * s.membership_rate[0]
                if count == 2:
                    step_two_labels(s.membership[first:], s.extrapolated[first:], rate, relaxation)
                elif count == 3:
                    step_three_labels(s.membership[first:], s.extrapolated[first:], rate, relaxation)
                else:
                    step_labels(s.membership[first:], s.extrapolated[first:], count, rate, relaxation, scratch)
            for flow in range(s.flow_start[tile], s.flow_start[tile + 1] if steps & FLOWS else 0):
                term, row = s.flow_term[flow], s.matrix_row[flow]
                rate, field = paces[1] * s.flow_rate[term], s.fields[s.field_row[flow]]
                if row < 0 and not s.l1[term]:
                    _neighbourhood(s, tile, flow, s.extrapolated, scratch)
                    links, scale = s.links[s.link_row[tile]], _scale(s.axis_scale[term], rate)
                    step_plain_flows(
                        s.flux[3 * flow :], scratch, scratch[3], links, scale, field, s.radius[term], relaxation
                    )
                    continue
                _gradient(s, tile, flow, s.extrapolated, rate, scratch)
                own = s.flux[3 * flow :] if row < 0 else s.matrices[row + 9 :]
                step_flows(own, scratch, field, s.radius[term], s.l1[term], relaxation)
                if row >= 0:
                    turn_back(s.flux[3 * flow :], s.matrices, row, s.links[s.link_row[tile]])
            for edge in range(s.edge_start[tile], s.edge_start[tile + 1] if steps & MULTIPLIERS else 0):
                excess = star_excess(s.pair_start, s.pair_label, s.pair_row, s.members, s.extrapolated, s.edges, edge)
                change = paces[1] * s.edge_rate[edge] * excess
                s.multiplier[edge] = multiplier_step(s.multiplier[edge], change, relaxation)


@kernel
def _measure(s: SolverState, tiles: np.ndarray, sums: np.ndarray, scratch: np.ndarray) -> None:
    for job in range(len(tiles)):
        tile = tiles[job]
        count = s.pair_start[tile + 1] - s.pair_start[tile]
        if count > 1:
            _reduce_costs(s, tile, scratch)
            first = s.pair_row[s.pair_start[tile]]
            data, gap = data_and_gap(s.membership[first:], s.cost[first:], s.extrapolated[first:], count, scratch[3])
            sums[job, 0], sums[job, 2] = data, gap
            for row in range(first, first + count):
                blend(s.extrapolated[row], ZERO, s.membership[row], ONE)
        for flow in range(s.flow_start[tile], s.flow_start[tile + 1]):
            term, row = s.flow_term[flow], s.matrix_row[flow]
            _gradient(s, tile, flow, s.membership, ONE, scratch)
            own = s.flux[3 * flow :] if row < 0 else s.matrices[row + 9 :]
            boundary, gap = boundary_and_gap(own, scratch, s.fields[s.field_row[flow]], s.radius[term], s.l1[term])
            sums[job, 1] += boundary
            sums[job, 2] += gap
        for edge in range(s.edge_start[tile], s.edge_start[tile + 1]):
            excess = star_excess(s.pair_start, s.pair_label, s.pair_row, s.members, s.membership, s.edges, edge)
            penalty = star_penalty(s.multiplier[edge], excess)
            sums[job, 0] += penalty
            sums[job, 2] += penalty - s.multiplier[edge] * excess
