"""`check_interpolation`: what each method gains on the user's own scan."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from voxelflow.compute.runtime import Cancel, Progress, running
from voxelflow.errors import InputError
from voxelflow.results import Result
from voxelflow.slices.interpolation import resample_slices
from voxelflow.slices.options import METHODS, InterpolateKeywords, InterpolateOptions
from voxelflow.slices.stack import Layout

MOST_SLICES = 8
NEIGHBOURS = 5


@dataclass(frozen=True)
class InterpolationCheck(Result):
    """`errors` holds each method's mean absolute error, in the volume's units, over `slices` left-out slices."""

    errors: dict[str, float]
    method: str
    slices: int

    @property
    def gain(self) -> float:
        """The share of linear interpolation's error that `method` removes."""
        return 1 - self.errors[self.method] / self.errors["linear"] if self.errors["linear"] else 0.0

    def __str__(self) -> str:
        return (
            f"With {self.slices} of the slices left out in turn and rebuilt, {self.method} makes {abs(self.gain):.0%} "
            f"{'less' if self.gain >= 0 else 'more'} error than linear interpolation. Mean absolute errors: "
            f"{', '.join(f'{method} {error:.4g}' for method, error in self.errors.items())}. "
            "A left-out slice doubles the gap, so real errors are likely to be smaller."
        )


def check_interpolation(
    volume: ArrayLike,
    *,
    spacing: Sequence[float],
    axis: int | None = None,
    positions: ArrayLike | None = None,
    channel_axis: int | None = None,
    progress: Progress | None = None,
    cancel: Cancel | None = None,
    **options: Unpack[InterpolateKeywords],
) -> InterpolationCheck:
    """Leave out up to eight slices, one at a time, and rebuild each by every method. Arguments: `resample_slices`."""
    settings = InterpolateOptions().changed(**options)
    layout = Layout.of(volume, spacing, axis, positions, channel_axis)
    voxels = layout.voxels
    if len(voxels) < 3:
        raise InputError("The volume has two slices along the axis; leaving one out needs at least three.")
    # Scans often begin and end with blank slices, which every method gets right.
    inner = [k for k in range(1, len(voxels) - 1) if voxels[k].min() != voxels[k].max()] or range(1, len(voxels) - 1)
    left_out = [int(part[len(part) // 2]) for part in np.array_split(inner, min(MOST_SLICES, len(inner)))]
    errors = dict.fromkeys(METHODS, 0.0)
    with running(settings, progress, cancel) as runtime:
        for done, k in enumerate(left_out):
            rest = [n for n in range(max(k - NEIGHBOURS, 0), min(k + NEIGHBOURS + 1, len(voxels))) if n != k]
            geometry: dict[str, Any] = {
                "spacing": (1, *layout.pixel),
                "axis": 0,
                "channel_axis": 1,
                "positions": layout.positions[rest],
            }
            for method in METHODS:
                chosen: dict[str, Any] = dataclasses.asdict(settings) | {
                    "method": method,
                    "factor": 0,
                    "target_spacing": 0,
                }
                rebuilt = resample_slices(voxels[rest], at=layout.positions[k], cancel=cancel, **geometry | chosen)
                errors[method] += float(abs(rebuilt.volume[0] - voxels[k].astype(float)).mean()) / len(left_out)
            runtime.report((done + 1) / len(left_out))
    return InterpolationCheck(
        errors, settings.method, len(left_out), device=rebuilt.device, device_reason=rebuilt.device_reason
    )
