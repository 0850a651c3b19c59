"""Costs for the solver's tiles, made on demand from the labels' odds or from histograms."""

import abc
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from voxelflow.compute.compiled import kernel, kernel_input
from voxelflow.compute.runtime import Runtime
from voxelflow.imaging.boxes import Box, relative, whole_box
from voxelflow.segmentation.appearance import Appearance
from voxelflow.segmentation.odds import Odds, best_of
from voxelflow.segmentation.prior.view import RULED_OUT
from voxelflow.segmentation.strokes import Region, Strokes
from voxelflow.solver.arithmetic import TILE
from voxelflow.solver.tiles import TileGrid


@dataclass(frozen=True)
class HardSeeds:
    """Stroke voxels by their position in the tiles, and the labels that each one permits."""

    positions: np.ndarray  # sorted
    marks: np.ndarray
    permits: np.ndarray  # bool (marks, labels)

    @classmethod
    def of(cls, grid: TileGrid, region: Region, strokes: Strokes, permits: np.ndarray) -> "HardSeeds":
        strokes, corner = strokes.within(region.box), [[side.start] for side in region.box]
        positions = grid.positions(np.ravel_multi_index(strokes.voxels - corner, grid.shape))
        order = np.argsort(positions)
        return cls(positions[order], strokes.marks[order], permits)

    def admit(self, candidates: np.ndarray) -> None:
        tiles, marks = np.divmod(np.unique(self.positions // TILE * len(self.permits) + self.marks), len(self.permits))
        np.logical_or.at(candidates, tiles, self.permits[marks])

    def impose(self, tiles: np.ndarray, labels: np.ndarray, out: np.ndarray) -> None:
        first, last = np.searchsorted(
            self.positions, [tiles.astype(np.int64) * TILE, (tiles + 1).astype(np.int64) * TILE]
        )
        rows = np.repeat(np.arange(len(tiles)), last - first)
        seeds = np.arange(len(rows)) + np.repeat(last - np.cumsum(last - first), last - first)
        barred = ~self.permits[self.marks[seeds], labels[rows]]
        out[rows[barred], self.positions[seeds[barred]] % TILE] = np.inf


class SeededCosts(abc.ABC):
    """A `CostSource` that keeps labels off other labels' strokes, and star-shaped groups within their reach."""

    def __init__(self, grid: TileGrid, seeds: HardSeeds, candidates: np.ndarray) -> None:
        self.grid, self.seeds, self.candidates = grid, seeds, candidates
        self._bars: list[tuple[np.ndarray, np.ndarray]] = []

    def bar(self, labels: np.ndarray, voxels: np.ndarray) -> None:
        self._bars.append((labels, kernel_input(voxels, np.float32)))

    @abc.abstractmethod
    def advantage(self, members: Sequence[int]) -> np.ndarray:
        """At each voxel, how far the best of these labels falls short of the best of all: 0 or less."""

    @abc.abstractmethod
    def _write(self, tiles: np.ndarray, labels: np.ndarray, out: np.ndarray) -> None: ...

    def fill(self, tiles: np.ndarray, labels: np.ndarray, out: np.ndarray) -> float:
        self._write(tiles, labels, out)
        self.seeds.impose(tiles, labels, out)
        if self._bars:
            narrowed, barred = out.copy(), np.zeros_like(out)
            for members, voxels in self._bars:
                self.grid.gather(voxels, tiles, barred)
                narrowed[(barred > 0) & members[labels, None]] = np.inf
            # Where the bars would leave a voxel no label, they give way.
            _, first, owner = np.unique(tiles, return_index=True, return_inverse=True)
            np.copyto(out, narrowed, where=np.isfinite(np.minimum.reduceat(narrowed, first))[owner])
        return 0.0


class OddsCosts(SeededCosts):
    """A label takes part in the tiles where it comes within `lead` of the best. The one without odds is background."""

    def __init__(
        self,
        grid: TileGrid,
        seeds: HardSeeds,
        box: Box,
        odds: Mapping[int, Odds],
        bias: np.ndarray,
        lead: float,
        runtime: Runtime,
    ) -> None:
        super().__init__(grid, seeds, np.zeros((grid.count, len(bias)), bool))
        self._whole = whole_box(grid.shape)
        self._odds = {
            label: Odds(relative(each.box, box), each.values + bias[label] if bias[label] else each.values)
            for label, each in odds.items()
        }
        # What a label scores beyond its box, and the background everywhere.
        self._floors = np.array([RULED_OUT + min(b, 0) if n in odds else b for n, b in enumerate(bias)], np.float32)
        self._best = best_of(self._odds.values(), self._whole, self._floors.max())

        def mark(label: int) -> None:
            own = self._odds.get(label)
            part = self._whole if own is None else own.box
            near = self._best[part] < (self._floors[label] if own is None else own.values) + np.float32(lead)
            for axis, (side, step) in enumerate(zip(part, grid.sides, strict=True)):
                near = _any_per_tile(near, axis, side.start, step)
            tiles = tuple(slice(s.start // step, -(-s.stop // step)) for s, step in zip(part, grid.sides, strict=True))
            self.candidates.reshape(*grid.counts, -1)[..., label][tiles] = near

        runtime.map(mark, range(len(bias)))
        self.candidates[~self.candidates.any(1), self._floors.argmax()] = True
        seeds.admit(self.candidates)

    def advantage(self, members: Sequence[int]) -> np.ndarray:
        own = (self._odds[label] for label in members if label in self._odds)
        return best_of(own, self._whole, self._floors[list(members)].max()) - self._best

    def _corner(self, label: int) -> np.ndarray:
        return np.array([side.start for side in self._odds[label].box], np.int64)

    def _write(self, tiles: np.ndarray, labels: np.ndarray, out: np.ndarray) -> None:
        contested = np.flatnonzero(np.count_nonzero(self.candidates[tiles], axis=1) > 1)
        best = np.zeros((len(contested), TILE), np.float32)
        self.grid.gather(self._best, tiles[contested], best)
        scores = np.repeat(self._floors[labels[contested], None], TILE, 1)
        for label in self._odds.keys() & set(labels[contested].tolist()):
            rows = np.flatnonzero(labels[contested] == label)
            _gather_box(self._odds[label].values, self._corner(label), self.grid.boxes, tiles[contested], rows, scores)
        out[contested] = best - scores


class HistogramCosts(SeededCosts):
    """Baxter's data term (4.2): the negative log-likelihood of each voxel's brightness."""

    def __init__(
        self,
        grid: TileGrid,
        seeds: HardSeeds,
        channels: np.ndarray,
        samples: Sequence[np.ndarray],
        background: int | None,
        bias: np.ndarray,
    ) -> None:
        super().__init__(grid, seeds, np.ones((grid.count, len(bias)), bool))
        self._channels, self._appearance = channels, Appearance(samples, background)
        self._table = -np.log(self._appearance.likelihood) - bias[:, None]

    def advantage(self, members: Sequence[int]) -> np.ndarray:
        # Halved, as these log-odds are noisier than the prior's.
        return ((self._table.min(0) - self._table[list(members)].min(0)) / 2)[self._appearance.bins(self._channels)]

    def _write(self, tiles: np.ndarray, labels: np.ndarray, out: np.ndarray) -> None:
        channels = np.zeros((len(self._channels), len(tiles), TILE), np.float32)
        for channel, rows in zip(self._channels, channels, strict=True):
            self.grid.gather(channel, tiles, rows)
        out[:] = self._table[labels[:, None], self._appearance.bins(channels)]


def _any_per_tile(where: np.ndarray, axis: int, start: int, step: int) -> np.ndarray:
    ends = np.arange(-(start % step), where.shape[axis] + step, step).clip(0)
    pieces = (where[(slice(None),) * axis + (slice(*pair),)] for pair in itertools.pairwise(ends))
    return np.stack([piece.any(axis) for piece in pieces], axis)


@kernel
def _gather_box(
    values: np.ndarray, corner: np.ndarray, boxes: np.ndarray, tiles: np.ndarray, rows: np.ndarray, out: np.ndarray
) -> None:
    """Copy what some tiles hold of an array that starts at `corner`."""
    for row in rows:
        box = boxes[tiles[row]]
        k0, j0, i0 = box[0, 0] - corner[0], box[0, 1] - corner[1], box[0, 2] - corner[2]
        for k in range(max(k0, 0), min(k0 + box[1, 0], values.shape[0])):
            for j in range(max(j0, 0), min(j0 + box[1, 1], values.shape[1])):
                line, at = values[k, j], (k - k0) * box[2, 0] + (j - j0) * box[2, 1] - i0
                for i in range(max(i0, 0), min(i0 + box[1, 2], values.shape[2])):
                    out[row, np.uint64(at + i)] = line[np.uint64(i)]
