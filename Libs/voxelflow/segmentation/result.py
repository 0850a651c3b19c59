"""What a segmentation returns."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from voxelflow.hints import Hint
from voxelflow.solver.model import Group
from voxelflow.solver.problem import Certificate

# Suggested slices are at least this share of the uncertain extent apart, divided by their number.
SPREAD = 0.6


@dataclass(frozen=True, eq=False)
class Segmentation(Certificate):
    """Labels, and the solver's certificate for them (see `Solution`).

    Attributes
    ----------
    labels
        Seed values; 0 outside the working region, outside the mask, and for an implicit background.
    region
        The working region, as slices into `labels`.
    background
        The value of the label taken to be the background: 0 if it is implicit, None if there is none.
    background_guessed
        Whether nothing named the background, so that it was told from the strokes.
    hints
        Sentences for the user about anything that probably needs attention.
    """

    labels: np.ndarray = field(repr=False)
    region: tuple[slice, ...]
    background: int | None
    hints: tuple[Hint, ...]
    device: str
    device_reason: str
    star_violations: int
    build_uncertainty: Callable[[], np.ndarray] = field(repr=False)
    background_guessed: bool = field(default=False, kw_only=True)

    def group_mask(self, group: Group) -> np.ndarray:
        """Exactly the union of the group's members."""
        return np.isin(self.labels, group.labels)

    @functools.cached_property
    def uncertainty(self) -> np.ndarray:
        """float32 entropy in bits: 0 where one label is certain, 1 where two are tied. Built on first use."""
        return self.build_uncertainty().reshape(self.labels.shape)

    def uncertain_slices(self, count: int = 3) -> list[list[int]]:
        """For each axis, up to `count` slices, most uncertain first and spread apart (Baxter 4.3.3)."""
        axes = range(self.labels.ndim)
        return [_peaks(self.uncertainty.sum(tuple(set(axes) - {axis}), dtype=float), count) for axis in axes]


def _peaks(profile: np.ndarray, count: int) -> list[int]:
    distance = SPREAD * np.count_nonzero(profile > 0.01 * profile.max()) / max(count, 1)
    peaks: list[int] = []
    while len(peaks) < count and profile.max() > 0:
        peaks.append(int(profile.argmax()))
        profile = np.where(abs(np.arange(len(profile)) - peaks[-1]) <= distance, 0, profile)
    return peaks
