"""From strokes to every label's odds, remembering what the next strokes may leave unchanged."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from voxelflow.compute.runtime import Runtime
from voxelflow.imaging.boxes import Box, box_of, box_shape, box_union
from voxelflow.options import SegmentOptions
from voxelflow.segmentation.background import guessed_background
from voxelflow.segmentation.odds import Odds, joined, with_territories
from voxelflow.segmentation.picture import Picture
from voxelflow.segmentation.plan import Plan
from voxelflow.segmentation.prior.search import Search, Sighting
from voxelflow.segmentation.prior.view import Subject
from voxelflow.segmentation.strokes import Strokes, working_box


@dataclass(frozen=True)
class Evidence:
    """Labels are numbered as in the plan. An implicit background comes after them."""

    odds: dict[int, Odds]  # of all labels but the background
    background: int | None
    guessed: bool
    noise: np.ndarray  # per channel, within the structures
    region: Box  # what is labelled


class Weigher:
    def __init__(self, picture: Picture, spacing: np.ndarray) -> None:
        self.picture, self.spacing, self._search = picture, spacing, Search()
        self._odds: dict[tuple[bytes, bool], Odds] = {}

    def weigh(
        self, strokes: Strokes, plan: Plan, named: int | None, options: SegmentOptions, runtime: Runtime
    ) -> Evidence:
        """`named` is the seed value of the background, if that is known."""
        values, labels = self.picture.read(tuple(strokes.voxels)), range(len(plan.labels))

        adopters = np.full(len(strokes.marks), -1)

        def subject(members: Sequence[int]) -> Subject:
            own = ~np.delete(plan.permits, members, 1).any(1).take(strokes.marks) | np.isin(adopters, members)
            others = ~plan.permits[:, members].any(1).take(strokes.marks)
            parts = (each[:, which] for which in (own, others & ~own) for each in (strokes.voxels, values))
            return Subject(lambda at: self.picture.read(np.ix_(*at)), self.picture.limits, self.spacing, *parts)

        own = [strokes.of_marks([mark]) for mark in plan.label_marks]
        background = next((label for label in labels if plan.labels[label].value == named), None)
        if guessed := named is None and options.background == "auto" and len(labels) > 1:
            guesses = runtime.map(lambda label: self._search.glance(subject([label])).is_background, labels)
            background = guessed_background(guesses, [each * self.spacing[:, None] for each in own])
        guessed &= background is not None
        # A mask says that all of it is to be labelled.
        shared_out = options.background == "none" or (
            options.background == "auto" and named is None and self.picture.mask is not None and len(labels) > 1
        )
        if background is None and not shared_out:
            background = len(labels)
        runtime.report(0.2)

        structures = [label for label in labels if label != background]
        unions = {tuple(sorted(group.labels)) for group in plan.groups if background not in group.labels}
        sought = [
            *((label,) for label in structures),
            *sorted((u for u in unions if len(u) > 1), key=lambda u: (len(u), u)),
        ]
        if len(strokes.values) > len(labels):
            first = runtime.map(lambda label: self._search.find(subject([label]), runtime.check_cancelled), structures)
            alone = dict(zip(structures, self._odds_of(first, runtime, whole=False), strict=True))
            adopters = _adopters(strokes, values, plan, alone)
        sightings = runtime.map(lambda each: self._search.find(subject(each), runtime.check_cancelled), sought)
        runtime.report(0.8)
        biased = any(label.bias for label in plan.labels)
        found = self._odds_of(sightings, runtime, whole=biased)
        odds = dict(zip(structures, found, strict=False))
        for members, union in zip(sought[len(odds) :], found[len(odds) :], strict=True):
            odds |= dict(zip(members, joined([odds[label] for label in members], union), strict=True))

        region = self.picture.limits
        if self.picture.mask is None:
            around = working_box(strokes.voxels, self.picture.image.shape[1:], self.spacing, options.margin)
            region = box_union([around, *(each.box for each in odds.values())])
        if background is None:
            runtime.require_memory(8 * math.prod(box_shape(region)) * min(len(labels), 4))
            odds = dict(enumerate(with_territories([*odds.values()], own, region, self.picture, self.spacing, runtime)))
        self._search.forget_unused()
        noises = [each.belief.look.noise for each in sightings] or [np.ones(len(values))]
        return Evidence(odds, background, guessed, np.median(noises, 0), region)

    def _odds_of(self, sightings: Sequence[Sighting], runtime: Runtime, *, whole: bool) -> list[Odds]:
        """A bias can carry a label anywhere in its `whole` box."""
        keys = {(each.key, whole): each for each in sightings}
        self._odds = {key: odds for key, odds in self._odds.items() if key in keys}
        boxes = {
            key: each.belief.box if whole else each.plausible or box_of(np.array([[s.start] for s in each.belief.box]))
            for key, each in keys.items()
            if key not in self._odds
        }
        runtime.require_memory(4 * sum(math.prod(box_shape(box)) for box in boxes.values()))
        for key, box in boxes.items():
            self._odds[key] = Odds.of(keys[key].belief, box, self.picture, runtime)
        return [self._odds[each.key, whole] for each in sightings]


def _adopters(strokes: Strokes, values: np.ndarray, plan: Plan, odds: Mapping[int, Odds]) -> np.ndarray:
    """Per stroke voxel, a label or -1. A stroke on a group that no member has reached goes to the most alike."""
    adopters = np.full(len(strokes.marks), -1)
    for mark in set(range(len(strokes.values))).difference(plan.label_marks):
        members = np.flatnonzero(plan.permits[mark]).tolist()
        if not odds.keys() >= set(members):  # the background may take it
            continue
        on_group = np.flatnonzero(strokes.marks == mark)
        voxels = strokes.voxels[:, on_group]
        reached = np.max([odds[member].at(voxels) for member in members], 0) > 0
        looks = [np.median(values[:, strokes.marks == plan.label_marks[member]], 1) for member in members]
        local = tuple(voxels - voxels.min(1, keepdims=True))
        painted = np.zeros(box_shape(box_of(voxels)), bool)
        painted[local] = True
        pieces = ndimage.label(painted, np.ones((3, 3, 3)))[0][local]
        for piece in (pieces == number for number in np.unique(pieces)):
            if reached[piece].mean() < 0.5:
                unlike = np.linalg.norm(looks - np.median(values[:, on_group[piece & ~reached]], 1), axis=1)
                adopters[on_group[piece & ~reached]] = members[unlike.argmin()]
    return adopters
