"""Labelled scans as nodes in the scene."""

import numpy as np
import slicer

from support import slicer_scene as scene
from support.atlases import deformed, organs

ORGANS = {"Liver": 1, "Cortex": 2, "Medulla": 300}


def volume_of(image, spacing, name="Scan", axes=(0, 1, 2), flipped=()):
    """Stored with its axes reordered and reversed, and still in the same place."""
    matrix = np.diag([*spacing[::-1], 1.0])
    for axis in flipped:
        matrix[2 - axis, 3] = (image.shape[axis] - 1) * spacing[axis]
        matrix[2 - axis, 2 - axis] *= -1
    matrix = matrix[:, [*(2 - axis for axis in axes[::-1]), 3]]
    return slicer.util.addVolumeFromArray(stored(image, axes, flipped), matrix, name)


def stored(array, axes=(0, 1, 2), flipped=()):
    return np.ascontiguousarray(np.flip(array, flipped).transpose(axes))


def labelled(image, labels, spacing, names, name="Scan", **storage):
    """(volume, segmentation)"""
    volume = volume_of(image, spacing, name, **storage)
    masks = {title: stored(labels == value, **storage) for title, value in names.items()}
    segmentation = scene.segmentation_of(volume, **masks)
    segmentation.SetName(f"{name} labels")
    return volume, segmentation


def organ_atlases():
    """The target, its labels, and three atlases, each with its own orientation and order of segments."""
    (image, labels), random = organs(), np.random.default_rng(1)
    storages = [{}, {"axes": (2, 0, 1), "flipped": (1,)}, {"axes": (1, 0, 2), "flipped": (0, 2)}]
    names = [ORGANS, dict(reversed(ORGANS.items())), {f"{name.upper()} ": value for name, value in ORGANS.items()}]
    atlases = [
        labelled(*deformed(image, labels, (1, 1, 1), random), names[n], f"Atlas {n}", **storages[n]) for n in range(3)
    ]
    return volume_of(image, (1, 1, 1), "Target"), labels, atlases


def column(table, name):
    values = table.GetTable().GetColumnByName(name)
    return [values.GetValue(row) for row in range(table.GetNumberOfRows())]
