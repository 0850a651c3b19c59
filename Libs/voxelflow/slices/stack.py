"""The acquired slices of a volume, as float32 planes on a processor."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from voxelflow import checks
from voxelflow.errors import InputError
from voxelflow.imaging.axes import axis_of
from voxelflow.slices.plan import acquired_positions
from voxelflow.slices.processor import Processor
from voxelflow.slices.sampling_kernels import Planes

SAMPLED_VOXELS = 100_000


@dataclass(frozen=True)
class Layout:
    """A caller's volume, checked, and seen as slices along one axis. `channels` has its channels first."""

    channels: np.ndarray
    spacing: tuple[float, ...]
    axis: int
    positions: np.ndarray

    @classmethod
    def of(
        cls,
        volume: ArrayLike,
        spacing: Sequence[float],
        axis: int | None,
        positions: ArrayLike | None,
        channel_axis: int | None,
    ) -> Self:
        channels = checks.channels_first(volume, channel_axis)
        steps = checks.spacing_of(spacing, channels.ndim - 1)
        axis = axis_of(axis, steps)
        return cls(channels, steps, axis, acquired_positions(positions, channels.shape[1 + axis], steps[axis]))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.channels.shape[1:]

    @property
    def pixel(self) -> tuple[float, ...]:
        in_plane = self.spacing[: self.axis] + self.spacing[self.axis + 1 :]
        return in_plane[0], in_plane[-1]

    @property
    def voxels(self) -> np.ndarray:
        return self.by_slice(self.channels)

    def by_slice(self, channels: np.ndarray) -> np.ndarray:
        """A view shaped (slices, channels, y, x). The slices of a 2-D image are single rows."""
        slices = np.moveaxis(channels, 1 + self.axis, 0)
        return slices if slices.ndim == 4 else slices[:, :, None]


@dataclass(frozen=True)
class PlaneStack:
    """`voxels` is a view shaped (slices, channels, y, x), and `positions` increase.

    Planes hold `(voxels - base) / unit`, which is exact for every type that fits float32. `contrast` is the spread of
    the planes' values. All three have one entry per channel.
    """

    voxels: np.ndarray
    positions: np.ndarray
    pixel: Sequence[float]
    processor: Processor
    base: np.ndarray
    unit: np.ndarray
    contrast: np.ndarray

    @classmethod
    def of(cls, voxels: np.ndarray, positions: np.ndarray, pixel: Sequence[float], processor: Processor) -> Self:
        low, high = (np.array([extreme(c) for c in voxels.swapaxes(0, 1)], float) for extreme in (np.min, np.max))
        if not (np.isfinite(low) & np.isfinite(high)).all():
            raise InputError("The volume holds NaN or infinite values; replace them, with 0 for instance.")
        spread = np.where(high > low, high / 2 - low / 2, 0.5)
        real = np.finfo(np.float32 if np.can_cast(voxels.dtype, np.float32) else np.float64)
        base = (0 * low if real.bits == 32 else np.clip(0, low, high)).astype(real.dtype)
        unit = np.exp2(np.ceil(np.log2(spread)).clip(real.minexp, real.maxexp - 1)).astype(real.dtype)
        stride = math.ceil((voxels[:, 0].size / SAMPLED_VOXELS) ** 0.5)
        sample = voxels[..., ::stride, ::stride].swapaxes(0, 1).reshape(len(low), -1) / unit[:, None]
        usual = np.ptp(np.percentile(sample, [1, 99], axis=1), axis=0)
        contrast = np.where(usual > 0, usual, spread / unit * 2).astype(np.float32)
        return cls(voxels, positions, pixel, processor, *(v[:, None, None] for v in (base, unit, contrast)))

    def __len__(self) -> int:
        return len(self.voxels)

    def planes(self, *indices: int) -> Planes:
        """The channels of each slice in turn. Indices beyond the stack give its end."""
        slices = [self.voxels[min(max(index, 0), len(self) - 1)] for index in indices]
        return self.processor.upload(np.concatenate([(s - self.base) / self.unit for s in slices], dtype=np.float32))

    def levelled(self, pair: Planes) -> Planes:
        """Two slices' planes with a spread of about 1 in each channel."""
        limit = self.processor.upload(np.concatenate([self.contrast, self.contrast]))
        # Values such as -3e38, for no data, must not overflow when squared.
        return pair.clip(-1e7 * limit, 1e7 * limit) / limit

    def voxels_of(self, planes: Planes) -> np.ndarray:
        """Back in the volume's type: rounded, and never wrapped around."""
        with np.errstate(over="ignore"):
            values, kind = self.processor.download(planes) * self.unit + self.base, self.voxels.dtype
        if kind.kind == "b":
            return values > 0.5
        limits = np.finfo(kind) if kind.kind == "f" else np.iinfo(kind)
        # The largest 64-bit integers round up to a float that no longer fits.
        top = float(limits.max) if float(limits.max) <= limits.max else np.nextafter(float(limits.max), 0)
        return (values if kind.kind == "f" else np.rint(values)).clip(float(limits.min), top).astype(kind)
