"""One segment's log odds between its key slices."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from voxelflow.compute.runtime import Runtime
from voxelflow.imaging.boxes import Box, box_around, whole_box
from voxelflow.imaging.distances import signed_distance
from voxelflow.slices.filling.cues import appearance, carried_contours
from voxelflow.slices.filling.guide import Guide
from voxelflow.slices.filling.keys import SPECK, Keys
from voxelflow.slices.filling.scale import coarsened, enlarged, reduced
from voxelflow.slices.filling.shapes import Shapes
from voxelflow.slices.processor import CPU, Processor

MARGIN = 10  # pixels that a segment may bulge beyond its contours
CERTAIN = 8.0
WEIGHTS_PATH = Path(__file__).with_name("weights.json")  # from Training/filling_weights.py
LEAST_OVERLAP = 0.3
BYTES_PER_VOXEL_IN_WORK = 56
THREADED_PIXELS = 10_000  # on smaller slices, threads mostly wait for the GIL


class CueWeights(NamedTuple):
    shape: float
    ridge: float
    bulge: float
    membership: float
    appearance: float
    bias: float


WEIGHTS = CueWeights(**json.loads(WEIGHTS_PATH.read_bytes()))


class _Gap(NamedTuple):
    """`scores` views the gap and its two knots. The shapes' part, and how carrying would change it, are coarse."""

    scores: np.ndarray
    shaped: np.ndarray
    change: np.ndarray | float = 0.0
    misses: tuple[float, ...] = (0.0, 0.0)


@dataclass(frozen=True)
class Scorer:
    processor: Processor
    image_weight: float
    runtime: Runtime
    weights: CueWeights = WEIGHTS
    drops_specks: bool = True  # without this, scores are linear in the weights, as fitting them needs

    def scores(self, inside: np.ndarray, channels: np.ndarray, spacing: Sequence[float], keys: Keys) -> np.ndarray:
        """Shaped like `inside`. Slices outside the gaps and knots hold NaN. `channels` may be empty."""
        inside, channels = np.moveaxis(inside, keys.axis, 0), np.moveaxis(channels, 1 + keys.axis, 1)
        runtime = self.runtime if inside[0].size >= THREADED_PIXELS else replace(self.runtime, threads=1)
        in_plane, weights = np.delete(spacing, keys.axis), self.weights
        steps = (np.array([spacing[keys.axis], *in_plane]) / in_plane.min()).tolist()
        slices_in_work = np.sort(np.diff(keys.knots)[keys.gaps])[-runtime.threads :].sum()
        runtime.require_memory(BYTES_PER_VOXEL_IN_WORK * float(slices_in_work) * inside[0].size)
        depths = np.stack(runtime.map(lambda knot: signed_distance(inside[knot], steps[1:]), keys.knots.tolist()))
        guide = Guide.of(channels[:, keys.knots], depths) if len(channels) and self.image_weight else None
        coarse, side = coarsened(depths, steps[1:])
        steps[0] /= side
        shapes = Shapes(coarse, keys.knots, steps, self.processor)
        scores = np.full(inside.shape, np.nan, np.float32)
        scores[keys.knots] = weights.shape * _firmness(depths, 0)

        def begin(gap: int) -> _Gap:
            (first, last), ends = keys.knots[gap : gap + 2].tolist(), slice(gap, gap + 2)
            s = np.arange(1, last - first, dtype=np.float32)[:, None, None] / (last - first)
            distance = np.sqrt(s * (1 - s)) * (last - first) * steps[0]
            box, between = _morphed(shapes, gap, -(-MARGIN // side))
            covered = [slice(part.start * side, part.stop * side) for part in box]
            shaped, own = weights.shape * _firmness(between, distance), scores[first : last + 1, *covered]
            scores[first + 1 : last], own[1:-1] = -CERTAIN, 0
            if guide is None:
                return _Gap(own, shaped)
            image = guide.image(channels[:, first : last + 1, *covered])
            odds = appearance(self.processor, image, depths[ends, *covered], steps[1:])
            own[1:-1] = self.image_weight * weights.appearance * odds
            cues = carried_contours(self.processor, reduced(image, side), coarse[ends, *box], guide.noise / side, steps)
            change = (
                weights.bulge * _firmness(cues.bulge, distance)
                + weights.membership * cues.membership
                + weights.bias / side
            )
            # These take the shapes' place, except for their thin parts, which carrying blurs away.
            change += (weights.ridge - 1) * shaped - weights.ridge * CPU.doubled(
                CPU.smoothed(CPU.halved(shaped)), shaped.shape
            )
            return _Gap(own, shaped, min(float(cues.overlap) / LEAST_OVERLAP, 1) * change, cues.misses)

        def finish(gap: _Gap) -> None:
            gap.scores[1:-1] += enlarged(gap.shaped + trust * gap.change, side, gap.scores.shape)
            _drop_specks(gap.scores, least)

        gaps = runtime.map(begin, keys.gaps)
        # Carried contours count only if they predict the next key slice better than contours left in place.
        moved, unmoved = np.sum([(1e-3, 1e-3), *(gap.misses for gap in gaps)], 0)
        trust = float(np.clip((1.1 - moved / unmoved) / 0.2, 0, 1)) * min(self.image_weight, 1)
        least = min(SPECK, 0.01 * np.count_nonzero(inside)) * self.drops_specks
        runtime.map(finish, gaps)
        return np.moveaxis(scores, 0, keys.axis)


def _morphed(shapes: Shapes, gap: int, margin: int) -> tuple[Box, np.ndarray]:
    """A box around both contours and the distances in it; the whole slice if a bend swings out of that box."""
    reached = shapes.depths[gap : gap + 2].max(0) > 0
    box = box_around(reached, (margin, margin))
    between = shapes.between(gap, box)
    reached[box] |= between.max(0) > 0
    needed = box_around(reached, (1, 1))
    if all(own.start <= side.start and side.stop <= own.stop for own, side in zip(box, needed, strict=True)):
        return box, between
    box = whole_box(reached.shape)
    return box, shapes.between(gap, box)


def _drop_specks(scores: np.ndarray, least: float) -> None:
    """Small pieces that touch neither end. Larger ones stay: on thick slices, a slanted vessel is a row of them."""
    pieces, count = ndimage.label(positive := scores > 0)
    numbers = pieces[positive]
    speck = np.bincount(numbers, minlength=count + 1) < least
    speck[pieces[[0, -1]]] = speck[0] = False
    if speck.any():
        scores[speck[pieces]] = -1


def _firmness(depth: np.ndarray, distance: np.ndarray | float) -> np.ndarray:
    """A signed distance, over how far outlines stray at that distance from the key slices."""
    scaled = depth / (0.7 + 0.25 * distance)
    # arcsinh, which NumPy computes five times slower
    return np.copysign(np.log(abs(scaled) + np.sqrt(scaled * scaled + 1)), scaled)
