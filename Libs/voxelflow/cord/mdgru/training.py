"""Training a network: the split by subject, checkpoints, and validation."""

import dataclasses
import functools
import hashlib
import importlib.util
from collections.abc import Hashable, Sequence
from pathlib import Path

import numpy as np

from voxelflow.compute.runtime import Runtime
from voxelflow.cord.examples import Example, case_name
from voxelflow.cord.frames import Frames
from voxelflow.cord.mdgru.augmentation import Slice, batch_of
from voxelflow.cord.mdgru.network import initial_weights, logits_of
from voxelflow.cord.mdgru.views import depth_of, gray_bright, input_count, inputs_of, points_of
from voxelflow.cord.model import CHECKPOINT, CordNetwork, read_arrays, write_arrays
from voxelflow.cord.options import GRAY, TrainCordOptions
from voxelflow.errors import InputError
from voxelflow.hints import Hint

BATCH, CHECKPOINT_STEPS = 8, 20
BYTES_PER_CHANNEL = 15e6  # what a step keeps for its gradients


def require_torch() -> None:
    if importlib.util.find_spec("torch") is None:
        raise InputError("Training an MD-GRU needs PyTorch; install VoxelFlow with its mdgru extra, or install torch.")


def validation_subjects(subjects: Sequence[Hashable], share: float, seed: int) -> set[Hashable]:
    distinct = list(dict.fromkeys(subjects))
    order = np.random.default_rng(seed).permutation(len(distinct))
    return {distinct[index] for index in order[: round(share * len(distinct))]}


def train_network(
    examples: Sequence[Example],
    subjects: Sequence[Hashable] | None,
    start: CordNetwork | None,
    checkpoint: Path | None,
    settings: TrainCordOptions,
    runtime: Runtime,
) -> CordNetwork:
    from voxelflow.cord.mdgru.fitting import descend  # noqa: PLC0415 - PyTorch is optional

    subjects = range(len(examples)) if subjects is None else subjects
    if len(subjects) != len(examples):
        raise InputError(f"There are {len(examples)} cases and {len(subjects)} subjects; name one for each case.")
    channels = start.channels if start else len(examples[0].channels)
    left_out = validation_subjects(subjects, settings.validation, settings.seed)
    training: list[Slice] = []
    validation: list[Slice] = []
    for number, (example, subject) in enumerate(zip(examples, subjects, strict=True), 1):
        if len(example.channels) != channels:
            text = "{case} has {has} channels and {other} has {wanted}."
            case, has, other = (
                case_name(number),
                len(example.channels),
                Hint("the starting model" if start else "case 1"),
            )
            raise InputError(Hint(text, "channels-differ", case=case, has=has, other=other, wanted=channels))
        (validation if subject in left_out else training).extend(_slices(example))
    random = np.random.default_rng(settings.seed)
    first = start.weights if start else initial_weights(input_count(channels), settings.width, random)
    runtime.require_memory(BYTES_PER_CHANNEL * (len(first["dense0"]) + channels))
    state = {name: weight.copy() for name, weight in first.items()}
    state["run"] = _fingerprint(training, first, settings)
    if checkpoint and checkpoint.exists():
        state = _resumed(checkpoint, state["run"], first)
    batches = functools.partial(batch_of, training, BATCH)
    for done in descend(state, list(first), batches, settings, runtime.threads):
        if checkpoint and (done % CHECKPOINT_STEPS == 0 or done in (1, settings.steps)):
            write_arrays(checkpoint, CHECKPOINT, state)
        runtime.report(done / settings.steps)
    weights = {name: state[name] for name in first}
    return CordNetwork(weights, len(training), _gray_dice(weights, validation, runtime) if validation else None)


def _slices(example: Example) -> list[Slice]:
    patches, outlines = example.patches, example.outlines
    centres, turns, sizes = dataclasses.astuple(example.frames)
    channels, depth = gray_bright(example.channels, example.detail, patches, outlines), depth_of(outlines, patches)
    return [
        Slice(channels[:, k], depth[k], example.labels[k], Frames(centres[k], turns[k], sizes[k]), patches)
        for k in np.arange(len(depth))[:, None]
    ]


def _fingerprint(slices: list[Slice], weights: dict[str, np.ndarray], settings: TrainCordOptions) -> np.ndarray:
    digest = hashlib.sha256(repr((settings.steps, settings.learning_rate, settings.seed)).encode())
    parts = (part for one in slices for part in (one.channels, one.labels, one.patches.spacing))
    for array in (*weights.values(), *parts):
        digest.update(array.tobytes())
    return np.array(digest.hexdigest())


def _resumed(checkpoint: Path, run: np.ndarray, first: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    with read_arrays(checkpoint, "checkpoint") as state:
        if str(state["kind"]) != CHECKPOINT or state["run"] != run:
            raise InputError("it is not from a run with these cases and settings. Repeat that run, or move the file.")
        fitting = (state[name].shape == part.shape and np.isfinite(state[name]).all() for name, part in first.items())
        if int(state["done"]) < 1 or not all(fitting):
            raise ValueError(checkpoint)
        return state


def _gray_dice(weights: dict[str, np.ndarray], slices: list[Slice], runtime: Runtime) -> float:
    def counts(one: Slice) -> tuple[int, int]:
        views, depth, shares = one.seen(points_of(one.frames))
        logits = logits_of(np, weights, inputs_of(views, depth, one.frames.sizes))
        found, true = logits.argmax(1) == GRAY, shares.argmax(1) == GRAY
        return 2 * (found & true).sum(), found.sum() + true.sum()

    shared, total = np.sum(runtime.map(counts, slices), 0)
    return float(shared / max(total, 1))
