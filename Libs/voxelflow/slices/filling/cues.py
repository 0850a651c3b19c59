"""What the image says about a segment between two of its key slices."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from voxelflow.slices.filling import kernels
from voxelflow.slices.processor import Processor
from voxelflow.slices.registration import MIDDLE, Registration
from voxelflow.slices.sampling_kernels import Planes

IMAGE, DEPTH, MEMBERSHIP = range(3)
WARPS, LEVELS, DOUBT = (0, 1), 4, 0.4
CELL, BINS = 4, 20  # of the intensity histograms: pixels along a side, and levels


@dataclass(frozen=True)
class Cues:
    """The arrays cover the slices strictly between the keys.

    Attributes
    ----------
    bulge
        The signed distance to the union of both contours, carried along the image's motion.
    membership, appearance
        Log odds: of what the contours hand on from slice to slice, and of each intensity.
    misses
        How badly each contour predicts the other, when carried all the way and when left in place.
    overlap
        The share of the smaller contour that the carried ones meet.
    """

    bulge: np.ndarray
    membership: np.ndarray
    appearance: np.ndarray
    misses: tuple[float, ...]
    overlap: float


def image_cues(
    processor: Processor, image: np.ndarray, depths: np.ndarray, noise: float, spacing: Sequence[float]
) -> Cues:
    """`image` runs from one key slice to the next, and `depths` are their signed distances."""
    xp, planes, length = processor.xp, processor.upload(image), len(image) - 1
    motions = _motions(processor, planes, spacing)
    planes, sharpness = processor.smoothed(planes), 1 / (3 * noise + 0.04)
    forth = _carried(processor, planes, depths[0], motions, range(length + 1), sharpness)
    back = _carried(processor, planes, depths[1], motions, range(length, -1, -1), sharpness)
    s = xp.arange(1, length, dtype=np.float32)[:, None, None] / length
    bulge = xp.maximum(forth[1:-1, DEPTH], back[1:-1, DEPTH]) * (2 * xp.sqrt(s * (1 - s)))
    membership = (1 - s) * forth[1:-1, MEMBERSHIP] + s * back[1:-1, MEMBERSHIP]
    ends, drawn = processor.download(xp.stack([back[0], forth[-1]], 1)), depths > 0
    arrived = ends[MEMBERSHIP] > 0.5
    return Cues(
        processor.download(bulge),
        processor.download(xp.log((membership + 0.02) / (1.02 - membership))),
        processor.download(_appearance(processor, planes, depths, spacing[1:])),
        tuple(length * (guess ^ drawn).sum() / (guess.sum() + drawn.sum()) for guess in (arrived, drawn[::-1])),
        ((arrived | (ends[DEPTH] > -1)) & drawn).sum((1, 2)).max() / drawn.sum((1, 2)).min(),
    )


def _motions(processor: Processor, image: Planes, spacing: Sequence[float]) -> Planes:
    """From each slice to the next. The pairs are small, so they are laid end to end and registered as one."""
    xp, (count, height, width) = processor.xp, image.shape
    padded = image[:, xp.minimum(xp.arange(height + -height % 2 ** (LEVELS - 1)), height - 1)]
    pair = xp.stack([padded[:-1], padded[1:]]).reshape(2, -1, width)
    registration = Registration(processor, [spacing[0] / side for side in spacing[1:]], 1.0, MIDDLE, WARPS, LEVELS)
    motion = registration.descent(registration.pyramid(xp.ascontiguousarray(pair)), DOUBT)
    return xp.ascontiguousarray(motion.reshape(2, count - 1, -1, width)[:, :, :height].swapaxes(0, 1))


def _carried(
    processor: Processor, image: Planes, depth: np.ndarray, motions: Planes, order: range, sharpness: float
) -> Planes:
    """For every slice: the image, and a contour's signed distance and membership, carried slice by slice in `order`."""
    shape = image.shape[1:]
    carried, padded = (
        processor.xp.empty((len(image), 3, *shape), np.float32),
        processor.empty(3, tuple(side + 2 * kernels.REACH for side in shape)),
    )
    carried[:, IMAGE], carried[order[0], DEPTH:] = image, processor.upload(np.stack([depth, depth > 0]))
    for k in order[1:]:
        previous = k - order.step
        processor.run(
            kernels.move, padded.shape, carried[previous], motions[min(k, previous)], float(order.step), padded
        )
        processor.run(kernels.vote, shape, padded, image[k], sharpness, carried[k, MEMBERSHIP])
        carried[k, DEPTH] = padded[DEPTH, kernels.REACH : -kernels.REACH, kernels.REACH : -kernels.REACH]
    return carried


def _appearance(processor: Processor, image: Planes, depths: np.ndarray, pixel: Sequence[float]) -> Planes:
    """The log odds of each intensity inside and outside the segment, near the same place on the key slices."""
    xp, length, density = processor.xp, len(image) - 1, [float(side / CELL) for side in pixel]
    keys = processor.download(image[::length])
    rows, columns = (np.rint(np.arange(side) * d).astype(int) for side, d in zip(keys.shape[1:], density, strict=True))
    shape = (2, 2, BINS, rows[-1] + 1, columns[-1] + 1)
    levels = np.rint(keys.clip(0, 1) * (BINS - 1)).astype(int)
    cells = np.ravel_multi_index((np.arange(2)[:, None, None], depths < 0, levels, rows[:, None], columns), shape)
    counts = np.bincount(cells.ravel(), np.exp(-abs(depths) / (1.5 * CELL)).ravel(), np.prod(shape))
    counts = processor.upload(
        ndimage.gaussian_filter(
            counts.reshape(shape).astype(np.float32), (0, 0, 0.7, 1, 1), mode="constant", truncate=2.5
        )
    )
    overall = counts.sum((0, 3, 4), keepdims=True)[0]
    overall /= overall.sum(1, keepdims=True) + 1e-9
    out = processor.empty(length - 1, image.shape)
    for step, plane in enumerate(out, 1):
        local = counts[0] + step / length * (counts[1] - counts[0]) + overall / 2
        inside, outside = local / (local.sum(1, keepdims=True) + 1e-9) + 0.02 / BINS
        processor.run(
            kernels.look_up, plane.shape, image[step], *inside.shape, xp.log(inside / outside), *density, plane
        )
    return out
