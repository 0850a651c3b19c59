"""A generated sample with thick slices: a vessel that winds around a leaning organ."""

import numpy as np

from VoxelFlowSlicer.i18n import tr as _
from VoxelFlowSlicer.scene.grid import Node
from VoxelFlowSlicer.scene.samples import add_sample

NAME = "VoxelFlowThickSlices"
LENGTH, SIDE = 72, 96
THICK, THIN = 4, 1
DRAWN_EVERY = 3


def truth(spacing: int = THICK) -> np.ndarray:
    """1 organ, 2 vessel."""
    z, y, x = np.ogrid[0 : LENGTH + 1 : spacing, -SIDE // 2 : SIDE // 2, -SIDE // 2 : SIDE // 2]
    turn = np.pi * z / LENGTH
    organ = np.hypot((x + 8 * np.cos(turn)) / 1.2, y) < 9 + 8 * np.sin(turn)
    vessel = np.hypot(x - 32 * np.cos(turn), y - 30 * np.sin(turn)) < 8
    return np.select([organ, vessel], [1, 2]).astype(np.uint8)


def scan(spacing: int = THICK) -> np.ndarray:
    """Without noise."""
    return np.array([40, 130, 220], np.int16)[truth(spacing)]


def drawn() -> np.ndarray:
    labels = truth()
    labels[np.arange(len(labels)) % DRAWN_EVERY != 0] = 0
    return labels


def load() -> tuple[Node, Node]:
    image = np.random.default_rng(0).normal(scan(), 4).astype(np.int16)
    colors = {_("Organ"): (0.95, 0.8, 0.25), _("Vessel"): (0.9, 0.25, 0.2)}
    return add_sample(NAME, image, (THICK, 1, 1), drawn(), colors)
