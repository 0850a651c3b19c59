"""What in a result probably needs the user's attention."""

import numpy as np

from voxelflow.hints import Hint
from voxelflow.segmentation.growing import Growth
from voxelflow.segmentation.strokes import Strokes
from voxelflow.solver.model import LabelModel

SLIPPED = -2  # log-odds at a stroke
# A finished outline is often a voxel or two off, which is no slip.
NEARBY = np.vstack([np.zeros(3, int), 2 * np.eye(3, dtype=int), -2 * np.eye(3, dtype=int)])[..., None]


def hints_for(growth: Growth, strokes: Strokes, model: LabelModel, ndim: int) -> tuple[Hint, ...]:
    hints, solution = list(growth.plan.hints), growth.solution

    def name(value: int) -> str:
        return repr(model.label(value).name or value)

    for value in np.setdiff1d(strokes.values, growth.strokes.values).tolist():
        text = "The strokes of {names} all lie outside the mask, so it did not grow."
        voxel = strokes.voxels[-ndim:, (strokes.values[strokes.marks] == value).argmax()]
        hints.append(Hint(text, "strokes-masked", [value], voxel, names=name(value)))
    for label, odds in growth.evidence.odds.items():
        voxels, value = growth.strokes.of_marks([growth.plan.label_marks[label]]), growth.plan.labels[label].value
        doubted = voxels[:, odds.at(voxels) < SLIPPED]
        near = np.max([odds.at(doubted + step) for step in NEARBY], 0)
        if (near < 0).any():
            text = "A stroke of {names} seems to have slipped. It is kept but did not grow; erase it or add to it."
            hints.append(Hint(text, "stroke-slipped", [value], doubted[-ndim:, near.argmin()], names=name(value)))
    return (*hints, *solution.hints)
