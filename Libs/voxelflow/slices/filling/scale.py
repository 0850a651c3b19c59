"""The pixel size at which a segment's contours are moved. Large, smooth ones lose nothing on coarser pixels."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from voxelflow.slices.processor import CPU

LEAST_DEPTH = 12  # pixels; smaller contours are cheap anyway
THIN = 2.2  # coarse pixels from a part's middle to its outline; thinner ones shrink or vanish as they move
MOST_CHANGED = 0.01  # of the contours' pixels


def coarsened(depths: np.ndarray, pixel: Sequence[float]) -> tuple[np.ndarray, int]:
    """Signed distances on the coarsest pixels from which their contours can be redrawn, and those pixels' side."""
    drawn, side = depths > 0, 1
    area = np.count_nonzero(drawn)
    while np.median(depths.max((1, 2))) >= LEAST_DEPTH:
        halved = CPU.halved(CPU.upload(depths)) / 2
        if not (halved.max((1, 2)) > 0).all() or _has_thin_parts(halved / max(pixel)):
            break
        if np.count_nonzero(drawn != (enlarged(halved, 2 * side, drawn.shape) > 0)) > MOST_CHANGED * area:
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


def _has_thin_parts(depths: np.ndarray) -> bool:
    """Whether two neighbouring contours have a thin piece, wall or hole, which could run from one to the other."""
    peaks = depths == ndimage.maximum_filter(depths, (1, 3, 3), mode="nearest")
    pits = depths == ndimage.minimum_filter(depths, (1, 3, 3), mode="constant", cval=-np.inf)
    thin = (peaks & (depths < THIN) | pits & (depths > -THIN)).any((1, 2))
    return bool((thin[:-1] & thin[1:]).any())
