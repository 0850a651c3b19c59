"""All segments' scores turned into labels by the max-flow solver."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from voxelflow.checks import finite
from voxelflow.compute.runtime import Runtime
from voxelflow.imaging.edges import Slabs, edge_field
from voxelflow.options import SolverOptions
from voxelflow.slices.options import FillOptions
from voxelflow.solver.arithmetic import TILE
from voxelflow.solver.engine import minimise
from voxelflow.solver.problem import Problem, Solution
from voxelflow.solver.terms import Field, Term, inverse_spacing, simplified
from voxelflow.solver.tiles import TileGrid

LEAST_ODDS = -3.0  # a segment is not offered where it is less likely than this throughout a tile
LEAST_BACKGROUND = 1e-3
SAMPLED_VOXELS = 20_000
SMOOTHNESS = 0.15  # more wears thin structures away


@dataclass(frozen=True)
class Claim:
    """A segment's probabilities, on the tiles where it has a chance."""

    tiles: np.ndarray
    rows: np.ndarray

    @classmethod
    def of(cls, grid: TileGrid, scores: np.ndarray, corner: Sequence[int], runtime: Runtime) -> "Claim":
        first, before = np.divmod(corner, grid.sides)
        counts = -(-(before + scores.shape) // grid.sides)
        depth, height, width = grid.sides

        def layer(k: int) -> tuple[np.ndarray, np.ndarray]:
            start, skipped = max(k * depth - before[0], 0), max(before[0] - k * depth, 0)
            part = scores[start : start + depth - skipped]
            padded = np.full(np.multiply((1, *counts[1:]), grid.sides), -np.inf, np.float32)
            padded[skipped:, before[1] :, before[2] :][tuple(map(slice, part.shape))] = part
            blocks = padded.reshape(depth, counts[1], height, counts[2], width)
            j, i = np.nonzero(blocks.max(0).max(1).max(2) > LEAST_ODDS)
            odds = np.exp(np.minimum(blocks[:, j, :, i].reshape(-1, TILE), 30))
            return np.ravel_multi_index((first[0] + k, first[1] + j, first[2] + i), grid.counts), odds / (1 + odds)

        return cls(*map(np.concatenate, zip(*runtime.map(layer, range(counts[0])), strict=True)))

    def give_way_to(self, inner: "Claim") -> None:
        """For a segment drawn inside this one, on other slices: deep inside, this one would always be the surer."""
        _, own, other = np.intersect1d(self.tiles, inner.tiles, return_indices=True)
        self.rows[own] = np.minimum(self.rows[own], 1 - inner.rows[other])


class ClaimCosts:
    """A `CostSource` in which label 0, the background, has whatever probability the segments leave.

    So two segments that each half claim their shared border do not lose it to the background.
    """

    def __init__(self, grid: TileGrid, claims: Sequence[Claim]) -> None:
        self.claims, self.candidates = claims, np.zeros((grid.count, 1 + len(claims)), bool)
        self.candidates[:, 0] = True
        for label, claim in enumerate(claims, 1):
            self.candidates[claim.tiles, label] = True

    def fill(self, tiles: np.ndarray, labels: np.ndarray, out: np.ndarray) -> float:
        backgrounds = np.flatnonzero(labels == 0)
        out[backgrounds] = 1
        for label in np.unique(labels[labels > 0]):
            claim, pairs = self.claims[label - 1], np.flatnonzero(labels == label)
            out[pairs] = rows = claim.rows[np.searchsorted(claim.tiles, tiles[pairs])]
            out[backgrounds[np.searchsorted(tiles[backgrounds], tiles[pairs])]] -= rows
        out[backgrounds] = np.maximum(out[backgrounds], LEAST_BACKGROUND)
        with np.errstate(divide="ignore"):
            np.negative(np.log(out, out=out), out=out)
        return 0.0


def settle(
    claims: Sequence[Claim],
    channels: np.ndarray,
    spacing: Sequence[float],
    options: FillOptions,
    runtime: Runtime,
) -> Solution:
    """Label `n` of the solution is the `n`-th claim, counting from 1."""
    grid = TileGrid(channels.shape[1:])
    scale = inverse_spacing(tuple(step / min(spacing) for step in spacing))
    field = _edge_field(channels, scale, runtime) if len(channels) and options.image_weight else None
    weight = SMOOTHNESS * options.smoothness
    terms = [Term(members, weight, scale, field) for members in np.eye(1 + len(claims))[1:]]
    solver = SolverOptions(device=options.device, tol=0.05, max_iterations=200)
    return minimise(Problem(grid, ClaimCosts(grid, claims), simplified(terms), [], None), solver, runtime)


def _edge_field(channels: np.ndarray, scale: Sequence[float], runtime: Runtime) -> Field:
    """From 1 where the image is flat, towards 0 on edges that are much steeper than its usual slope."""
    usual = [_usual_change(channel) * len(channels) ** 0.5 for channel in channels]

    def read(start: int, stop: int) -> Slabs:
        for channel, change in zip(channels, usual, strict=True):
            yield finite(channel[start:stop]), np.divide(scale, change, dtype=np.float32)

    field, mean = edge_field(channels.shape[1:], read, lambda slope: 1 / (1 + slope), runtime, least_slices=4)
    return Field(field, 1.0, mean)


def _usual_change(channel: np.ndarray) -> float:
    """Between neighbours in a row that differ. Infinite if none do."""
    stride = math.ceil((channel.size / SAMPLED_VOXELS) ** 0.5)
    changes = abs(np.diff(finite(channel[::stride, ::stride]).astype(np.float32)))
    return float(np.median(changes[changes > 0])) if changes.any() else np.inf
