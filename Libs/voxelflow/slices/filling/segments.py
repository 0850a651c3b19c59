"""One segment's scores on the volume's grid, whichever way it was drawn."""

from collections.abc import Sequence

import numpy as np

from voxelflow.hints import Hint
from voxelflow.slices.filling.keys import THICKEST_CROSSING, Keys, crossing_keys, stacked_runs
from voxelflow.slices.filling.oblique import TILTED_SHARE, Frame, NotParallelError, oblique_frame
from voxelflow.slices.filling.scores import CERTAIN, MARGIN, Scorer


class NothingToFillError(Exception):
    """Its argument is the template of a hint."""


def segment_scores(
    inside: np.ndarray, channels: np.ndarray, spacing: Sequence[float], axis: int | None, scorer: Scorer
) -> tuple[np.ndarray, list[Hint]]:
    """Log odds that each voxel belongs to the segment, -inf where it may not grow; and hints that call it `names`."""
    layout, remarks = _layout(inside, spacing, axis), []
    if isinstance(layout, Frame):
        scorer.runtime.require_memory(np.prod(layout.shape, dtype=float) * (24 + 8 * len(channels)))
        contours, keys = layout.contours(inside)
        upright = scorer.scores(
            contours, layout.channels(channels) if len(channels) else contours[None][:0], (1, 1, 1), keys
        )
        upright[: keys.knots[0]], upright[keys.knots[-1] :] = upright[keys.knots[0]], upright[keys.knots[-1]]
        scores = layout.restored(upright, inside.shape)
    else:
        scores = _mean([scorer.scores(inside, channels, spacing, keys) for keys in layout if keys.gaps])
        for keys in layout:
            np.moveaxis(scores, keys.axis, 0)[keys.drawn] = -np.inf
        remarks = _remarks(layout[0], inside, scores) if len(layout) == 1 else []
    scores[inside] = CERTAIN
    return scores, remarks


def _remarks(keys: Keys, inside: np.ndarray, scores: np.ndarray) -> list[Hint]:
    def place(drawn_on: int, at: int) -> np.ndarray:
        return np.insert(np.argwhere(inside.take(drawn_on, keys.axis)).mean(0), keys.axis, at)

    remarks = []
    if keys.strays:
        text = "{names} has stray voxels far from its contours ({count}); they are kept, but not filled towards."
        stray = int(np.argmax(np.moveaxis(inside, keys.axis, 0).any((1, 2)) & ~keys.drawn))
        remarks.append(Hint(text, "stray-voxels", voxel=place(stray, stray), names="", count=keys.strays))
    reached = keys.drawn | (np.moveaxis(scores, keys.axis, 0) > 0).any((1, 2))
    if len(empty := keys.knots[0] + np.flatnonzero(~reached[keys.knots[0] : keys.knots[-1]])):
        slices = Hint("{count} slices", count=len(empty)) if len(empty) > 1 else Hint("a slice")
        text = "{names} stays empty on {where} between its contours; draw it there too."
        voxel = place(np.flatnonzero(keys.drawn[: empty[0]])[-1], empty[0])
        remarks.append(Hint(text, "gap-unfilled", voxel=voxel, names="", where=slices))
    return remarks


def _layout(inside: np.ndarray, spacing: Sequence[float], axis: int | None) -> Frame | list[Keys]:
    runs = stacked_runs(inside, spacing, axis)
    if runs is None or (runs.stops - runs.starts > THICKEST_CROSSING)[~runs.uniform].any():
        crossing = crossing_keys(inside)
        if any(keys.gaps and axis in (None, keys.axis) for keys in crossing):
            return [
                keys if axis in (None, keys.axis) else Keys(keys.axis, keys.drawn, keys.knots[:1]) for keys in crossing
            ]
    if runs is None or runs.solid_share >= TILTED_SHARE:
        try:
            frame = oblique_frame(inside, spacing, MARGIN) if min(inside.shape) > 1 else None
        except NotParallelError:
            raise NothingToFillError(
                "{names} is drawn on oblique planes that are not parallel; draw it in one view, without turning that."
            ) from None
        if frame is not None and len(frame.slabs) > 1:
            return frame
    if runs is None:
        raise NothingToFillError(
            "{names} has no empty slices between drawn ones that were recognised; draw it on at least two separate "
            "slices, or choose the axis."
            if axis is None
            else "{names} has no empty slices between drawn ones along the chosen axis."
        )
    return [runs.keys]


def _mean(estimates: list[np.ndarray]) -> np.ndarray:
    """Of those that are not NaN at each voxel; -inf if none is."""
    mean = estimates[0]
    if len(estimates) > 1:
        with np.errstate(invalid="ignore"):
            mean = np.nansum(estimates, 0) / np.isfinite(estimates).sum(0, np.float32)
    return np.fmax(mean, -np.inf, out=mean)
