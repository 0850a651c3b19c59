"""Costs for the solver's tiles, made on demand from coarse scores or from histograms."""

import abc
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from voxelflow.compiled import kernel, kernel_input, larger
from voxelflow.runtime import Runtime
from voxelflow.segmentation.appearance import Appearance
from voxelflow.segmentation.filters import blurred, linear_taps
from voxelflow.segmentation.region import Region
from voxelflow.segmentation.strokes import Strokes
from voxelflow.solver.arithmetic import TILE
from voxelflow.solver.tiles import TileGrid

SCORE_RANGE = 8  # a label this far behind the best is as good as ruled out
# Differences in brightness below this many deviations of the noise do not move an outline within a coarse voxel.
DETAIL_NOISE = 1.5


@dataclass(frozen=True)
class HardSeeds:
    """Stroke voxels by their position in the tiles, and the labels that each one permits."""

    positions: np.ndarray  # sorted
    marks: np.ndarray
    permits: np.ndarray  # bool (marks, labels)

    @classmethod
    def of(cls, grid: TileGrid, strokes: Strokes, permits: np.ndarray) -> "HardSeeds":
        positions = grid.positions(np.ravel_multi_index(strokes.voxels, grid.shape))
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

    def __init__(self, grid: TileGrid, region: Region, seeds: HardSeeds, candidates: np.ndarray) -> None:
        self.grid, self.region, self.seeds, self.candidates = grid, region, seeds, candidates
        self._bars: list[tuple[np.ndarray, np.ndarray]] = []

    def bar(self, labels: np.ndarray, voxels: np.ndarray) -> None:
        self._bars.append((labels, kernel_input(voxels, np.float32)))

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


class ScoreCosts(SeededCosts):
    """Interpolates coarse scores, guided by the fine image.

    Within a coarse voxel, a score varies with brightness as it does among the neighbouring coarse voxels.
    So outlines land on the fine image's edges, and thin structures come back.
    """

    def __init__(
        self,
        grid: TileGrid,
        region: Region,
        noise: Sequence[float],
        scores: np.ndarray,
        lead: float,
        seeds: HardSeeds,
        runtime: Runtime,
    ) -> None:
        """`scores` is overwritten. A label takes part in the tiles where it comes within `lead` of the best."""
        super().__init__(grid, region, seeds, np.empty((grid.count, len(scores)), bool))
        self.taps = tuple(part for sizes in zip(region.shape, grid.shape, strict=True) for part in linear_taps(*sizes))
        best, reach = scores.max(0), self._reach()
        if region.is_coarser:
            noise = [max(level / 2, DETAIL_NOISE * grain) for level, grain in zip(noise, region.grain, strict=True)]
            variance = sum(v / (level * level) for v, level in zip(region.local_variances, noise, strict=True))
            gains = [1 / (level * level * (variance + 1)) for level in noise]

        def prepare(label: int) -> list[np.ndarray]:
            score = scores[label]
            score -= best
            _mark_candidates(score, reach, np.float32(-lead), self.candidates, label)
            cost = np.minimum(-score, np.float32(max(SCORE_RANGE, 2 * lead)))
            if not region.is_coarser:
                return [cost]
            mean_cost, slopes = blurred(cost, 1, region.steps), []
            for channel, mean, gain in zip(region.channels, region.local_means, gains, strict=True):
                slopes.append((blurred(cost * channel, 1, region.steps) - mean_cost * mean) * gain)
            return [
                cost - sum(slope * channel for slope, channel in zip(slopes, region.channels, strict=True)),
                *slopes,
            ]

        self.planes = runtime.map(prepare, range(len(scores)))
        seeds.admit(self.candidates)

    def _reach(self) -> np.ndarray:
        """(tiles, 2, 3): the first and last coarse voxel that each tile interpolates from."""
        first, last = self.grid.boxes[:, 0], self.grid.boxes[:, 0] + self.grid.boxes[:, 1] - 1
        ends = [[self.taps[2 * axis][at[:, axis], tap] for axis in range(3)] for tap, at in enumerate((first, last))]
        return kernel_input(np.moveaxis(np.array(ends), 2, 0), np.int64)

    def _write(self, tiles: np.ndarray, labels: np.ndarray, out: np.ndarray) -> None:
        contested = np.flatnonzero(np.count_nonzero(self.candidates[tiles], axis=1) > 1)
        line = np.empty(self.region.shape[2], np.float32)
        for label in np.unique(labels[contested]):
            rows = contested[labels[contested] == label]
            for number, plane in enumerate(self.planes[label]):
                guide = self.region.fine[max(number - 1, 0)]
                _interpolate(plane, guide, number > 0, self.taps, self.grid.boxes, tiles, rows, line, out)


