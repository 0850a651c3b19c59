"""Label maps carried along a gap's trajectories."""

from collections.abc import Sequence

import numpy as np


class Carrier:
    """Where a trajectory joins two labels, it changes over at the share of the gap that their depths give.

    For two labels, that is interpolating their signed distances.
    """

    def __init__(self, pair: np.ndarray, pixel: Sequence[float], gap: float) -> None:
        self.pair = pair
        # Limited, so that a structure that ends inside the gap tapers off halfway.
        self.depths = [np.minimum(_depth(labels, pixel), 2 * max(gap, *pixel)) for labels in pair]

    def at(self, s: float, ends: np.ndarray) -> np.ndarray:
        height, width = self.pair.shape[1:]
        y1, x1, y2, x2 = np.floor(ends + 0.5).astype(np.intp)
        first, second = (y.clip(0, height - 1) * width + x.clip(0, width - 1) for y, x in ((y1, x1), (y2, x2)))
        before, after = self.pair[0].take(first), self.pair[1].take(second)
        lead = (1 - s) * self.depths[0].take(first) - s * self.depths[1].take(second)
        # Ties are common in the middle of a gap; this way they do not depend on the slices' order.
        return np.where(lead == 0, np.maximum(before, after), np.where(lead > 0, before, after))


def _depth(labels: np.ndarray, pixel: Sequence[float]) -> np.ndarray:
    from scipy import ndimage  # noqa: PLC0415 - slow to import, and only label maps need it

    padded = np.pad(labels, 1, "edge")
    inner = (padded[:-2, 1:-1] == labels) & (padded[2:, 1:-1] == labels)
    inner &= (padded[1:-1, :-2] == labels) & (padded[1:-1, 2:] == labels)
    if inner.all():
        return np.full(labels.shape, np.inf, np.float32)
    return (ndimage.distance_transform_edt(inner, pixel) + min(pixel) / 2).astype(np.float32)
