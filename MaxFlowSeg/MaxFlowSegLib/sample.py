"""A generated sample: a tumour with a bright core and a fainter, lobed oedema, in noise."""

import numpy as np

from MaxFlowSegLib.presets import BLUE, RED, YELLOW
from VoxelFlowSlicer.i18n import tr as _
from VoxelFlowSlicer.scene.grid import Node
from VoxelFlowSlicer.scene.samples import add_sample

NAME = "VoxelFlowTumour"
SHAPE, SPACING = (40, 96, 96), (1.5, 1.0, 1.0)


def _radius() -> tuple[np.ndarray, np.ndarray]:
    """Distance from the middle in millimetres, and that distance with lobes."""
    z, y, x = ((index - size // 2) * step for index, size, step in zip(np.indices(SHAPE), SHAPE, SPACING, strict=True))
    radius = np.sqrt(x * x + y * y + z * z)
    return radius, radius / (1 + 0.15 * np.cos(3 * np.arctan2(y, x) + 1) * np.hypot(x, y) / (radius + 1))


def truth() -> np.ndarray:
    """1 core, 2 oedema, 3 background."""
    radius, lobed = _radius()
    return np.select([radius < 11, lobed < 23], [1, 2], 3)


def strokes() -> np.ndarray:
    """Rings on the middle axial and coronal slices, numbered like `truth`."""
    radius, lobed = _radius()
    rings = np.select([radius < 4, abs(lobed - 17) < 0.8, abs(radius - 33) < 0.8], [1, 2, 3], 0)
    drawn = np.zeros(SHAPE, bool)
    drawn[SHAPE[0] // 2] = drawn[:, SHAPE[1] // 2] = True
    return rings * drawn


def scan(tissues: np.ndarray, seed: int = 0) -> np.ndarray:
    return np.random.default_rng(seed).normal(np.array([0, 190, 135, 80])[tissues], 18).astype(np.int16)


def colors() -> dict[str, tuple[float, ...]]:
    return {_("Core"): RED, _("Oedema"): YELLOW, _("Background"): BLUE}


def load() -> tuple[Node, Node]:
    return add_sample(NAME, scan(truth()), SPACING, strokes(), colors())
