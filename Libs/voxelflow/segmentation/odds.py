"""Each label's log-odds against the background, voxel by voxel, in a box of its own."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from voxelflow.compute.runtime import Runtime
from voxelflow.imaging.boxes import Box, bounding_box, box_shape, box_union, relative
from voxelflow.imaging.filters import blurred, interpolated
from voxelflow.imaging.geodesic import geodesic_distance
from voxelflow.segmentation.picture import Picture
from voxelflow.segmentation.prior.view import RULED_OUT, Belief, spread

VOXELS_PER_TASK = 300_000
UNION_SHARE = 0.6  # how far a group's own outline counts against that of its members
TERRITORY_SAMPLES, TERRITORY_ODDS, UNDECIDED = 64, 8, -3


@dataclass(frozen=True)
class Odds:
    """Beyond `box`, the label is ruled out."""

    box: Box
    values: np.ndarray

    @classmethod
    def of(cls, belief: Belief, box: Box, picture: Picture, runtime: Runtime) -> "Odds":
        values = np.empty(box_shape(box), np.float32)

        def fill(start: int, stop: int) -> None:
            part = slice(box[0].start + start, box[0].start + stop), *box[1:]
            values[start:stop] = belief.log_odds([np.arange(s.start, s.stop) for s in part], picture.read(part))

        runtime.map_ranges(fill, len(values), VOXELS_PER_TASK // values[0].size)
        return cls(box, values)

    def within(self, box: Box) -> np.ndarray:
        """A copy on a box that holds this one."""
        values = np.full(box_shape(box), RULED_OUT, np.float32)
        values[relative(self.box, box)] = self.values
        return values

    def at(self, voxels: np.ndarray) -> np.ndarray:
        local = voxels - [[side.start] for side in self.box]
        clipped = local.clip(0, np.array(self.values.shape)[:, None] - 1)
        return np.where((local == clipped).all(0), self.values[tuple(clipped)], RULED_OUT)


def best_of(odds: Iterable[Odds], box: Box, floor: float = RULED_OUT) -> np.ndarray:
    best = np.full(box_shape(box), floor, np.float32)
    for each in odds:
        part = best[relative(each.box, box)]
        np.maximum(part, each.values, out=part)
    return best


def joined(members: Sequence[Odds], union: Odds) -> list[Odds]:
    """A group is often plainer than its members: a tumour than its oedema. They still share it out as before."""
    box = box_union([union.box, *(each.box for each in members)])
    shift = union.within(box).clip(RULED_OUT, None) - best_of(members, box)
    shift *= np.float32(UNION_SHARE)
    return [Odds(box, each.within(box) + shift) for each in members]


def with_territories(
    odds: Sequence[Odds],
    strokes: Sequence[np.ndarray],
    box: Box,
    picture: Picture,
    spacing: np.ndarray,
    runtime: Runtime,
) -> list[Odds]:
    """Without a background, what no label claims goes to the one that the image puts nearest."""
    lattice, sizes = [spread(side, TERRITORY_SAMPLES) for side in box], np.array(box_shape(box))
    values = picture.read(np.ix_(*lattice))
    shape, missing = values.shape[1:], np.isnan(values[0])
    steps = spacing * sizes / shape
    steps /= steps[np.argmax(shape)]
    channels = [blurred(np.nan_to_num(channel), 0.7, steps) for channel in values]
    toll = np.where(missing, np.float32(1), np.float32(0.01))
    everywhere = np.array(np.meshgrid(*lattice, indexing="ij")).reshape(3, -1)
    corner = [[side.start] for side in box]

    def distance(label: int) -> np.ndarray:
        claimed = odds[label].at(everywhere) > 2
        claimed[
            np.ravel_multi_index(((strokes[label] - corner + 0.5) * (shape / sizes)[:, None]).astype(int), shape)
        ] = 1
        sources = np.flatnonzero(claimed & ~missing.ravel() if (claimed & ~missing.ravel()).any() else claimed)
        return np.sum([geodesic_distance(shape, sources, toll, channel, steps, 4) for channel in channels], 0)

    nearest = np.argmin(runtime.map(distance, range(len(odds))), 0)

    def extended(label: int) -> Odds:
        if not (own := nearest == label).any():
            return odds[label]
        ends = zip(bounding_box(own), sizes / shape, box, strict=True)
        reach = tuple(
            slice(max(b.start + int((s.start - 1) * n), b.start), min(b.start + math.ceil((s.stop + 1) * n), b.stop))
            for s, n, b in ends
        )
        reach = box_union([reach, odds[label].box])
        places = [
            (np.arange(r.start, r.stop) - b.start + 0.5) / n - 0.5
            for r, b, n in zip(reach, box, sizes / shape, strict=True)
        ]
        values = odds[label].within(reach)
        return Odds(reach, np.maximum(values, UNDECIDED - TERRITORY_ODDS * (1 - interpolated(own, places))))

    return runtime.map(extended, range(len(odds)))
