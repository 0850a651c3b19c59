"""`train_cord`: a model from segmented scans."""

import dataclasses
import math
from collections.abc import Hashable, Iterable, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from voxelflow.compute.runtime import Cancel, Progress, Runtime, running
from voxelflow.cord.examples import Example, case_name, example_of
from voxelflow.cord.frames import CORE, DISC, Frames
from voxelflow.cord.gray import SAMPLE_LENGTH, observations
from voxelflow.cord.mdgru.training import require_torch, train_network
from voxelflow.cord.model import CordModel, CordNetwork, ModelSource, model_of
from voxelflow.cord.options import GRAY, TrainCordKeywords, TrainCordOptions
from voxelflow.cord.outline import train_outlines
from voxelflow.cord.ppca import Ppca
from voxelflow.errors import InputError

MIN_SLICES, SAMPLES = 5, 4000
# How far a fitted frame may be off: in mm, in radians, and as a share of its size.
SHIFT, TURN, STRETCH = 0.15, 0.06, 0.03


def train_cord(
    cases: Iterable[Sequence[Any]],
    *,
    channel_axis: int | None = None,
    credit: str = "",
    subjects: Sequence[Hashable] | None = None,
    start: ModelSource | None = None,
    checkpoint: str | PathLike[str] | None = None,
    progress: Progress | None = None,
    cancel: Cancel | None = None,
    **options: Unpack[TrainCordKeywords],
) -> CordModel | CordNetwork:
    """Learn the cord's shapes and its gray matter's appearance, or with `method="mdgru"` train a network.

    Parameters
    ----------
    cases
        `(image, labels, spacing)` or `(image, labels, spacing, orientation)` each, as for `segment_cord`. Labels are
        1 for white and 2 for gray matter. Only slices that hold both are used, each by itself.
    credit
        Is stored in the model.
    subjects
        For a network: whom each case shows, so that nobody is in both training and validation. By default all differ.
    start
        A network to train further, or its file. Its credit is kept.
    checkpoint
        A file that keeps a network's progress. The same call goes on from it.
    **options
        See `TrainCordOptions`.
    """
    settings = TrainCordOptions().changed(**options)
    if settings.method == "mdgru":
        require_torch()
    elif not (subjects is start is checkpoint is None):
        raise InputError("Subjects, a starting model and a checkpoint are for the method mdgru; choose that method.")
    if isinstance(first := None if start is None else model_of(start), CordModel):
        raise InputError("The starting model is not a network; give one that the method mdgru made.")
    with running(settings, progress, cancel) as runtime:
        examples = []
        for number, case in enumerate(cases, 1):
            runtime.check_cancelled()
            try:
                examples.append(example_of(case, channel_axis, runtime))
            except InputError as error:
                raise error.within(case=case_name(number)) from error
        count = sum(len(example.labels) for example in examples)
        if count < MIN_SLICES:
            raise InputError(f"The cases have {count} slices with gray and white matter; give {MIN_SLICES} or more.")
        if settings.method == "ppca":
            return CordModel(*_shapes(examples, count, settings, runtime), count, str(credit))
        network = train_network(examples, subjects, first, Path(checkpoint) if checkpoint else None, settings, runtime)
    return dataclasses.replace(network, credit=f"{credit}\n\n{first.credit if first else ''}".strip())


def _shapes(examples: list[Example], count: int, settings: TrainCordOptions, runtime: Runtime) -> tuple[Ppca, Ppca]:
    runtime.require_memory(24 * SAMPLE_LENGTH * (SAMPLES + 2 * count + SAMPLE_LENGTH))
    random, rounds, samples = np.random.default_rng(0), math.ceil(SAMPLES / count / 2), []
    for done in range(rounds):
        runtime.report(0.7 * done / rounds)
        samples += [_jittered(example, side, random) for example in examples for side in (1, -1)]
    gray = Ppca.fit(np.concatenate(samples), settings.components)
    outline = train_outlines(np.concatenate([example.outlines.radii for example in examples]))
    runtime.report(1)
    return outline, Ppca(gray.mean.astype(np.float16), gray.modes.astype(np.float16))


def _jittered(example: Example, side: int, random: np.random.Generator) -> np.ndarray:
    """A sample for each patch, from a slightly wrong frame; mirrored if `side` is -1."""
    true = example.frames
    frames = Frames(
        random.normal(true.centres, SHIFT),
        random.normal(true.turns, TURN),
        true.sizes * random.lognormal(0, STRETCH, true.sizes.shape) * (1, side),
    )
    rows = frames.read(example.detail, example.patches, CORE)
    return np.hstack([observations(rows, true), frames.read(example.labels == GRAY, example.patches, DISC)])
