"""How well two label maps agree: overlap, volumes, and distances between outlines."""

import dataclasses
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage, spatial

from voxelflow import checks
from voxelflow.compute.runtime import Cancel, Progress, running
from voxelflow.errors import InputError
from voxelflow.hints import Hint
from voxelflow.imaging.boxes import Box, box_union
from voxelflow.options import RunKeywords, RunOptions
from voxelflow.results import Result

MAX_LABELS = 4096
BYTES_PER_VOXEL = 24
EXTRA = "Label {names} is not in the reference, so it has no distances.", "label-extra"
MISSING = "Label {names} is only in the reference, so it has no distances.", "label-missing"


@dataclass(frozen=True)
class Agreement:
    """The figures of one label. Distances are NaN if either map lacks it.

    Attributes
    ----------
    volume, reference_volume
        In cubic millimetres; for 2-D maps in square millimetres.
    volume_difference
        The absolute difference, as a share of the reference's volume; NaN if that is 0.
    coefficient_of_variation
        Of the two volumes, as a share (Horváth 2.111).
    hausdorff
        The farthest that a voxel of either lies from the other, in millimetres.
    modified_hausdorff
        The mean distance from one outline to the other, in the direction where it is larger (Dubuisson and Jain).
    hausdorff_95
        The same with the 95th percentile for the mean, which the MRBrainS challenge calls modified.
    """

    label: int
    dice: float
    volume: float
    reference_volume: float
    volume_difference: float
    coefficient_of_variation: float
    hausdorff: float
    modified_hausdorff: float
    hausdorff_95: float

    @property
    def columns(self) -> dict[str, float]:
        """As tables show them: in millilitres, percentages and millimetres."""
        return {
            "dice": self.dice,
            "volume_ml": self.volume / 1000,
            "reference_ml": self.reference_volume / 1000,
            "avd_percent": 100 * self.volume_difference,
            "cv_percent": 100 * self.coefficient_of_variation,
            "hd_mm": self.hausdorff,
            "mhd_mm": self.modified_hausdorff,
            "hd95_mm": self.hausdorff_95,
        }


@dataclass(frozen=True)
class Comparison(Result):
    """`labels` maps each non-zero value of either map to its `Agreement`."""

    labels: dict[int, Agreement]

    @property
    def rows(self) -> list[dict[str, Any]]:
        return [dataclasses.asdict(agreement) for agreement in self.labels.values()]


def coefficient_of_variation(measurements: ArrayLike) -> float:
    """The corrected sample standard deviation of repeated measurements, over their mean; NaN if all are 0."""
    values = checks.real_array("measurements", measurements).astype(float)
    if values.ndim != 1 or len(values) < 2 or not (np.isfinite(values) & (values >= 0)).all():
        raise InputError("A coefficient of variation needs a list of two or more finite measurements, none negative.")
    return float(values.std(ddof=1) / values.mean()) if values.any() else math.nan


def compare(
    labels: ArrayLike,
    reference: ArrayLike,
    *,
    spacing: Sequence[float] | None = None,
    progress: Progress | None = None,
    cancel: Cancel | None = None,
    **options: Unpack[RunKeywords],
) -> Comparison:
    """Compare two label maps on one grid, value by value; 0 is the background. For the options see `RunOptions`."""
    first = checks.real_array("labels", labels)
    second = checks.array_of_shape("reference", reference, checks.volume_shape("labels", first.shape))
    steps = np.array(checks.spacing_of(spacing, first.ndim))
    with running(RunOptions().changed(**options), progress, cancel) as runtime:
        runtime.require_memory(BYTES_PER_VOXEL * first.size)
        ours, theirs = runtime.map(lambda named: _boxes(*named), [("labels", first), ("reference", second)])
        values = sorted(ours.keys() | theirs.keys())
        if not values:
            raise InputError("There is nothing to compare: both label maps are 0 everywhere.")
        runtime.report(0.3)

        def measure(value: int) -> Agreement:
            box = box_union([boxes[value] for boxes in (ours, theirs) if value in boxes])
            return _agreement(value, first[box] == value, second[box] == value, steps, np.array(first.shape) > 1)

        agreements = runtime.map(measure, values)
        runtime.report(1)
    hints = (Hint(*(EXTRA if v in ours else MISSING), [v], names=v) for v in sorted(ours.keys() ^ theirs.keys()))
    return Comparison(dict(zip(values, agreements, strict=True)), hints=tuple(hints))


def _boxes(name: str, labels: np.ndarray) -> dict[int, Box]:
    marked = labels != 0
    marks = labels[marked]
    values, numbered = checks.label_values(name, marks, MAX_LABELS), np.zeros(labels.shape, np.uint16)
    numbered[marked] = np.searchsorted(values, marks) + 1
    return dict(zip(values.tolist(), ndimage.find_objects(numbered), strict=True))


def _agreement(label: int, first: np.ndarray, second: np.ndarray, steps: np.ndarray, axes: np.ndarray) -> Agreement:
    size, reference_size, shared = (int(np.count_nonzero(mask)) for mask in (first, second, first & second))
    distances = [math.nan] * 3
    if size and reference_size:
        outlines = _outline(first, axes), _outline(second, axes)
        directed = _distances(first, second, *outlines, steps), _distances(second, first, *outlines[::-1], steps)
        distances = np.max(directed, 0).tolist()
    return Agreement(
        label,
        2 * shared / (size + reference_size),
        size * float(steps.prod()),
        reference_size * float(steps.prod()),
        abs(size - reference_size) / reference_size if reference_size else math.nan,
        coefficient_of_variation([size, reference_size]),
        *distances,
    )


def _outline(mask: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """The voxels with a face towards the outside, along the axes marked in `axes`."""
    interior = mask & axes.any()
    for axis in np.flatnonzero(axes):
        inner, whole = np.moveaxis(interior, axis, 0), np.moveaxis(mask, axis, 0)
        inner[1:-1] &= whole[:-2] & whole[2:]
        inner[0] = inner[-1] = False
    return mask & ~interior


def _distances(
    source: np.ndarray, target: np.ndarray, source_outline: np.ndarray, target_outline: np.ndarray, steps: np.ndarray
) -> tuple[float, float, float]:
    """From `source` to `target`: the largest over its voxels, and the mean and 95th percentile over its outline."""
    asked = np.nonzero((source_outline | (source & ~target)) & ~target_outline)
    tree = spatial.KDTree(np.argwhere(target_outline) * steps, balanced_tree=False)
    found = tree.query(np.transpose(asked) * steps)[0]
    along = np.append(found[source_outline[asked]], np.zeros(np.count_nonzero(source_outline & target_outline)))
    return found[~target[asked]].max(initial=0), along.mean(), np.percentile(along, 95)
