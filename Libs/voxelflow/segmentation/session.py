"""`segment` and `Session`: strokes in, labels out."""

import dataclasses
import functools
import math
from collections.abc import Iterable, Sequence
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from voxelflow import checks
from voxelflow.compute.runtime import Cancel, Progress, Runtime, running
from voxelflow.imaging.boxes import box_union, relative
from voxelflow.options import SegmentKeywords, SegmentOptions
from voxelflow.segmentation.evidence import Evidence, Weigher
from voxelflow.segmentation.growing import Growth, grow
from voxelflow.segmentation.hints import hints_for
from voxelflow.segmentation.odds import best_of
from voxelflow.segmentation.picture import Picture
from voxelflow.segmentation.result import Segmentation
from voxelflow.segmentation.strokes import Region, Strokes
from voxelflow.solver.model import Group, LabelModel, combined_model
from voxelflow.solver.problem import Certificate

UNCHANGED: Any = object()


@dataclasses.dataclass(frozen=True)
class _Settings:
    options: SegmentOptions
    model: LabelModel
    groups: Sequence[Group]
    mask: np.ndarray | None


class Session:
    """Segments one image again and again as the strokes change, reusing what did not.

    It takes the arguments of `segment`, less the seeds. It reads `image` at later updates, so leave that
    array unchanged. One thread at a time may use a session.
    """

    def __init__(
        self,
        image: ArrayLike,
        *,
        spacing: Sequence[float] | None = None,
        groups: Iterable[Group] = (),
        model: LabelModel | None = None,
        mask: ArrayLike | None = None,
        channel_axis: int | None = None,
        **options: Unpack[SegmentKeywords],
    ) -> None:
        channels = checks.channels_first(image, channel_axis)
        self.shape = channels.shape[1:]
        self._image = channels if len(self.shape) == 3 else channels[:, None]
        steps = np.array((1.0, *checks.spacing_of(spacing, len(self.shape)))[-3:])
        extended = np.array(self._image.shape[1:]) > 1
        self._spacing = np.where(extended, steps, min(steps[extended], default=1))
        self._weigher: Weigher | None = None
        model, groups = combined_model(model, ()), LabelModel(groups).groups  # type: ignore[arg-type]
        self._settings = _Settings(SegmentOptions().changed(**options), model, groups, self._mask(mask))

    def _mask(self, mask: ArrayLike | None) -> np.ndarray | None:
        inside = checks.mask_of(mask, self.shape)
        return None if inside is None else checks.as_3d(inside).copy()

    def update(
        self,
        seeds: ArrayLike,
        *,
        groups: Iterable[Group] = UNCHANGED,
        model: LabelModel | None = UNCHANGED,
        mask: ArrayLike | None = UNCHANGED,
        progress: Progress | None = None,
        cancel: Cancel | None = None,
        **options: Unpack[SegmentKeywords],
    ) -> Segmentation:
        """What `segment` would return for these seeds.

        Settings given here replace the session's from now on, unless the update fails or is cancelled.
        """
        old = self._settings
        model = old.model if model is UNCHANGED else combined_model(model, ())
        groups = old.groups if groups is UNCHANGED else LabelModel(groups).groups  # type: ignore[arg-type]
        inside = old.mask if mask is UNCHANGED else self._mask(mask)
        if inside is not old.mask and np.array_equal(inside, old.mask):  # type: ignore[arg-type]
            inside = old.mask
        settings = _Settings(old.options.changed(**options), model, groups, inside)
        with running(settings.options, progress, cancel) as runtime:
            result = self._segment(seeds, settings, runtime)
        self._settings = settings
        return result

    def _segment(self, seeds: ArrayLike, settings: _Settings, runtime: Runtime) -> Segmentation:
        options, model, mask = settings.options, settings.model.with_groups(settings.groups), settings.mask
        shape = self._image.shape[1:]
        runtime.require_memory(2 * math.prod(shape))
        runtime.report(0)
        strokes = Strokes.read(seeds, self.shape, runtime)
        if self._weigher is None or self._weigher.picture.mask is not mask:
            self._weigher = Weigher(Picture(self._image, mask), self._spacing)
        picture = self._weigher.picture
        valid = picture.valid(tuple(strokes.voxels))
        usable = strokes if valid is None else strokes.where(valid)
        growth = grow(self._weigher, usable, model, self.shape, options, runtime.stage(0, 0.98))
        solution, covered = growth.solution, box_union([growth.evidence.region, growth.region.box])

        labels = np.zeros(shape, np.min_scalar_type(int(strokes.values.max())))
        if growth.background:
            inside = picture.valid(covered)
            labels[covered] = growth.background if inside is None else inside * labels.dtype.type(growth.background)
        _write_labels(growth, labels[growth.region.box], runtime)
        # Strokes outside the mask keep their label too.
        of_labels = ~np.isin(strokes.values, [group.value or 0 for group in model.groups])[strokes.marks]
        labels[tuple(strokes.voxels[:, of_labels])] = strokes.values[strokes.marks[of_labels]]
        runtime.report(1)
        return Segmentation(
            **{field.name: getattr(solution, field.name) for field in dataclasses.fields(Certificate)},
            labels=labels.reshape(self.shape),
            region=covered[-len(self.shape) :],
            background=growth.background,
            background_guessed=growth.evidence.guessed,
            hints=hints_for(growth, strokes, model, len(self.shape)),
            device=solution.device,
            device_reason=solution.device_reason,
            star_violations=solution.star_violations,
            build_uncertainty=functools.partial(_uncertainty, growth.evidence, growth.region, shape, strokes),
        )


