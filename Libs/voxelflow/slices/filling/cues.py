"""What the image says about a segment between two of its key slices."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from voxelflow.slices.filling import kernels
from voxelflow.slices.processor import Processor
from voxelflow.slices.registration import MIDDLE, PlaneRegistration
from voxelflow.slices.sampling_kernels import Planes

IMAGE, DEPTH, MEMBERSHIP = range(3)
WARPS, LEVELS, DOUBT = (0, 1), 3, 0.4
CELL, BINS = 4, 20  # of the intensity histograms: pixels along a side, and levels


@dataclass(frozen=True)
class Carried:
    """The arrays cover the slices strictly between the keys.

    Attributes
    ----------
    bulge
        The signed distance to the union of both contours, carried along the image's motion.
    membership
        The log odds that the contours hand on from slice to slice.
    misses
        How badly each contour predicts the other, when carried all the way and when left in place.
    overlap
        The share of the smaller contour that the carried ones meet.
    """

    bulge: np.ndarray
    membership: np.ndarray
    misses: tuple[float, ...]
    overlap: float


def carried_contours(
    processor: Processor, image: np.ndarray, depths: np.ndarray, noise: float, spacing: Sequence[float]
) -> Carried:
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
    return Carried(
        processor.download(bulge),
        processor.download(xp.log((membership + 0.02) / (1.02 - membership))),
        tuple(length * (guess ^ drawn).sum() / (guess.sum() + drawn.sum()) for guess in (arrived, drawn[::-1])),
        ((arrived | (ends[DEPTH] > -1)) & drawn).sum((1, 2)).max() / drawn.sum((1, 2)).min(),
    )


def _motions(processor: Processor, image: Planes, spacing: Sequence[float]) -> Planes:
    """From each slice to the next. The pairs are small, so they are laid end to end and registered as one."""
    xp, (count, height, width) = processor.xp, image.shape
    padded = image[:, xp.minimum(xp.arange(height + -height % 2 ** (LEVELS - 1)), height - 1)]
    pair = xp.stack([padded[:-1], padded[1:]]).reshape(2, -1, width)
    registration = PlaneRegistration(processor, [spacing[0] / side for side in spacing[1:]], 1.0, MIDDLE, WARPS, LEVELS)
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
    carried[:, IMAGE], carried[order[0], DEPTH:] = image, processor.upload(np.stack([depth, (depth + 0.5).clip(0, 1)]))
    for k in order[1:]:
        previous = k - order.step
        processor.run(
            kernels.move, padded.shape, carried[previous], motions[min(k, previous)], float(order.step), padded
        )
        processor.run(kernels.vote, shape, padded, image[k], sharpness, carried[k, MEMBERSHIP])
        carried[k, DEPTH] = padded[DEPTH, kernels.REACH : -kernels.REACH, kernels.REACH : -kernels.REACH]
    return carried


def appearance(processor: Processor, image: np.ndarray, depths: np.ndarray, pixel: Sequence[float]) -> np.ndarray:
    """The log odds of each intensity inside and outside the segment, near the same place on the two key slices."""
    length, density = len(image) - 1, [float(side / CELL) for side in pixel]
    planes = processor.smoothed(processor.upload(image))
    keys = processor.download(planes[::length])
    rows, columns = (np.rint(np.arange(side) * d).astype(int) for side, d in zip(keys.shape[1:], density, strict=True))
    height, width = rows[-1] + 1, columns[-1] + 1
    levels = np.rint(keys.clip(0, 1) * (BINS - 1)).astype(int) + BINS * (depths < 0)
    cells = levels * (height * width) + (rows[:, None] * width + columns)
    counts = np.bincount(cells.ravel(), np.exp(abs(depths) / (-1.5 * CELL)).ravel(), 2 * BINS * height * width)
    counts = processor.smoothed(processor.smoothed(processor.upload(counts.reshape(-1, height, width))))
    counts = counts.reshape(2, BINS, height, width)
    halves = counts / 2
    counts[:, 1:] += halves[:, :-1]
    counts[:, :-1] += halves[:, 1:]
    overall = counts.sum((2, 3), keepdims=True)
    counts += 2 * overall / (overall.sum(1, keepdims=True) + 1e-9)
    inside, outside = counts / (counts.sum(1, keepdims=True) + 1e-9) + 0.02 / BINS
    out, table = processor.empty(length - 1, image.shape), processor.xp.log(inside / outside)
    processor.run(kernels.look_up, out.shape, len(out), planes[1:-1], *table.shape, table, *density, out)
    return processor.download(out)
