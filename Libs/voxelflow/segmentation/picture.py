"""The image as the segmentation reads it: at most three float32 channels, and NaN wherever it is masked."""

import math

import numpy as np

from voxelflow.imaging.boxes import Box, bounding_box, whole_box
from voxelflow.imaging.intensity import usual_range

KEPT_CHANNELS = 3
SAMPLES = 30_000
OUTLIER_SPANS = 100  # padding beyond this is clipped, or float32 would lose all else

Index = tuple[np.ndarray, ...] | Box


class Picture:
    def __init__(self, image: np.ndarray, mask: np.ndarray | None) -> None:
        """`image` is (channels, k, j, i), of any real dtype."""
        self.image, self.mask = image, mask
        self.limits = whole_box(image.shape[1:]) if mask is None else bounding_box(mask)
        sides = [side.stop - side.start for side in self.limits]
        stride = math.ceil((math.prod(sides) / SAMPLES) ** (1 / max(sum(side > 8 for side in sides), 1)))
        self._sparse = tuple(slice(side.start, side.stop, stride) for side in self.limits)
        known = self.valid(self._sparse)
        self._channels = _informative(image)
        self._ranges = [usual_range(image[n][self._sparse][... if known is None else known]) for n in self._channels]
        self._mixture: np.ndarray | None = None
        if len(self._channels) > KEPT_CHANNELS:
            self._mixture = self._principal_components()

    def valid(self, index: Index) -> np.ndarray | None:
        """Inside the mask and finite in every channel. None if all are."""
        inside = None if self.mask is None else self.mask[index]
        if self.image.dtype.kind == "f":
            for channel in self.image:
                inside = np.isfinite(channel[index]) if inside is None else inside & np.isfinite(channel[index])
        return None if inside is None or inside.all() else np.ascontiguousarray(inside)

    def read(self, index: Index) -> np.ndarray:
        """(channels, ...), each about 0 to 1."""
        parts = [self.image[n][index] for n in self._channels]
        values = np.empty((len(parts), *parts[0].shape), np.float32)
        with np.errstate(invalid="ignore", over="ignore"):  # masked voxels may hold anything
            for part, (low, span), out in zip(parts, self._ranges, values, strict=True):
                exact = np.result_type(part.dtype, np.float32 if span < 1e30 else float)
                np.divide(np.subtract(part, low, dtype=exact), span, out=out, casting="same_kind")
            values.clip(-OUTLIER_SPANS, OUTLIER_SPANS, out=values)
            if self._mixture is not None:
                values = np.einsum("mc,c...->m...", self._mixture, values)
        if (valid := self.valid(index)) is not None:
            np.copyto(values, np.nan, where=~valid)
        return values

    def _principal_components(self) -> np.ndarray:
        """In units of each channel's change from voxel to voxel, mere noise is the weakest component."""
        lines = self.read((*self._sparse[:2], self.limits[2])).reshape(len(self._channels), -1)
        lines = np.nan_to_num(lines[:, np.isfinite(lines[0])] if np.isfinite(lines[0]).any() else lines)
        noise = np.diff(lines, append=lines[:, -1:]).std(1) + 1e-6
        axes = np.linalg.eigh(np.cov(lines / noise[:, None], bias=True))[1].T[::-1][:KEPT_CHANNELS] / noise
        return (axes / abs(axes).sum(1, keepdims=True)).astype(np.float32)


def _informative(image: np.ndarray) -> list[int]:
    """The channels that are not constant, and no copy of an earlier one, as in a gray image saved as RGB."""
    kept: list[int] = []
    for number, channel in enumerate(image if len(image) > 1 else ()):
        copies = (all(np.array_equal(a, b, True) for a, b in zip(channel, image[n], strict=True)) for n in kept)
        if any((plane != channel.flat[0]).any() for plane in channel) and not any(copies):
            kept.append(number)
    return kept or [0]
