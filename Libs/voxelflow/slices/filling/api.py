"""`fill_between_slices` and `fill_segments`."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from voxelflow import checks
from voxelflow.compute.runtime import Cancel, Progress, log_hints, running
from voxelflow.errors import InputError
from voxelflow.hints import Hint
from voxelflow.imaging.axes import axis_of
from voxelflow.imaging.boxes import box_around
from voxelflow.results import Result
from voxelflow.slices.devices import on_processor
from voxelflow.slices.filling.drawing import Drawing
from voxelflow.slices.filling.scores import MARGIN, Scorer
from voxelflow.slices.filling.settling import settle
from voxelflow.slices.options import FillKeywords, FillOptions

BYTES_PER_VOXEL = 32


@dataclass(frozen=True)
class Filling(Result):
    """`hints` name the segments that could not be filled, and say why."""

    labels: np.ndarray
    converged: bool


class _FillingKeywords(FillKeywords, total=False):
    mask: ArrayLike | None
    only: Iterable[int] | None
    names: Mapping[int, str] | None
    channel_axis: int | None
    progress: Progress | None
    cancel: Cancel | None


def fill_between_slices(
    labels: ArrayLike,
    image: ArrayLike | None = None,
    *,
    spacing: Sequence[float],
    axis: int | None = None,
    **keywords: Unpack[_FillingKeywords],
) -> np.ndarray:
    """The labels with their gaps filled. Keywords are those of `fill_segments`, whose hints are logged.

    Examples
    --------
    >>> labels = np.zeros((5, 9, 9), np.uint8)
    >>> labels[[0, 4], 2:7, 2:7] = 1
    >>> fill_between_slices(labels, spacing=(1, 1, 1))[:, 4, 4].tolist()
    [1, 1, 1, 1, 1]
    """
    filling = fill_segments(labels, image, spacing=spacing, axis=axis, **keywords)
    log_hints(filling.hints)
    return filling.labels


def fill_segments(
    labels: ArrayLike,
    image: ArrayLike | None = None,
    *,
    spacing: Sequence[float],
    axis: int | None = None,
    mask: ArrayLike | None = None,
    only: Iterable[int] | None = None,
    names: Mapping[int, str] | None = None,
    channel_axis: int | None = None,
    progress: Progress | None = None,
    cancel: Cancel | None = None,
    **options: Unpack[FillKeywords],
) -> Filling:
    """Fill each segment between the slices that it was drawn on. What was drawn never changes.

    Parameters
    ----------
    labels
        A label map, 0 where nothing is drawn. The result has the same type.
    image
        On the same grid, plus `channel_axis`. Without it, only the drawn shapes count.
    spacing
        In millimetres, in the array's order.
    axis
        The axis to fill along. By default it is found for each segment.
    mask
        Non-zero where voxels may be filled.
    only
        The label values to fill. The others stay as they are.
    names
        What hints call each label value.
    **options
        `smoothness`, `image_weight` and others; see `FillOptions`.
    """
    settings = FillOptions().changed(**options)
    drawn = checks.real_array("labels", labels)
    shape = checks.volume_shape("labels", drawn.shape)
    steps = checks.spacing_of(spacing, len(shape))
    along = None if axis is None else axis_of(axis, steps) + 3 - len(shape)
    steps = (min(steps), *steps)[-3:]
    channels = np.empty((0, *shape)) if image is None else checks.channels_first(image, channel_axis)
    if len(channels):
        checks.array_of_shape("image", channels[0], shape)
    with running(settings, progress, cancel) as runtime:
        runtime.require_memory(drawn.size * (drawn.itemsize + 2))
        allowed, filled = checks.mask_of(mask, shape), drawn.copy()
        marked = checks.as_3d(drawn) != 0
        if not marked.any():
            text = "Nothing is drawn; draw each segment on at least two separate slices."
            raise InputError(Hint(text, "nothing-drawn"))
        margins = [math.ceil(MARGIN * sorted(steps)[0] / step) for step in steps]
        box = box_around(marked, margins)
        part, marked = checks.as_3d(filled)[box], marked[box]
        runtime.require_memory(part.size * BYTES_PER_VOXEL)
        values = _chosen(checks.label_values("labels", part[marked]).tolist(), only)
        blocked = marked if allowed is None else marked | ~checks.as_3d(allowed)[box]
        channels = (channels if len(shape) == 3 else channels[:, None])[:, *box]
        drawing = Drawing(part, blocked, channels, steps, margins, along)
        named = {value: (names or {}).get(value, Hint("Label {value}", value=value)) for value in values}
        (claims, hints), device, reason = on_processor(
            settings.device,
            lambda processor: drawing.claims(named, Scorer(processor, settings.image_weight, runtime.stage(0, 0.85))),
        )
        converged = True
        if claims:
            solution = settle(list(claims.values()), channels, steps, settings, runtime.stage(0.85, 1))
            winners, converged = np.array([0, *claims], part.dtype), solution.converged
            runtime.map(
                lambda k: np.copyto(part[k], winners.take(solution.labels[k]), where=~blocked[k]), range(len(part))
            )
            device, reason = (device, reason) if device == "cpu" else (solution.device, solution.device_reason)
        runtime.report(1)
    placed = tuple(hint.moved([side.start for side in box], len(shape)) for hint in hints)
    return Filling(filled, converged, hints=placed, device=device, device_reason=reason)


def _chosen(present: list[int], only: Iterable[int] | None) -> list[int]:
    if only is None:
        return present
    wanted = np.atleast_1d(checks.real_array("only", list(only) if isinstance(only, Iterable) else only)).tolist()
    if missing := [value for value in wanted if value not in present]:
        text = "only names label {label}, which is not drawn anywhere."
        raise InputError(
            Hint(text, "unknown-label", missing[:1] if isinstance(missing[0], int) else (), label=missing[0])
        )
    return [value for value in present if value in wanted]
