"""The pixel size at which a segment's contours are moved. Large, smooth ones lose nothing on coarser pixels."""

import numpy as np

from voxelflow.slices.processor import CPU

LEAST_DEPTH = 12  # pixels; smaller contours are cheap anyway
MOST_CHANGED = 0.01  # of the contours' pixels


def coarsened(depths: np.ndarray) -> tuple[np.ndarray, int]:
    """Signed distances on the coarsest pixels from which their contours can be redrawn, and those pixels' side."""
    drawn, side = depths > 0, 1
    while np.median(depths.max((1, 2))) >= LEAST_DEPTH:
        halved = CPU.halved(depths) / 2
        if not (halved.max((1, 2)) > 0).all() or not _alike(drawn, enlarged(halved, 2 * side, drawn.shape) > 0):
            break
        depths, side = halved, 2 * side
    return depths, side


def reduced(planes: np.ndarray, side: int) -> np.ndarray:
    return planes if side == 1 else reduced(CPU.halved(planes), side // 2)


def enlarged(planes: np.ndarray, side: int, shape: tuple[int, ...]) -> np.ndarray:
    """Back from pixels of `side` to the original `shape`."""
    if side == 1:
        return planes
    return CPU.doubled(enlarged(planes, side // 2, tuple((size + 1) // 2 for size in shape)), shape)


def _alike(drawn: np.ndarray, redrawn: np.ndarray) -> bool:
    """Few pixels differ, and no wall, twig or hole vanishes that could run from one contour to the next."""
    changed = np.flatnonzero(drawn != redrawn)
    if len(changed) > MOST_CHANGED * np.count_nonzero(drawn):
        return False
    around = (np.arange(-1, 2)[:, None] * drawn.shape[2] + np.arange(-1, 2)).ravel()
    near = redrawn.take(changed[:, None] + around, mode="clip")
    off_the_outline = changed[near.all(1) == near.any(1)]
    return 1 not in np.diff(off_the_outline // drawn[0].size)
