"""One segment's log odds between its key slices."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from voxelflow.runtime import Runtime
from voxelflow.segmentation.strokes import bounding_box
from voxelflow.slices.filling.cues import image_cues
from voxelflow.slices.filling.guide import Guide
from voxelflow.slices.filling.keys import Keys
from voxelflow.slices.filling.shapes import Shapes
from voxelflow.slices.processor import Processor

MARGIN = 10  # pixels that a segment may bulge beyond its contours
CERTAIN = 8.0
# Weights from a logistic regression on real scans; docs/slices.md credits them.
SHAPE, RIDGE, BULGE, MEMBERSHIP, APPEARANCE, BIAS = 2.5, 0.9, 0.7, 1.3, 0.8, -0.4
LEAST_OVERLAP = 0.3


class _Carried(NamedTuple):
    """What the carried contours would change in one gap's scores."""

    scores: np.ndarray
    change: np.ndarray
    misses: tuple[float, ...]


def box_around(inside: np.ndarray, margins: Sequence[int]) -> tuple[slice, ...]:
    sides = zip(bounding_box(inside), margins, strict=True)
    return tuple(slice(max(side.start - margin, 0), side.stop + margin) for side, margin in sides)


@dataclass(frozen=True)
class Scorer:
    processor: Processor
    image_weight: float
    runtime: Runtime

    def scores(self, inside: np.ndarray, channels: np.ndarray, spacing: Sequence[float], keys: Keys) -> np.ndarray:
        """Shaped like `inside`. Slices outside the gaps and knots hold NaN. `channels` may be empty."""
        inside, channels = np.moveaxis(inside, keys.axis, 0), np.moveaxis(channels, 1 + keys.axis, 1)
        in_plane = np.delete(spacing, keys.axis)
        steps = (np.array([spacing[keys.axis], *in_plane]) / in_plane.min()).tolist()
        shapes = Shapes(inside, keys.knots, steps, self.processor, self.runtime)
        guide = Guide.of(channels[:, keys.knots], shapes.depths) if len(channels) and self.image_weight else None
        scores = np.full(inside.shape, np.nan, np.float32)
        scores[keys.knots] = SHAPE * _firmness(shapes.depths, 0)

        def score(gap: int) -> _Carried | None:
            first, last = keys.knots[gap : gap + 2].tolist()
            s = np.arange(1, last - first, dtype=np.float32)[:, None, None] / (last - first)
            distance, ends = np.sqrt(s * (1 - s)) * (last - first) * steps[0], shapes.depths[gap : gap + 2]
            between = scores[first + 1 : last]
            between[:] = SHAPE * _firmness(shapes.between(gap), distance)
            if guide is None:
                return None
            reached = np.maximum(between.max(0), ends.max(0)) > 0
            box = (slice(None), *box_around(reached, (MARGIN, MARGIN)))
            image = guide.image(channels[:, first : last + 1][:, *box])
            cues = image_cues(self.processor, image, ends[box], guide.noise, steps)
            carried = BULGE * _firmness(cues.bulge, distance) + MEMBERSHIP * cues.membership + BIAS
            # These take the shapes' place, except for their thin parts, which carrying blurs away.
            carried += (RIDGE - 1) * between[box] - RIDGE * ndimage.gaussian_filter(
                between[box], (0, 1.5, 1.5), truncate=2.5
            )
            between[box] += self.image_weight * APPEARANCE * cues.appearance
            return _Carried(between[box], min(cues.overlap / LEAST_OVERLAP, 1) * carried, cues.misses)

        if found := [carried for carried in self.runtime.map(score, keys.gaps) if carried]:
            # Carried contours count only if they predict the next key slice better than contours left in place.
            moved, unmoved = np.sum([carried.misses for carried in found], 0) + 1e-3
            trust = float(np.clip((1.1 - moved / unmoved) / 0.2, 0, 1)) * min(self.image_weight, 1)
            for carried in found:
                carried.scores[...] += trust * carried.change
        return np.moveaxis(scores, 0, keys.axis)


def _firmness(depth: np.ndarray, distance: np.ndarray | float) -> np.ndarray:
    """A signed distance, over how far outlines stray at that distance from the key slices."""
    scaled = depth / (0.7 + 0.25 * distance)
    # arcsinh, which NumPy computes five times slower
    return np.copysign(np.log(abs(scaled) + np.sqrt(scaled * scaled + 1)), scaled)
