"""All segments' scores turned into labels by the max-flow solver."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from voxelflow.compiled import kernel_input
from voxelflow.options import SolverOptions
from voxelflow.runtime import Runtime
from voxelflow.segmentation.edges import add_squared_slope
from voxelflow.slices.options import FillOptions
from voxelflow.solver.arithmetic import TILE
from voxelflow.solver.engine import minimise
from voxelflow.solver.problem import Problem, Solution
from voxelflow.solver.terms import Field, Term, inverse_spacing, simplified
from voxelflow.solver.tiles import TileGrid

LEAST_ODDS = -3.0  # a segment is not offered where it is less likely than this throughout a tile
LEAST_BACKGROUND = 1e-3
SMOOTHNESS = 0.15  # more wears thin structures away


@dataclass(frozen=True)
class Claim:
    """A segment's probabilities, on the tiles where it has a chance."""

    tiles: np.ndarray
    rows: np.ndarray

    @classmethod
    def of(cls, grid: TileGrid, scores: np.ndarray, corner: Sequence[int]) -> "Claim":
        first, before = np.divmod(corner, grid.sides)
        after = -(before + scores.shape) % grid.sides
        padded = np.pad(scores, np.transpose([before, after]), constant_values=-np.inf)
        counts = np.floor_divide(padded.shape, grid.sides)
        blocks = padded.reshape(np.ravel([counts, grid.sides], "F")).transpose(0, 2, 4, 1, 3, 5)
        chosen = np.nonzero((blocks > LEAST_ODDS).any((3, 4, 5)))
        odds = np.exp(np.minimum(blocks[chosen].reshape(-1, TILE), 30))
        return cls(np.asarray(np.ravel_multi_index(np.add(chosen, first[:, None]), grid.counts)), odds / (1 + odds))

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
    field = _edge_field(channels, scale) if len(channels) and options.image_weight else None
    weight = SMOOTHNESS * options.smoothness
    terms = [Term(members, weight, scale, field) for members in np.eye(1 + len(claims))[1:]]
    solver = SolverOptions(device=options.device, tol=0.05, max_iterations=200)
    return minimise(Problem(grid, ClaimCosts(grid, claims), simplified(terms), [], None), solver, runtime)


def _edge_field(channels: np.ndarray, scale: Sequence[float]) -> Field:
    """From 1 where the image is flat, towards 0 on edges that are much steeper than its usual slope."""
    slopes = np.zeros(channels.shape[1:], np.float32)
    for channel in channels:
        image = np.nan_to_num(channel.astype(np.float32, order="C"), copy=False, posinf=0, neginf=0)
        changes = abs(np.diff(image.ravel()[: image.size // 2 * 2].reshape(-1, 2)[:: image.size // 20_000 | 1]))
        if changes.any():
            per_level = np.divide(scale, np.median(changes[changes > 0]) * len(channels) ** 0.5, dtype=np.float32)
            add_squared_slope(kernel_input(image, np.float32), 0, tuple(per_level), slopes)
    return Field.of(1 / (1 + np.sqrt(slopes, out=slopes)))
