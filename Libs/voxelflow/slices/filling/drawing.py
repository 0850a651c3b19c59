"""What all the drawn segments claim."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from voxelflow.hints import Hint
from voxelflow.imaging.boxes import box_around
from voxelflow.slices.filling.scores import Scorer
from voxelflow.slices.filling.segments import NothingToFillError, segment_scores
from voxelflow.slices.filling.settling import Claim
from voxelflow.solver.tiles import TileGrid


@dataclass(frozen=True)
class Drawing:
    """No segment may enter the `blocked` voxels. Each is filled within `margins` of its own box."""

    labels: np.ndarray
    blocked: np.ndarray
    channels: np.ndarray
    spacing: Sequence[float]
    margins: Sequence[int]
    axis: int | None

    def claims(self, names: Mapping[int, str], scorer: Scorer) -> tuple[dict[int, Claim], list[Hint]]:
        """Of the named segments that can be filled, and hints."""
        grid, claims, hints = TileGrid(self.labels.shape), {}, []
        enclosed: dict[int, dict[int, int]] = {}
        for done, (value, name) in enumerate(names.items()):
            scorer.runtime.report(done / len(names))
            own = box_around(self.labels == value, self.margins)
            labels = self.labels[own]
            inside = labels == value
            try:
                scores, remarks = segment_scores(inside, self.channels[:, *own], self.spacing, self.axis, scorer)
            except NothingToFillError as cause:
                hints.append(Hint(str(cause), "nothing-to-fill", [value], names=name))
                continue
            corner = [side.start for side in own]
            for each in remarks:
                hints.append(hint := each.worded(names=name).moved(corner))
                hint.labels = (value,)
            met, counts = np.unique(labels[(labels != 0) & (scores > 0)], return_counts=True)
            enclosed[value] = dict(zip(met.tolist(), counts.tolist(), strict=True))
            scores[self.blocked[own] & ~inside] = -np.inf
            claims[value] = Claim.of(grid, scores, corner, scorer.runtime)
        for outer, inner in itertools.permutations(claims, 2):
            size = enclosed[inner][inner]
            if enclosed[outer].get(inner, 0) > size / 2 and size < enclosed[outer][outer]:
                claims[outer].give_way_to(claims[inner])
        return claims, hints
