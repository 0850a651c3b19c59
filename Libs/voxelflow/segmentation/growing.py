"""One segmentation: the evidence, and the solver's verdict on it."""

import math
from dataclasses import dataclass

import numpy as np

from voxelflow.compute.runtime import Runtime
from voxelflow.imaging.boxes import box_of, box_shape, box_union, padded
from voxelflow.options import SegmentOptions
from voxelflow.segmentation.assembly import build_problem
from voxelflow.segmentation.background import named_background
from voxelflow.segmentation.evidence import Evidence, Weigher
from voxelflow.segmentation.plan import Plan
from voxelflow.segmentation.shapes import centres_of
from voxelflow.segmentation.strokes import Region, Strokes
from voxelflow.solver.engine import minimise
from voxelflow.solver.model import LabelModel
from voxelflow.solver.problem import Solution


@dataclass(frozen=True)
class Growth:
    region: Region  # what the solver saw; all else is background
    strokes: Strokes
    plan: Plan
    evidence: Evidence
    solution: Solution

    @property
    def background(self) -> int | None:
        return None if self.evidence.background is None else self.plan.labels[self.evidence.background].value


def grow(
    weigher: Weigher,
    strokes: Strokes,
    model: LabelModel,
    shape: tuple[int, ...],
    options: SegmentOptions,
    runtime: Runtime,
) -> Growth:
    """`strokes` all lie on usable voxels. `shape` is the user's, which may be 2-D."""
    picture, plan = weigher.picture, Plan.of(model, strokes)
    named = named_background(strokes.values.tolist(), model, options)
    evidence = weigher.weigh(strokes, plan, named, options, runtime.stage(0, 0.7))
    if evidence.background == len(plan.labels):
        plan = plan.with_implicit_background(model)

    box = evidence.region
    shapes_background = any(group.star and evidence.background in group.labels for group in plan.groups)
    if options.data_term == "adaptive" and evidence.odds and not shapes_background:
        of_structures = np.flatnonzero(plan.permits[:, list(evidence.odds)].any(1))
        reach = box_union([box_of(strokes.of_marks(of_structures)), *(each.box for each in evidence.odds.values())])
        box = padded(reach, 1, picture.limits)
    centres = np.hstack([np.zeros((3, 0), int), *(centres_of(group, shape) for group in plan.groups)])
    if centres.size:
        box = padded(box_union([box, box_of(centres)]), 0, picture.limits)
    per_voxel = 8 * len(picture.image) + 12 + 32 * sum(bool(group.star) for group in model.groups)
    runtime.require_memory(per_voxel * math.prod(box_shape(box)))
    region = Region(box, picture.valid(box), weigher.spacing)
    problem = build_problem(picture, region, evidence, strokes, plan, shape, options, runtime)
    return Growth(region, strokes, plan, evidence, minimise(problem, options, runtime.stage(0.75, 1)))
