"""A generated sample: axial slices of a neck, with bright CSF and gray matter, in noise."""

import numpy as np

from VoxelFlowSlicer.scene.grid import Node
from VoxelFlowSlicer.scene.samples import add_sample

NAME = "VoxelFlowCord"
SHAPE, SPACING = (10, 96, 96), (3.0, 0.5, 0.5)
# The right half of the gray matter, as strokes from (x, y) to (x, y) with a radius, in mm.
STROKES = (((0, 0.8), (1.2, 0.8), 0.45), ((1.2, 0.6), (1.6, 1.8), 0.8), ((1.2, 0.4), (3, -2.8), 0.45))


def _tissues() -> np.ndarray:
    """0 muscle, 1 white matter, 2 gray matter, 3 CSF, 4 the canal's wall."""
    z, y, x = ((index - size / 2) * step for index, size, step in zip(np.indices(SHAPE), SHAPE, SPACING, strict=True))
    size = 1 - z / 250
    x, y = abs(x) / size, (y - z / 8) / size
    distances = [np.hypot(x - a, y - b) - radius for p, q, radius in STROKES for a, b in np.linspace(p, q, 10)]
    canal = np.hypot(x / 10, y / 7)
    return np.select([np.min(distances, 0) < 0, np.hypot(x / 6, y / 4) < 1, canal < 1, canal < 1.4], [2, 1, 3, 4])


def truth() -> np.ndarray:
    """1 white matter, 2 gray matter."""
    tissues = _tissues()
    return tissues * (tissues < 3)


def load() -> tuple[Node, Node]:
    """The segmentation has no segments."""
    image = np.array([70, 100, 125, 190, 15])[_tissues()] + np.random.default_rng(0).normal(0, 4, SHAPE)
    return add_sample(NAME, image.astype(np.int16), SPACING, truth(), {})
