"""The weighted sum of channels that tells two tissues apart best (Horváth, chapter 5)."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from voxelflow import checks
from voxelflow.compute.runtime import Cancel, Progress, running
from voxelflow.errors import InputError
from voxelflow.hints import Hint
from voxelflow.measures.options import CombineKeywords, CombineOptions
from voxelflow.results import Result

LAMBDAS = (100, 100, 1, 1, 1, 10, 10, 10, 1000)  # of the energy's nine terms
VOXELS_PER_TASK = 500_000
FEW_VOXELS_PER_CHANNEL = 10


@dataclass(frozen=True, eq=False)
class Combination(Result):
    """What `combine_channels` returns.

    Attributes
    ----------
    image
        float32: the channels times their weights, summed. The first tissue is the brighter.
    weights
        One per channel; their absolute values sum to 1.
    tissues
        The label values of the bright and the dark tissue.
    cnr, uniform_cnr, channel_cnrs
        The contrast-to-noise ratio of `image`, of the channels' plain average, and of each channel alone.
    """

    image: np.ndarray = field(repr=False)
    weights: np.ndarray
    tissues: tuple[int, int]
    cnr: float
    uniform_cnr: float
    channel_cnrs: np.ndarray


@dataclass(frozen=True)
class _Tissue:
    count: int
    mean: np.ndarray
    covariance: np.ndarray


def combine_channels(
    image: ArrayLike,
    labels: ArrayLike,
    *,
    channel_axis: int = 0,
    tissues: Sequence[int] | None = None,
    noise: int | None = None,
    progress: Progress | None = None,
    cancel: Cancel | None = None,
    **options: Unpack[CombineKeywords],
) -> Combination:
    """Weigh the channels of `image` for the best contrast between two tissues painted in `labels`.

    Parameters
    ----------
    image
        2-D or 3-D, plus an axis of channels. A list of volumes will do.
    labels
        0 where unpainted.
    tissues
        The label values to make bright and dark. It may be left out if only two are painted; the lower is then bright.
    noise
        The label value of a uniform region to measure noise in. By default it is the spread within the two tissues.
    **options
        See `CombineOptions`.
    """
    settings, channels = CombineOptions().changed(**options), checks.channels_first(image, channel_axis)
    if len(channels) < 2:
        raise InputError("The image has one channel; give two or more to combine.")
    marks = checks.array_of_shape("labels", labels, channels.shape[1:])
    with running(settings, progress, cancel) as runtime:
        runtime.require_memory(5 * marks.size + 20 * len(channels) * int(np.count_nonzero(marks)))
        pair = _pair(checks.label_values("labels", marks[marks != 0]).tolist(), tissues, noise)
        bright, dark = (_measured(channels, marks, value) for value in pair)
        contrast = bright.mean - dark.mean
        if not contrast.any():
            raise InputError("The two tissues have the same mean in every channel; no weights can tell them apart.")
        quiet = [bright, dark] if noise is None else [_measured(channels, marks, noise)]
        covariance = np.mean([tissue.covariance for tissue in quiet], 0)
        if ((covariance.diagonal() == 0) & ((bright.covariance + dark.covariance).diagonal() > 0)).any():
            text = "Label {names} shows no noise in one of the channels; paint it where nothing is masked."
            raise InputError(Hint(text, "no-noise", [noise] if noise else (), names=noise))
        if settings.method == "energy":
            weights = _least_energy(bright, dark, _peak(channels))
        else:
            weights = _highest_cnr(contrast, covariance)
        weights /= math.copysign(abs(weights).sum(), weights @ contrast)
        combined = np.empty(marks.shape, np.float32)

        def mix(start: int, stop: int) -> None:
            combined[start:stop] = np.einsum("c,c...", weights, channels[:, start:stop])

        with np.errstate(invalid="ignore"):
            runtime.map_ranges(mix, len(marks), VOXELS_PER_TASK // marks[0].size)
        runtime.report(1)
    candidates = np.vstack([weights, np.ones_like(weights), np.eye(len(weights))])
    spread = np.sqrt(abs(((candidates @ covariance) * candidates).sum(1)))
    with np.errstate(divide="ignore", invalid="ignore"):
        cnrs = np.nan_to_num(abs(candidates @ contrast) / spread, posinf=np.inf)
    hints = tuple(_hints(min(tissue.count for tissue in (bright, dark, *quiet)), cnrs))
    return Combination(combined, weights, pair, float(cnrs[0]), float(cnrs[1]), cnrs[2:], hints=hints)


def _pair(painted: list[int], tissues: Sequence[int] | None, noise: int | None) -> tuple[int, int]:
    pair = [v for v in painted if v != noise] if tissues is None else checks.real_array("tissues", tissues).ravel()
    if len(pair) != 2 or pair[0] == pair[1]:
        raise InputError(f"Paint two tissues, or name two different ones as tissues; the labels hold {painted}.")
    for value in (*pair, noise):
        if value is not None and value not in painted:
            raise InputError(f"Nothing is painted with the label {value!s}; the labels hold {painted}.")
    return int(pair[0]), int(pair[1])


def _measured(channels: np.ndarray, marks: np.ndarray, value: int) -> _Tissue:
    samples = channels[:, marks == value].astype(float)
    samples = samples[:, np.isfinite(samples).all(0)]
    if (count := samples.shape[1]) <= len(channels):
        text = "Label {names} has {count} voxel(s) with data; paint more than there are channels."
        raise InputError(Hint(text, "too-few-voxels", [value], names=value, count=count))
    return _Tissue(count, samples.mean(1), np.cov(samples))


def _peak(channels: np.ndarray) -> float:
    return max(float(abs(c.astype(np.float32)).max(where=np.isfinite(c), initial=0)) for c in channels)


def _highest_cnr(contrast: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """Fisher's discriminant. The small ridge, in each channel's own units, copes with repeated or flat channels."""
    scale = covariance.diagonal() + 1e-6 * contrast**2
    return np.linalg.solve(covariance + np.diag(np.where(scale > 0, 1e-8 * scale, 1)), contrast)


def _least_energy(bright: _Tissue, dark: _Tissue, peak: float) -> np.ndarray:
    """The energy expects intensities from 0 to 1, and needs only the tissues' means and covariances."""
    from scipy import optimize  # noqa: PLC0415 - slow to import

    a, b = bright.mean / peak, dark.mean / peak
    spread_a, spread_b = bright.covariance / peak**2, dark.covariance / peak**2

    def energy(c: np.ndarray) -> float:
        variance_a, variance_b = c @ spread_a @ c, c @ spread_b @ c
        fit = (c @ a - 1) ** 2 + variance_a, (c @ b) ** 2 + variance_b
        combined = -abs(c @ (a - b)), variance_a, variance_b
        single = -c @ abs(a - b), c @ spread_a.diagonal(), c @ spread_b.diagonal()
        return float(np.dot(LAMBDAS, [*fit, *combined, *single, (1 - abs(c).sum()) ** 2]))

    return optimize.minimize(energy, (a - b) / abs(a - b).sum(), method="BFGS").x


def _hints(fewest: int, cnrs: np.ndarray) -> Iterator[Hint]:
    if fewest < FEW_VOXELS_PER_CHANNEL * (len(cnrs) - 2):
        text = "A label has only {count} voxels, so the weights fit their noise and the CNR flatters; paint more."
        yield Hint(text, "few-voxels", count=fewest)
    if cnrs[0] < 0.99 * cnrs[1:].max():
        text = "The average or a single channel has a higher CNR than these weights; try the method max-cnr."
        yield Hint(text, "not-best-contrast")
