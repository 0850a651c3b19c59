"""What in a result probably needs the user's attention."""

import numpy as np

from voxelflow.hints import Hint
from voxelflow.segmentation.growing import Growth
from voxelflow.segmentation.strokes import Strokes
from voxelflow.solver.model import LabelModel

SLIPPED = -2  # log-odds at a stroke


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
        if (at_strokes := odds.at(voxels)).min() < SLIPPED:
            text = "A stroke of {names} seems to have slipped. It is kept but did not grow; erase it or add to it."
            hints.append(Hint(text, "stroke-slipped", [value], voxels[-ndim:, at_strokes.argmin()], names=name(value)))
    return (*hints, *solution.hints)
