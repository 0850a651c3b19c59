"""`train_cord`: a model from segmented scans."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from voxelflow import checks
from voxelflow.cord.areas import tissue_labels
from voxelflow.cord.frames import CORE, DISC, GRID, Frames
from voxelflow.cord.gray import SAMPLE_LENGTH, combined, details_of, observations
from voxelflow.cord.model import CordModel
from voxelflow.cord.options import GRAY, WHITE, TrainCordOptions
from voxelflow.cord.outline import Outlines, outlines_of, train_outlines
from voxelflow.cord.patches import Patches
from voxelflow.cord.ppca import Ppca
from voxelflow.cord.scan import Scan, check_cord_size
from voxelflow.errors import InputError
from voxelflow.runtime import Cancel, Progress, Runtime, running

MIN_SLICES, SAMPLES = 5, 4000
# How far a fitted frame may be off: in mm, in radians, and as a share of its size.
SHIFT, TURN, STRETCH = 0.15, 0.06, 0.03


@dataclass(frozen=True)
class _Example:
    patches: Patches
    outlines: Outlines
    frames: Frames
    detail: np.ndarray
    gray: np.ndarray


def train_cord(
    cases: Iterable[Sequence[Any]],
    *,
    channel_axis: int | None = None,
    credit: str = "",
    progress: Progress | None = None,
    cancel: Cancel | None = None,
    **options: Any,
) -> CordModel:
    """Learn the cord's shapes and its gray matter's appearance.

    Parameters
    ----------
    cases
        `(image, labels, spacing)` or `(image, labels, spacing, orientation)` each, as for `segment_cord`. Labels are
        1 for white and 2 for gray matter. Only slices that hold both are used, each by itself.
    credit
        Is stored in the model.
    **options
        See `TrainCordOptions`.
    """
    settings = TrainCordOptions().changed(**options)
    with running(settings, progress, cancel) as runtime:
        examples = []
        for number, case in enumerate(cases, 1):
            runtime.check_cancelled()
            try:
                examples.append(_example(case, channel_axis, runtime))
            except InputError as error:
                raise InputError(f"Case {number}: {error}") from error
        count = sum(len(example.gray) for example in examples)
        if count < MIN_SLICES:
            raise InputError(f"The cases have {count} slices with gray and white matter; give {MIN_SLICES} or more.")
        runtime.require_memory(24 * SAMPLE_LENGTH * (SAMPLES + 2 * count + SAMPLE_LENGTH))
        random, rounds, samples = np.random.default_rng(0), math.ceil(SAMPLES / count / 2), []
        for done in range(rounds):
            runtime.report(0.7 * done / rounds)
            samples += [_jittered(example, side, random) for example in examples for side in (1, -1)]
        gray = Ppca.fit(np.concatenate(samples), settings.components)
        outline = train_outlines(np.concatenate([example.outlines.radii for example in examples]))
        runtime.report(1)
    return CordModel(outline, Ppca(gray.mean.astype(np.float16), gray.modes.astype(np.float16)), count, str(credit))


def _example(case: Sequence[Any], channel_axis: int | None, runtime: Runtime) -> _Example:
    if not isinstance(case, Sequence) or len(case) not in (3, 4):
        raise InputError("Give (image, labels, spacing) or (image, labels, spacing, orientation).")
    image, labels, spacing = case[:3]
    scan = Scan.checked(image, spacing, case[3] if len(case) == 4 else None, channel_axis, runtime)
    labels = scan.orientation.upright(tissue_labels("labels", checks.array_of_shape("labels", labels, scan.shape)))
    cord = (labels > 0) & ((labels == GRAY).any((1, 2)) & (labels == WHITE).any((1, 2)))[:, None, None]
    if not cord.any():
        raise InputError("No axial slice holds both white matter (1) and gray matter (2).")
    if np.mean(labels[cord] == GRAY) > 0.5:
        raise InputError("Most of the cord is labelled gray; give 1 for white matter and 2 for gray, in that order.")
    check_cord_size("labels", cord, scan.spacing)
    patches, outlines = outlines_of(cord, scan.spacing)
    boxes = patches.cut(labels)
    frames = Frames.of(outlines, _mirror_turns(boxes.astype(float), patches, outlines))
    details, gray = details_of(patches.cut(scan.channels), patches, outlines), (boxes == GRAY).astype(float)
    rows = np.array([frames.read(detail, patches, CORE) for detail in details])
    return _Example(patches, outlines, frames, combined(details, rows, frames.read(gray, patches, CORE)), gray)


def _mirror_turns(labels: np.ndarray, patches: Patches, outlines: Outlines) -> np.ndarray:
    """The turn at which each patch's labels are most like their mirror image."""
    turns, everywhere = np.radians(np.arange(-44, 45, 2)), np.ones_like(DISC)
    views = (Frames.of(outlines, turn).read(labels, patches, everywhere).reshape(-1, *GRID.shape[1:]) for turn in turns)
    return turns[np.argmin([((view - view[..., ::-1]) ** 2).sum((1, 2)) for view in views], 0)]


def _jittered(example: _Example, side: int, random: np.random.Generator) -> np.ndarray:
    """A sample for each patch, from a slightly wrong frame; mirrored if `side` is -1."""
    true = example.frames
    frames = Frames(
        random.normal(true.centres, SHIFT),
        random.normal(true.turns, TURN),
        true.sizes * random.lognormal(0, STRETCH, true.sizes.shape) * (1, side),
    )
    rows = frames.read(example.detail, example.patches, CORE)
    return np.hstack([observations(rows, true), frames.read(example.gray, example.patches, DISC)])