class HistogramCosts(SeededCosts):
    """Baxter's data term (4.2): the negative log-likelihood of each voxel's brightness."""

    def __init__(
        self, grid: TileGrid, region: Region, appearance: Appearance, bias: np.ndarray, seeds: HardSeeds
    ) -> None:
        super().__init__(grid, region, seeds, np.ones((grid.count, len(bias)), bool))
        self.appearance = appearance
        self.table = -np.log(appearance.likelihood) - bias[:, None]

    def _write(self, tiles: np.ndarray, labels: np.ndarray, out: np.ndarray) -> None:
        channels = np.zeros((len(self.region.fine), len(tiles), TILE), np.float32)
        for channel, rows in zip(self.region.fine, channels, strict=True):
            self.grid.gather(channel, tiles, rows)
        out[:] = self.table[labels[:, None], self.appearance.bins(channels)]


@kernel
def _mark_candidates(
    score: np.ndarray, reach: np.ndarray, least: np.float32, candidates: np.ndarray, label: int
) -> None:
    for tile in range(len(reach)):
        first, last, highest = reach[tile, 0], reach[tile, 1], least
        for k in range(first[0], last[0] + 1):
            for j in range(first[1], last[1] + 1):
                line = score[k, j]
                for i in range(first[2], last[2] + 1):
                    highest = larger(highest, line[np.uint64(i)])
        candidates[tile, label] = highest > least


@kernel
def _interpolate(
    coarse: np.ndarray,
    guide: np.ndarray,
    guided: bool,
    taps: tuple[np.ndarray, ...],
    boxes: np.ndarray,
    tiles: np.ndarray,
    rows: np.ndarray,
    line: np.ndarray,
    out: np.ndarray,
) -> None:
    """Add the trilinear interpolation of `coarse`, times `guide` if `guided`, to some rows of `out`."""
    k_at, k_weight, j_at, j_weight, i_at, i_weight = taps
    for row in rows:
        box = boxes[tiles[row]]
        start, count = box[0, 2], box[1, 2]
        for k in range(box[0, 0], box[0, 0] + box[1, 0]):
            for j in range(box[0, 1], box[0, 1] + box[1, 1]):
                k0, k1, j0, j1 = k_at[k, 0], k_at[k, 1], j_at[j, 0], j_at[j, 1]
                i = np.uint64(i_at[start, 0])
                while i <= i_at[start + count - 1, 1]:
                    near = j_weight[j, 0] * coarse[k0, j0, i] + j_weight[j, 1] * coarse[k0, j1, i]
                    far = j_weight[j, 0] * coarse[k1, j0, i] + j_weight[j, 1] * coarse[k1, j1, i]
                    line[i] = k_weight[k, 0] * near + k_weight[k, 1] * far
                    i += np.uint64(1)
                at, factors = (k - box[0, 0]) * box[2, 0] + (j - box[0, 1]) * box[2, 1], guide[k, j]
                for n in range(count):
                    v = np.uint64(start + n)
                    value = i_weight[v, 0] * line[i_at[v, 0]] + i_weight[v, 1] * line[i_at[v, 1]]
                    out[row, np.uint64(at + n)] += value * factors[v] if guided else value
