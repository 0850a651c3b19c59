"""`refine`: snapping existing segments to the image."""

import dataclasses
import itertools
import math
from collections.abc import Iterable, Sequence
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from voxelflow import checks
from voxelflow.compute.runtime import Cancel, Progress, running
from voxelflow.errors import InputError
from voxelflow.imaging.boxes import Box, box_around
from voxelflow.options import RefineKeywords, RefineOptions
from voxelflow.segmentation.result import Segmentation
from voxelflow.segmentation.session import segment
from voxelflow.solver.model import Group, LabelModel, combined_model

BYTES_PER_VOXEL = 60
THIN_CORE = 0.6  # in a piece too thin for a core, what lies deeper than this share of its depth serves as one


def refine(
    image: ArrayLike,
    labels: ArrayLike,
    *,
    spacing: Sequence[float] | None = None,
    groups: Iterable[Group] = (),
    model: LabelModel | None = None,
    mask: ArrayLike | None = None,
    channel_axis: int | None = None,
    progress: Progress | None = None,
    cancel: Cancel | None = None,
    **options: Unpack[RefineKeywords],
) -> Segmentation:
    """Move the outlines of `labels` (0 is the background) onto the image's edges, by at most `distance` millimetres.

    The other arguments are those of `segment`; for the options see `RefineOptions`. Voxels outside the mask keep
    their label, and no piece of a segment disappears.
    """
    settings = RefineOptions().changed(**options)
    shape = checks.channels_first(image, channel_axis).shape[1:]
    inside = checks.mask_of(mask, shape)
    steps, model = np.array(checks.spacing_of(spacing, len(shape))), combined_model(model, groups)
    with running(settings, progress, cancel) as runtime:
        runtime.require_memory(BYTES_PER_VOXEL * math.prod(shape))
        given = checks.array_of_shape("labels", labels, shape)
        values = checks.label_values("labels", given[given != 0], checks.MAX_LABEL_VALUES - 1)
        if not len(values):
            raise InputError("There is nothing to refine: labels is 0 everywhere.")
        original = given.astype(np.min_scalar_type(int(values[-1])))
        taken = {*values.tolist(), *model.values, *(label for group in model.groups for label in group.labels)}
        stand_in = next(value for value in itertools.count(1) if value not in taken)  # seeds cannot hold 0
        model = dataclasses.replace(model, labels=[*model.labels, dataclasses.replace(model.label(0), value=stand_in)])
        seeds = np.zeros(shape, np.min_scalar_type(max(stand_in, int(values[-1]))))
        distance = max(settings.distance, 1.001 * steps.min())  # less could move nothing

        def survey(value: int) -> tuple[Box, np.ndarray]:
            box, core, reach = _core_and_reach(original == value, original != 0, steps, distance)
            seeds[box][core] = value or stand_in
            return box, reach

        surveys = dict(zip([0, *values], runtime.map(survey, [0, *values.tolist()]), strict=True))
        runtime.report(0.3)
        keywords: dict[str, Any] = {name: value for name, value in options.items() if name != "distance"}
        if settings.background == "auto" and (seeds == stand_in).any():
            keywords["background"] = stand_in
        result = segment(
            image, seeds, spacing=spacing, model=model, channel_axis=channel_axis,
            progress=runtime.stage(0.3, 1).report, cancel=cancel, **keywords,
        )  # fmt: skip
        refined = original.copy()
        for value, (box, reach) in surveys.items():
            refined[box][reach & (result.labels[box] == (value or stand_in))] = value
        if inside is not None:
            np.copyto(refined, original, where=~inside)
    background = 0 if result.background == stand_in else result.background
    hints = tuple(hint for hint in result.hints if hint.code != "stroke-slipped")
    return dataclasses.replace(result, labels=refined, background=background, hints=hints)


def _core_and_reach(
    segment_mask: np.ndarray, anything: np.ndarray, steps: np.ndarray, distance: float
) -> tuple[Box, np.ndarray, np.ndarray]:
    """A box, the layer of the segment within it that is deep enough to be certain, and where it may grow to."""
    layer = 2 * steps.max()
    room = np.ceil(np.minimum((distance + layer) / steps, segment_mask.shape))
    box = box_around(segment_mask if (segment_mask & anything).any() else anything, room)
    own = segment_mask[box]
    if own.all() or not own.any():
        return box, own, own
    depth = ndimage.distance_transform_edt(own, steps)
    pieces, count = ndimage.label(own, np.ones((3,) * own.ndim))
    deepest = np.zeros(count + 1)
    np.maximum.at(deepest, pieces[own], depth[own])
    certain = np.minimum(distance, THIN_CORE * deepest)[pieces]
    return box, (depth > certain) & (depth <= certain + layer), ndimage.distance_transform_edt(~own, steps) <= distance
