"""Label maps carried along a gap's trajectories."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from voxelflow.imaging.distances import distance_to


class Carrier:
    """Where trajectories join two different labels, a share `s` of them has changed over by the share `s` of the gap.

    So areas change steadily, and thin structures keep their volume. Trajectories change in the order that
    interpolating the labels' signed distances would give.
    """

    def __init__(self, pair: np.ndarray, pixel: Sequence[float]) -> None:
        self.pair, self.depths = pair, [_depth(labels, pixel) for labels in pair]

    def at(self, s: float, ends: np.ndarray) -> np.ndarray:
        height, width = self.pair.shape[1:]
        y1, x1, y2, x2 = np.floor(ends + 0.5).astype(np.intp)
        first, second = (y.clip(0, height - 1) * width + x.clip(0, width - 1) for y, x in ((y1, x1), (y2, x2)))
        labels, after = self.pair[0].take(first), self.pair[1].take(second)
        regions, _ = ndimage.label(changing := labels != after)
        kinds = [np.unique(values[changing], return_inverse=True)[1] for values in (regions, labels, after)]
        groups = np.unique(
            np.ravel_multi_index(kinds, [kind.max(initial=0) + 1 for kind in kinds]), return_inverse=True
        )[1]
        leaving, arriving = self.depths[0].take(first[changing]), self.depths[1].take(second[changing])
        turns = groups + leaving / (leaving + arriving)
        order = np.sort(turns)
        # Equal turns change together.
        rank = (np.searchsorted(order, turns) + np.searchsorted(order, turns, "right")) / 2 - np.searchsorted(
            order, groups
        )
        labels[changing] = np.where(rank < s * np.bincount(groups)[groups], after[changing], labels[changing])
        return labels


def _depth(labels: np.ndarray, pixel: Sequence[float]) -> np.ndarray:
    padded = np.pad(labels, 1, "edge")
    inner = (padded[:-2, 1:-1] == labels) & (padded[2:, 1:-1] == labels)
    inner &= (padded[1:-1, :-2] == labels) & (padded[1:-1, 2:] == labels)
    if inner.all():
        return np.ones(labels.shape)
    return distance_to(~inner, pixel) + min(pixel) / 2
