"""Contours drawn on tilted views, and the grid on which they are slices."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from voxelflow.slices.filling.keys import Keys

# Standard deviations across a contour: at most this many voxels, and this share of that along it.
THICKEST, FLATTEST = 1.0, 0.3
TILTED_SHARE = 0.2
WELL_INSIDE = 3.0


class NotParallelError(Exception):
    """The segment consists of flat contours, but their planes differ in direction."""


@dataclass(frozen=True)
class Frame:
    """A cubic grid whose first axis is normal to the contours. Lengths are in its voxels."""

    to_frame: np.ndarray  # from indices of the volume
    offset: np.ndarray
    shape: tuple[int, ...]
    slabs: np.ndarray  # (contours, 2): from where to where along the normal each one's voxels lie

    def _sampled(self, volume: np.ndarray) -> np.ndarray:
        back = np.linalg.inv(self.to_frame)
        return ndimage.affine_transform(volume, back, -back @ self.offset, self.shape, np.float32, 1, "nearest")

    def channels(self, channels: np.ndarray) -> np.ndarray:
        return np.stack([self._sampled(channel.astype(np.float32)) for channel in channels])

    def contours(self, inside: np.ndarray) -> tuple[np.ndarray, Keys]:
        """Each contour projected onto one slice."""
        sampled, flattened = self._sampled(inside.astype(np.float32)), np.zeros(self.shape, bool)
        knots = np.rint(self.slabs.mean(1)).astype(int)
        halfway = [0, *((self.slabs[:-1, 1] + self.slabs[1:, 0]) / 2 + 0.5).astype(int), len(sampled)]
        for knot, (start, stop) in zip(knots, itertools.pairwise(halfway), strict=True):
            thickness = sampled[start:stop].sum(0)
            flattened[knot] = thickness >= np.median(thickness[thickness >= thickness.max() / 2]) / 2
        return flattened, Keys(0, np.isin(np.arange(len(flattened)), knots), knots)

    def restored(self, scores: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        """The scores on the volume's grid; -inf beyond the contours, and on their planes."""
        height = sum(
            np.float32(w) * index
            for w, index in zip(self.to_frame[0], np.indices(shape, np.float32, sparse=True), strict=True)
        )
        between = np.zeros(shape, bool)
        for start, stop in self.slabs.ravel()[1:-1].reshape(-1, 2) - self.offset[0]:
            between |= (height > start + 1e-3) & (height < stop - 1e-3)
        scores = ndimage.affine_transform(scores, self.to_frame, self.offset, shape, np.float32, 1, "nearest")
        # A slab can be thicker than its contour, and must not leave a crack beside it.
        first, last = self.slabs[[0, -1]].mean(1) - self.offset[0]
        scores[~(between | (scores > WELL_INSIDE) & (height > first) & (height < last))] = -np.inf
        return scores


def oblique_frame(inside: np.ndarray, spacing: Sequence[float], margin: int) -> Frame | None:
    """None unless the segment consists of flat contours, some of them tilted."""
    steps = np.array(spacing) / min(spacing)
    parts, _ = ndimage.label(inside, np.ones((3, 3, 3)))
    clouds = [np.transpose(indices) * steps for indices in ndimage.value_indices(parts, ignore_value=0).values()]
    scatters = [np.cov(cloud.T, bias=True) if len(cloud) > 1 else np.zeros((3, 3)) for cloud in clouds]
    sizes = np.array(list(map(len, clouds))) / np.count_nonzero(inside)
    variances, directions = np.linalg.eigh(scatters)
    normals = directions[..., 0]
    flat = (
        variances[:, 0]
        <= np.minimum(THICKEST * np.linalg.norm(normals * steps, axis=1), FLATTEST * np.sqrt(abs(variances[:, 1]))) ** 2
    )
    tilted = np.diagonal(scatters, axis1=1, axis2=2).min(1) > 2 * variances[:, 0] + 1e-6
    tilted |= [_is_staircase(cloud, abs(normal).argmax()) for cloud, normal in zip(clouds, normals, strict=True)]
    if sizes[flat].sum() < 0.9 or sizes[flat & tilted].sum() < TILTED_SHARE:
        return None
    pooled, rotation = np.linalg.eigh(np.tensordot(sizes, scatters, 1))
    if pooled[0] > 2 * sizes @ variances[:, 0] + 0.01:
        raise NotParallelError
    points = np.concatenate(clouds) @ rotation
    corner = points.min(0) - margin
    heights = np.sort(points[:, 0]) - corner[0]
    breaks = np.flatnonzero(np.diff(heights) > 1)
    slabs = np.transpose([heights[[0, *(breaks + 1)]], heights[[*breaks, -1]]])
    return Frame(
        rotation.T * steps, -corner, tuple(np.ceil(np.ptp(points, axis=0) + 2 * margin).astype(int).tolist()), slabs
    )


def _is_staircase(cloud: np.ndarray, axis: int) -> bool:
    """One voxel thick along `axis`, yet not on one slice."""
    return bool(np.ptp(cloud[:, axis])) and len(np.unique(np.delete(cloud, axis, 1) @ [1, 1j])) == len(cloud)
