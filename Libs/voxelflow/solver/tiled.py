"""Tile-wise memberships after a solve: rounding them, expanding them, and starting the next solve from them."""

from dataclasses import dataclass

import numpy as np

from voxelflow.compute.compiled import kernel, kernel_input, larger, smaller
from voxelflow.compute.runtime import Runtime
from voxelflow.solver.arithmetic import FORBIDDEN, ONE, PRESENT, TILE, ZERO
from voxelflow.solver.problem import Problem
from voxelflow.solver.state import ROWS_PER_TASK, SolverState
from voxelflow.solver.tiles import TileGrid


@dataclass(frozen=True)
class TiledMemberships:
    grid: TileGrid
    mask: np.ndarray | None
    state: SolverState
    term_keys: list[tuple[object, ...]]

    @classmethod
    def of(cls, problem: Problem, state: SolverState) -> "TiledMemberships":
        keys = [(*term.key[:-1], term.matrices is None) for term in problem.terms]
        return cls(problem.grid, problem.mask, state, keys)

    @property
    def label_count(self) -> int:
        return int(self.state.members.shape[1])

    def _row_table(self) -> np.ndarray:
        """(tiles, labels): the pair's row, or -1."""
        table = np.full((self.grid.count, self.label_count), -1, np.int32)
        table[_owners(self.state.pair_start), self.state.pair_label] = self.state.pair_row
        return table

    def rounded(self, distances: np.ndarray, runtime: Runtime) -> np.ndarray:
        labels, s = np.empty(self.grid.shape, np.int16), self.state

        def round_tiles(start: int, stop: int) -> None:
            pairs, scratch = (s.pair_start, s.pair_label, s.pair_row), np.empty((3, TILE), np.float32)
            _round(start, stop, self.grid.boxes, *pairs, s.membership, distances, scratch, labels)

        runtime.map_ranges(round_tiles, self.grid.count, ROWS_PER_TASK)
        if self.mask is not None:
            labels[~self.mask] = -1
        return labels

    def dense(self) -> np.ndarray:
        memberships = np.empty((self.label_count, *self.grid.shape), np.float32)
        for label, rows in enumerate(self._row_table().T):
            memberships[label] = self.grid.volume(self.state.membership[rows] * (rows >= 0)[:, None])
        return memberships if self.mask is None else np.multiply(memberships, self.mask, out=memberships)

    def preference(self, voxels: np.ndarray) -> np.ndarray:
        """See `stars.repair`. Costs break ties between labels with no membership."""
        tile, voxel = np.divmod(self.grid.positions(voxels)[:, None], TILE)
        rows = self._row_table()[tile[:, 0]]
        return label_preference(
            self.state.membership[rows, voxel], np.where(rows < 0, FORBIDDEN, self.state.cost[rows, voxel])
        )

    def start_from(self, old: "TiledMemberships", runtime: Runtime) -> None:
        """Copy what the two problems have in common. The first iteration makes it feasible."""
        state, table = self.state, old._row_table()
        stored = state.pair_row > 0
        tiles, labels = _owners(state.pair_start)[stored], state.pair_label[stored]
        _copy_rows(old.state.membership, table[tiles, labels], state.membership[1:], runtime)

        old_flows = np.full((self.grid.count, len(old.term_keys) + 1), -1)
        old_flows[_owners(old.state.flow_start), old.state.flow_term] = np.arange(len(old.state.flow_term))
        old_terms = np.array([old.term_keys.index(key) if key in old.term_keys else -1 for key in self.term_keys], int)
        flows = old_flows[_owners(state.flow_start), old_terms[state.flow_term]]
        # Flux along a link that no longer exists would never be corrected.
        if old.mask is self.mask or np.array_equal(old.mask, self.mask):  # type: ignore[arg-type]
            _copy_rows(old.state.flux, (3 * flows[:, None] + np.arange(3)).ravel(), state.flux, runtime)
        turned = (flows >= 0) & (state.matrix_row >= 0)
        for row in range(9, 12):
            state.matrices[state.matrix_row[turned] + row] = old.state.matrices[
                old.state.matrix_row[flows[turned]] + row
            ]

        if len(state.edges) and len(old.state.edges):
            new_keys, old_keys = (s.edges[:, 1].astype(np.int64) << 16 | s.edges[:, 0] for s in (state, old.state))
            found = np.searchsorted(old_keys, new_keys).clip(max=len(old_keys) - 1)
            state.multiplier[:] = old.state.multiplier[found] * (old_keys[found] == new_keys)


def label_preference(memberships: np.ndarray, costs: np.ndarray) -> np.ndarray:
    return np.where(costs < FORBIDDEN, memberships + 1e-3 / (1 + costs), -np.inf)


def _owners(starts: np.ndarray) -> np.ndarray:
    return np.repeat(np.arange(len(starts) - 1), np.diff(starts))


def _copy_rows(source: np.ndarray, rows: np.ndarray, out: np.ndarray, runtime: Runtime) -> None:
    """`out = source[rows]`, with zeros for negative rows."""
    rows = kernel_input(rows, np.int64)
    runtime.map_ranges(
        lambda start, stop: _take(source, rows[start:stop], out[start:stop]), len(rows), 4 * ROWS_PER_TASK
    )


@kernel
def _take(source: np.ndarray, rows: np.ndarray, out: np.ndarray) -> None:
    for at in range(len(rows)):
        row = rows[at]
        for v in range(TILE):
            out[at, v] = source[row, v] if row >= 0 else np.float32(0)


@kernel
def _round(
    start: int,
    stop: int,
    boxes: np.ndarray,
    pair_start: np.ndarray,
    pair_label: np.ndarray,
    pair_row: np.ndarray,
    membership: np.ndarray,
    distances: np.ndarray,
    scratch: np.ndarray,
    labels: np.ndarray,
) -> None:
    expected, least, winner = scratch[0], scratch[1], scratch[2]
    for tile in range(start, stop):
        pairs = range(pair_start[tile], pair_start[tile + 1])
        for v in range(TILE):
            least[v], winner[v] = FORBIDDEN, -1
        for pair in pairs:
            row, label = membership[pair_row[pair]], pair_label[pair]
            for v in range(TILE):
                expected[v] = ZERO if row[v] > PRESENT / len(pairs) else FORBIDDEN
            for other in pairs:
                share, distance = membership[pair_row[other]], distances[label, pair_label[other]]
                for v in range(TILE if distance else 0):
                    expected[v] += distance * share[v]
            for v in range(TILE):
                winner[v] = larger(winner[v], np.float32(label) if expected[v] < least[v] else -ONE)  # labels ascend
                least[v] = smaller(least[v], expected[v])
        box = boxes[tile]
        for k in range(box[1, 0]):
            for j in range(box[1, 1]):
                line, at = labels[box[0, 0] + k, box[0, 1] + j], k * box[2, 0] + j * box[2, 1]
                for i in range(box[1, 2]):
                    line[np.uint64(box[0, 2] + i)] = winner[np.uint64(at + i)]
