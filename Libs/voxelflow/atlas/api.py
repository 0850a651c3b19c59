"""`fuse_atlases`: labels a scan from labelled scans of other subjects."""

import dataclasses
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage, special

from voxelflow import Segmentation, checks
from voxelflow.atlas import energy
from voxelflow.atlas.alignment import AtlasReport, align, contrasts
from voxelflow.atlas.inputs import Atlas, CheckedAtlas, checked_atlases, grid_of, label_table
from voxelflow.atlas.options import AtlasKeywords, AtlasOptions
from voxelflow.atlas.volumes import UNKNOWN, Volume
from voxelflow.atlas.votes import vote
from voxelflow.compute.runtime import Cancel, Progress, running
from voxelflow.errors import InputError
from voxelflow.hints import Hint, joined
from voxelflow.imaging.intensity import standardised
from voxelflow.solver.engine import minimise
from voxelflow.solver.model import Group, LabelModel, combined_model
from voxelflow.solver.problem import Certificate

DOUBTFUL = 0.5  # a similarity or agreement


@dataclass(frozen=True, eq=False)
class Fusion(Segmentation):
    """A `Segmentation` with the atlases' label values, and in `atlases` a report on each, in the order given."""

    atlases: tuple[AtlasReport, ...]


def fuse_atlases(
    image: ArrayLike,
    atlases: Iterable[Atlas | tuple[Any, ...]],
    *,
    spacing: Sequence[float] | None = None,
    groups: Iterable[Group] = (),
    model: LabelModel | None = None,
    channel_axis: int | None = None,
    progress: Progress | None = None,
    cancel: Cancel | None = None,
    **options: Unpack[AtlasKeywords],
) -> Fusion:
    """Label `image` as the atlases are labelled.

    Parameters
    ----------
    image
        2-D or 3-D, with an axis of channels if `channel_axis` is given. The first channel guides the registration.
    atlases
        `(image, labels, spacing)` or an `Atlas` each. One that cannot be registered is left out, with a hint.
    spacing
        In millimetres, in the array's order.
    groups, model
        A `LabelModel`, or just its groups: unions of labels, and each label's smoothness and bias.
        Labels are the atlases' values.
    progress, cancel
        As for `solve`.
    **options
        See `AtlasOptions`.
    """
    settings, model = AtlasOptions().changed(**options), combined_model(model, groups)
    target = checks.channels_first(image, channel_axis)
    shape, grid = target.shape[1:], grid_of(target.shape[1:], spacing)
    with running(settings, progress, cancel) as runtime:
        given = checked_atlases(atlases, target, spacing, channel_axis, registered=settings.registration == "none")
        values, largest = label_table(given, model), max(atlas.image.size for atlas in given)
        runtime.require_memory(6 * target.size + 12 * largest * min(runtime.threads, len(given)))
        target = target.reshape(-1, *grid.shape)
        scan = Volume(standardised(target), grid)
        if not scan.values[0].any():
            raise InputError("The image has the same value everywhere, or none; there is nothing to match atlases to.")
        aligned = align(scan, given, values, settings, runtime.stage(0, 0.6))
        box, reports, steps = aligned.box, aligned.reports, grid.steps
        part, known = scan.values[:, *box], np.isfinite(target[:, *box]).all(0)
        votes = vote(contrasts(part, known, steps), aligned.images, aligned.labels, steps, runtime.stage(0.6, 0.85))
        del aligned
        bias = np.array([model.label(value).bias for value in values], np.float32)
        costs = energy.data_costs(part, votes, steps, bias, settings.intensity_weight, runtime)
        problem = energy.build_problem(part, votes, costs, steps, values, model, settings)
        solution = minimise(problem, settings, runtime.stage(0.9, 1))
        found = solution.labels
        labels = np.zeros(grid.shape, np.min_scalar_type(values[-1]))
        labels[box] = np.array(values, labels.dtype)[found * known]
        hints = (*_atlas_hints(given, reports, values), *_result_hints(found, known, votes.settled == UNKNOWN, values))

    def uncertainty() -> np.ndarray:
        entropy = np.zeros(grid.shape, np.float32)
        entropy[box].flat[votes.voxels] = special.entr(special.softmax(-costs, 1)).sum(1) / math.log(2)
        return entropy

    return Fusion(
        **{field.name: getattr(solution, field.name) for field in dataclasses.fields(Certificate)},
        labels=labels.reshape(shape),
        region=box[-len(shape) :],
        background=0,
        hints=hints,
        device=solution.device,
        device_reason=solution.device_reason,
        star_violations=0,
        build_uncertainty=uncertainty,
        atlases=reports,
    )


def _atlas_hints(atlases: list[CheckedAtlas], reports: Sequence[AtlasReport], values: list[int]) -> Iterator[Hint]:
    for atlas, report in zip(atlases, reports, strict=True):
        if not report.used and report.ambiguous:
            text = "Atlas {atlas} is left out: it matches the image about equally well at several levels."
            yield Hint(text, "atlas-ambiguous", atlas=atlas.name)
        elif not report.used and math.isnan(report.agreement):
            text = "Atlas {atlas} could not be registered (similarity {similarity:.2f}) and is left out."
            yield Hint(text, "atlas-unregistered", atlas=atlas.name, similarity=report.similarity)
        elif not report.used:
            text = "Atlas {atlas} is left out: its labels agree with no other's (Dice {dice:.2f})."
            yield Hint(text, "atlas-disagrees", atlas=atlas.name, dice=report.agreement)
        elif lacking := np.setdiff1d(values[1:], atlas.values).tolist():
            text = "Atlas {atlas} has no label {names}, and so votes against it."
            yield Hint(text, "atlas-lacks-label", lacking, atlas=atlas.name, names=joined(lacking))
    if any(report.used and report.ambiguous for report in reports):
        text = (
            "The labels may lie at the wrong level: a thin slab matches about equally well at several. Check the "
            "result, or crop the longer scan to the slab's region."
        )
        yield Hint(text, "level-ambiguous")
    similarity, agreement = np.median([(r.similarity, r.agreement) for r in reports if r.used], 0)
    if similarity < DOUBTFUL or agreement < DOUBTFUL:
        text = "The atlases match the image or each other poorly. Check the result, and their spacing and orientation."
        yield Hint(text, "poor-match")


def _result_hints(found: np.ndarray, known: np.ndarray, uncovered: np.ndarray, values: list[int]) -> Iterator[Hint]:
    """`found` holds label indices."""
    if lacking := np.array(values[1:])[np.bincount(found[known], minlength=len(values))[1:] == 0].tolist():
        text = "The result has no label {names}: it lies outside the image, or too few atlases agree on it."
        yield Hint(text, "label-missing", lacking, names=joined(lacking))
    if uncovered.any() and found[ndimage.maximum_filter(uncovered, 3)].any():
        yield Hint("A structure reaches the edge of what the atlases show, and is cut off there.", "cut-off")
    if found[~known].any():
        yield Hint("Voxels where the image has no finite value are left unlabelled.", "not-finite")
