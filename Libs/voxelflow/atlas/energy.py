"""From the votes and the intensity model to the solver's problem: Baxter's (3.3) and (3.4)."""

import dataclasses

import numpy as np

from voxelflow.atlas import intensity
from voxelflow.atlas.options import AtlasOptions
from voxelflow.atlas.volumes import UNKNOWN
from voxelflow.atlas.votes import Votes
from voxelflow.compute.runtime import Runtime
from voxelflow.imaging.filters import blurred, gradient_length
from voxelflow.solver.arithmetic import TILE
from voxelflow.solver.model import Group, LabelModel
from voxelflow.solver.problem import Problem
from voxelflow.solver.terms import Field, Term, inverse_spacing, members_of, simplified
from voxelflow.solver.tiles import TileGrid

INTENSITY_WEIGHT = 0.2  # 1 / beta
OUTLINE_PRICE = 0.25  # alpha, for one voxel face
EDGE_SENSITIVITY = 0.5  # lambda


class CandidateCosts:
    """A `CostSource` that allows only the settled label, or each voxel's few candidates."""

    def __init__(self, grid: TileGrid, votes: Votes, costs: np.ndarray, count: int) -> None:
        fixed = np.where(votes.settled == UNKNOWN, 0, votes.settled).astype(np.float32)
        fixed.ravel()[votes.voxels] = votes.labels[:, 0]
        self.grid, self.fixed = grid, fixed
        voxel, place = np.nonzero(np.isfinite(costs))
        tiles, within = np.divmod(grid.positions(votes.voxels), TILE)
        pairs = tiles[voxel] * count + votes.labels[voxel, place]
        order = np.argsort(pairs, kind="stable")
        self.pairs, self.within, self.costs = pairs[order], within[voxel[order]], costs[voxel, place][order]
        self.candidates = np.zeros((grid.count, count), bool)
        self.candidates.ravel()[pairs] = True
        k, j, i = np.ix_(*(np.arange(size) // side for size, side in zip(grid.shape, grid.sides, strict=True)))
        self.candidates.reshape(*grid.counts, count)[k, j, i, fixed.astype(np.uint8)] = True

    def fill(self, tiles: np.ndarray, labels: np.ndarray, out: np.ndarray) -> float:
        self.grid.gather(self.fixed, tiles, out)
        out[:] = np.where(out == labels[:, None], np.float32(0), np.float32(np.inf))
        wanted = tiles.astype(np.int64) * self.candidates.shape[1] + labels
        part = slice(*np.searchsorted(self.pairs, [wanted[0], wanted[-1] + 1]))
        out[np.searchsorted(wanted, self.pairs[part]), self.within[part]] = self.costs[part]
        return 0.0


def data_costs(
    scan: np.ndarray, votes: Votes, steps: np.ndarray, bias: np.ndarray, weight: float, runtime: Runtime
) -> np.ndarray:
    """(3.3) over beta, for each candidate; +inf in unused places."""
    with np.errstate(divide="ignore"):
        costs = -np.log(votes.shares) - bias[votes.labels]
    if weight and len(costs):
        costs -= INTENSITY_WEIGHT * weight * intensity.log_likelihoods(scan, votes, steps, runtime)
    return costs


def edge_field(scan: np.ndarray, votes: Votes, steps: np.ndarray) -> Field:
    """(3.4) without alpha. Its 1 stands for the typical slope near the outlines, which frees it of intensity units."""
    sharp = sum(gradient_length(channel, steps) for channel in scan)
    smooth = sum(gradient_length(blurred(channel, steps.min(), steps), steps) for channel in scan)
    unit = np.ravel(smooth)[votes.voxels].sum() / max(len(votes.voxels), 1) + np.float32(1e-9)
    return Field.of(np.exp(-EDGE_SENSITIVITY * sharp / (unit + smooth)))


def build_problem(
    scan: np.ndarray,
    votes: Votes,
    costs: np.ndarray,
    steps: np.ndarray,
    values: list[int],
    model: LabelModel,
    options: AtlasOptions,
) -> Problem:
    """`values` holds the label value of each index."""
    grid, field = TileGrid(scan.shape[1:]), edge_field(scan, votes, steps)
    groups = [Group([index], model.label(value).smoothness) for index, value in enumerate(values)]
    groups += [dataclasses.replace(g, labels=[values.index(value) for value in g.labels]) for g in model.groups]
    price, scale = OUTLINE_PRICE * options.smoothness * steps.min(), inverse_spacing(tuple(steps.tolist()))
    terms = (Term(members_of(g, len(values)), price * g.plain_smoothness(), scale, field) for g in groups)
    return Problem(grid, CandidateCosts(grid, votes, costs, len(values)), simplified(terms), [], None)
