"""Loading costs into tile rows, without the labels that cannot win."""

from dataclasses import dataclass

import numpy as np

from voxelflow.compute.compiled import kernel, kernel_input
from voxelflow.compute.runtime import Runtime
from voxelflow.errors import InputError
from voxelflow.solver.arithmetic import FORBIDDEN, TILE, ZERO
from voxelflow.solver.problem import Problem
from voxelflow.solver.tiles import INSIDE, TileGrid

ROWS_PER_BATCH = 512
BYTES_PER_ROW = TILE * 4 * 7  # cost, membership, extrapolation, three flows and a field
ALIVE = 8


class DenseCosts:
    """A `CostSource` for an array (labels, k, j, i), with a bias per label and seeds (-1 unmarked)."""

    def __init__(
        self, grid: TileGrid, costs: np.ndarray, bias: np.ndarray, seeds: np.ndarray | None, mask: np.ndarray | None
    ) -> None:
        self.grid, self.bias = grid, bias.astype(np.float32)
        self.candidates = np.broadcast_to(True, (grid.count, len(costs)))
        self.seeds = None if seeds is None else kernel_input(seeds, np.float32)
        self.offset = 0.0
        if np.can_cast(costs.dtype, np.float32):
            self.costs = kernel_input(costs, np.float32)
            return
        # Small differences on a large offset survive float32 only if the offset goes first.
        lowest = np.nan_to_num(costs.min(0).astype(float), nan=0, posinf=0, neginf=0)
        self.offset = float(lowest.sum(where=True if mask is None else mask))
        self.costs = np.empty(costs.shape, np.float32)
        for label, cost in enumerate(costs):
            with np.errstate(over="ignore"):
                self.costs[label] = cost - lowest

    def fill(self, tiles: np.ndarray, labels: np.ndarray, out: np.ndarray) -> float:
        count = len(self.costs)
        tiles, by_tile = tiles[::count], out.reshape(-1, count, TILE)
        rows = np.zeros((len(tiles), TILE), np.float32)
        for label, cost in enumerate(self.costs):
            self.grid.gather(cost, tiles, rows)
            np.subtract(rows, self.bias[label], out=by_tile[:, label])
        if self.seeds is not None:
            self.grid.gather(self.seeds, tiles, rows)
            by_tile[(rows[:, None] >= 0) & (rows[:, None] != labels[:count, None]) & (by_tile > -np.inf)] = np.inf
        return self.offset if tiles[0] == 0 else 0.0


@dataclass(frozen=True)
class CostRows:
    """The live (tile, label) pairs, sorted by tile.

    Costs are relative to each voxel's cheapest label and in multiples of `unit`. A tile with one live label
    needs no storage: its pair points at row 0, which all such tiles share.
    """

    pair_tile: np.ndarray
    pair_label: np.ndarray
    pair_row: np.ndarray
    pair_faces: np.ndarray  # bit `axis`: the label is allowed on the tile's first layer along that axis
    cost: np.ndarray
    unit: float
    offset: float

    def volume(self, grid: TileGrid, label: int) -> np.ndarray:
        rows, pairs = np.full((grid.count, TILE), FORBIDDEN), self.pair_label == label
        rows[self.pair_tile[pairs]] = self.cost[self.pair_row[pairs]]
        return grid.volume(rows)

    def allows(self, grid: TileGrid, labels: np.ndarray) -> np.ndarray:
        """The volume of voxels that may take one of the labels marked in `labels`."""
        rows = np.zeros((grid.count, TILE), bool)
        for label in np.flatnonzero(labels):
            pairs = self.pair_label == label
            rows[self.pair_tile[pairs]] |= self.cost[self.pair_row[pairs]] < FORBIDDEN
        return grid.volume(rows)


def screening_margin(problem: Problem) -> float:
    """A label dearer than a voxel's cheapest by more than this stays dearer under every feasible flow."""
    if problem.stars:
        return np.inf
    reach = np.zeros(problem.label_count)
    for term in problem.terms:
        reach += abs(term.members) * term.largest_divergence
    return float(np.sort(reach)[-2:].sum())


