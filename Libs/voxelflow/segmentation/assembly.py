"""From the evidence and the label model to the solver's problem."""

import numpy as np

from voxelflow.compute.runtime import Runtime
from voxelflow.imaging.boxes import box_shape
from voxelflow.options import SegmentOptions
from voxelflow.segmentation.edges import edge_field
from voxelflow.segmentation.evidence import Evidence
from voxelflow.segmentation.odds import best_of
from voxelflow.segmentation.picture import Picture
from voxelflow.segmentation.plan import Plan
from voxelflow.segmentation.shapes import centres_from_strokes, centres_of, star_in_region
from voxelflow.segmentation.strokes import Region, Strokes
from voxelflow.segmentation.tile_costs import HardSeeds, HistogramCosts, OddsCosts, SeededCosts
from voxelflow.solver.model import Group
from voxelflow.solver.problem import Problem
from voxelflow.solver.terms import Term, inverse_spacing, members_of, simplified
from voxelflow.solver.tiles import TileGrid

# Log-odds that one label pays for a voxel face of outline in a flat image, at smoothness 1.
OUTLINE_PRICE = 0.6
# Log-odds that smoothing at the usual price is allowed to overturn.
LEAD = 3.0


def build_problem(
    picture: Picture,
    region: Region,
    evidence: Evidence,
    strokes: Strokes,
    plan: Plan,
    shape: tuple[int, ...],
    options: SegmentOptions,
    runtime: Runtime,
) -> Problem:
    count, grid = len(plan.labels), TileGrid(box_shape(region.box))
    seeds = HardSeeds.of(grid, region, strokes, plan.permits)
    bias = np.array([label.bias for label in plan.labels], np.float32)
    field, spacing = edge_field(picture, region, evidence.noise, options, runtime), region.spacing[-len(shape) :]
    price, axis_scale = OUTLINE_PRICE * options.smoothness * spacing.min(), inverse_spacing(tuple(spacing.tolist()))
    outlines = [Group([number], label.smoothness) for number, label in enumerate(plan.labels)]
    weights = [(members_of(group, count), group.plain_smoothness()) for group in (*outlines, *plan.groups)]
    terms = simplified(Term(members, float(price * weight), axis_scale, field) for members, weight in weights)

    lead = LEAD * max(1, options.smoothness * np.sum([members * weight for members, weight in weights], 0).max())
    costs: SeededCosts
    if options.data_term == "histogram":
        samples = [picture.read(tuple(strokes.of_marks([mark]))) for mark in plan.label_marks]
        channels = picture.read(region.box)
        if len(samples) < count:
            unclaimed = channels[:, (best_of(evidence.odds.values(), region.box) < 0) & ~np.isnan(channels[0])]
            samples.append(unclaimed[:, :: unclaimed.shape[1] // 20_000 + 1] if unclaimed.size else samples[0])
        costs = HistogramCosts(grid, seeds, np.nan_to_num(channels, copy=False), samples, evidence.background, bias)
    else:
        costs = OddsCosts(grid, seeds, region.box, evidence.odds, bias, lead, runtime)

    stars, corner = [], np.array([[side.start] for side in region.box])
    for group in (group for group in plan.groups if group.star):
        advantage = costs.advantage(group.labels)
        centres = centres_of(group, shape) - corner
        own = strokes.within(region.box)
        if not centres.size:
            within = np.flatnonzero(~np.delete(plan.permits, group.labels, 1).any(1))
            centres = centres_from_strokes(group, own.of_marks(within) - corner, region, advantage >= 0)
        plausible = advantage > -LEAD
        plausible[tuple(own.of_marks(np.flatnonzero(plan.permits[:, group.labels].any(1))) - corner)] = True
        stars.append(star_in_region(group, centres, shape, region, field.values, plausible, costs))
        runtime.check_cancelled()
    return Problem(grid, costs, terms, stars, region.inside)