def segment(
    image: ArrayLike,
    seeds: ArrayLike,
    *,
    spacing: Sequence[float] | None = None,
    groups: Iterable[Group] = (),
    model: LabelModel | None = None,
    mask: ArrayLike | None = None,
    channel_axis: int | None = None,
    progress: Progress | None = None,
    cancel: Cancel | None = None,
    **options: Unpack[SegmentKeywords],
) -> Segmentation:
    """Grow strokes into a segmentation.

    Parameters
    ----------
    image
        2-D or 3-D, of any real dtype. NaN and infinite voxels count as masked.
    seeds
        0 where unmarked, otherwise the value of a label or group. The background is a label like any other.
    spacing
        In millimetres, in the arrays' order.
    groups, model
        A `LabelModel`, or just its groups: unions of labels, star shapes, and each label's smoothness and bias.
        Labels are seed values.
    mask
        Non-zero where voxels are to be labelled; all of them are. By default the working region follows the strokes.
    channel_axis
        The axis of `image` that holds channels, if any.
    progress, cancel
        As for `solve`.
    **options
        See `SegmentOptions`.

    Examples
    --------
    >>> image = np.repeat([[0, 0, 0, 9, 9, 9]], 3, axis=0)
    >>> seeds = np.zeros_like(image)
    >>> seeds[:, 0], seeds[:, 5] = 1, 2
    >>> segment(image, seeds).labels[1].tolist()
    [1, 1, 1, 2, 2, 2]
    """
    session = Session(
        image, spacing=spacing, groups=groups, model=model, mask=mask, channel_axis=channel_axis, **options
    )
    return session.update(seeds, progress=progress, cancel=cancel)


def _write_labels(growth: Growth, out: np.ndarray, runtime: Runtime) -> None:
    table = np.array([*(label.value for label in growth.plan.labels), 0], out.dtype)  # index -1 is outside the mask

    def write(start: int, stop: int) -> None:
        out[start:stop] = table.take(growth.solution.labels[start:stop])

    runtime.map_ranges(write, len(out), 100_000 // out[0].size)


def _uncertainty(evidence: Evidence, region: Region, shape: tuple[int, ...], strokes: Strokes) -> np.ndarray:
    """The entropy of the labels' shares, summed box by box."""
    has_background = evidence.background is not None
    best = best_of(evidence.odds.values(), region.box, 0 if has_background else -30)
    total = np.exp(-best) if has_background else np.full_like(best, 1e-30)
    weighted = -best * total
    for odds in evidence.odds.values():
        part = relative(odds.box, region.box)
        behind = np.maximum(odds.values - best[part], -60)
        total[part] += np.exp(behind)
        weighted[part] += behind * np.exp(behind)
    volume = np.zeros(shape, np.float32)
    entropy = np.maximum(np.log(total) - weighted / total, 0) / np.float32(math.log(2))
    volume[region.box] = entropy if region.inside is None else entropy * region.inside
    volume[tuple(strokes.voxels)] = 0
    return volume