def load_costs(problem: Problem, runtime: Runtime, margin: float) -> CostRows:
    grid, candidates = problem.grid, problem.costs.candidates
    unit = problem.unit or 1.0
    first_layers = sum((index == 0) << axis for axis, index in enumerate(np.indices(grid.sides).reshape(3, -1)))
    voxel_faces = kernel_input(first_layers + ALIVE, np.uint8)
    stored = [0]

    def load(start: int, stop: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray, float]:
        tiles, labels = (kernel_input(index, np.int32) for index in np.nonzero(candidates[start:stop]))
        tiles = kernel_input(tiles + start, np.int32)
        rows, faces = np.zeros((len(tiles), TILE), np.float32), np.zeros(len(tiles), np.uint8)
        offset = problem.costs.fill(tiles, labels, rows)
        flags, lowest = grid.flags(problem.mask, np.arange(start, stop)), np.empty(TILE, np.float32)
        offset += _screen(
            tiles, start, flags, voxel_faces, np.float32(margin), np.float32(1 / unit), rows, faces, lowest
        )
        if not np.isfinite(offset):
            raise InputError("The costs hold NaN or -inf, or a voxel has no finite cost that its seed allows; mask it.")
        alive = faces > 0
        contested = alive & (np.bincount(tiles[alive] - start, minlength=stop - start)[tiles - start] > 1)
        stored.append(int(contested.sum()))
        runtime.require_memory(sum(stored) * BYTES_PER_ROW)
        return (
            tiles[alive],
            labels[alive],
            faces[alive],
            contested[alive],
            rows if contested.all() else rows[contested],
            offset,
        )

    step = max(1, ROWS_PER_BATCH * grid.count // int(np.count_nonzero(candidates)))
    *pairs, rows, offsets = zip(*runtime.map_ranges(load, grid.count, step), strict=True)
    tiles, labels, faces, contested = map(np.concatenate, pairs)
    cost = np.concatenate([np.zeros((1, TILE), np.float32), *rows])
    pair_row = (np.cumsum(contested) * contested).astype(np.int32)
    if not problem.unit and problem.stars:
        # With no boundary to give the scale, the costs do.
        allowed = (cost > 0) & (cost < FORBIDDEN)
        unit = float(cost[allowed].mean()) if allowed.any() else 1.0
        cost[allowed] /= unit
    return CostRows(tiles, labels, pair_row, faces, cost, unit, sum(offsets))


@kernel
def _screen(
    tiles: np.ndarray,
    first_tile: int,
    flags: np.ndarray,
    voxel_faces: np.ndarray,
    margin: np.float32,
    scale: np.float32,
    rows: np.ndarray,
    faces: np.ndarray,
    lowest: np.ndarray,
) -> float:
    """Normalise the rows in place and note where each label survives. Returns the sum of the cheapest costs."""
    total, first = 0.0, 0
    while first < len(tiles):
        last, inside = first, flags[tiles[first] - first_tile]
        lowest[:] = np.inf
        while last < len(tiles) and tiles[last] == tiles[first]:
            for v in range(TILE):
                cost = rows[last, v]
                lowest[v] = cost if (cost < lowest[v]) | (cost != cost) else lowest[v]  # noqa: PLR0124 - keeps NaN
            last += 1
        for v in range(TILE):
            total += lowest[v] if inside[v] & INSIDE else 0.0
        for row in range(first, last):
            found = np.uint8(0)
            for v in range(TILE):
                extra = rows[row, v] - lowest[v]
                counts, alive = inside[v] >= INSIDE, (extra <= margin) & (extra * scale < FORBIDDEN)
                rows[row, v] = (extra * scale if alive else FORBIDDEN) if counts else ZERO
                found = np.uint8(found | (voxel_faces[v] * np.uint8(alive & counts)))
            faces[row] = found
        first = last
    return total
