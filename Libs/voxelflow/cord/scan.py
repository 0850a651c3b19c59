"""A checked scan, upright, with intensities that no longer depend on scale or offset."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from voxelflow import checks
from voxelflow.compute.runtime import Runtime
from voxelflow.cord.orientation import Orientation
from voxelflow.cord.patches import HALF_SIZE
from voxelflow.errors import InputError
from voxelflow.imaging.intensity import normalised

FINEST_PIXEL, COARSEST_PIXEL, NARROWEST_VIEW = 0.05, 2.0, 6.0  # mm
LARGEST_CORD = 250  # mm²


@dataclass(frozen=True)
class CordScan:
    """`channels` is (channels, slices, rows, columns); `shape` is the caller's."""

    channels: np.ndarray
    spacing: np.ndarray
    orientation: Orientation
    shape: tuple[int, ...]

    @classmethod
    def checked(
        cls, image: ArrayLike, spacing: Sequence[float], letters: str | None, channel_axis: int | None, runtime: Runtime
    ) -> Self:
        channels = checks.channels_first(image, channel_axis)
        shape = channels.shape[1:]
        orientation = Orientation.parse(letters, shape)
        steps = orientation.spacing(checks.spacing_of(spacing, len(shape)))
        if not FINEST_PIXEL <= steps[1:].min() <= steps[1:].max() <= COARSEST_PIXEL:
            raise InputError(
                f"The axial pixels measure {steps[1]:.3g} x {steps[2]:.3g} mm and the spinal cord needs "
                f"{FINEST_PIXEL:g} to {COARSEST_PIXEL:g} mm; give an axial scan, with its spacing and orientation."
            )
        if (view := steps[1:] * orientation.upright(channels[0]).shape[1:]).min() < NARROWEST_VIEW:
            raise InputError(
                f"The axial slices measure {view[0]:.3g} x {view[1]:.3g} mm, which cannot hold a spinal cord; "
                "give an axial scan, with its spacing and orientation."
            )
        pixel, count = steps[1:].prod(), len(channels)
        patch_pixels = orientation.shape[orientation.axes[0]] * 4 * HALF_SIZE.prod() / pixel
        runtime.require_memory(channels[0].size * (8 * count + 4 + 30 * pixel) + patch_pixels * (400 + 50 * count))
        return cls(np.array([normalised(orientation.upright(c)) for c in channels]), steps, orientation, shape)


def check_cord_size(name: str, cord: np.ndarray, spacing: np.ndarray) -> None:
    areas = cord.sum((1, 2)) * spacing[1:].prod()
    if (usual := np.median(areas[areas > 0])) > LARGEST_CORD:
        raise InputError(
            f"{name} covers {usual:.0f} mm² of a slice, and a spinal cord less than {LARGEST_CORD}; "
            "mark the cord alone, without the CSF around it."
        )
