"""Generated samples for atlases, contrast and comparison, made from the tumour of the Max-flow sample."""

import numpy as np

from MaxFlowSegLib import sample
from MaxFlowSegLib.settings import CHANNEL_ROLE
from VoxelFlowSlicer.scene.grid import Grid, Node
from VoxelFlowSlicer.scene.nodes import refer
from VoxelFlowSlicer.scene.samples import add_sample
from VoxelFlowSlicer.scene.volumes import add_volume

SHIFTS = ((1, 4, -3), (-2, -3, 2), (0, 2, 5))  # voxels


def _labelled(name: str, truth: np.ndarray, labels: np.ndarray, seed: int) -> tuple[Node, Node]:
    colors = dict(list(sample.colors().items())[:2])
    return add_sample(name, sample.scan(truth, seed), sample.SPACING, labels, colors)


def load_atlases() -> tuple[Node, list[Node]]:
    """A volume to label, and the atlases' segmentations."""
    moved = [np.roll(sample.truth(), shift, (0, 1, 2)) for shift in SHIFTS]
    atlases = [_labelled("VoxelFlowAtlas", truth, truth, seed)[1] for seed, truth in enumerate(moved, 1)]
    return add_sample(sample.NAME, sample.scan(sample.truth()), sample.SPACING, sample.truth(), {})[0], atlases


def load_contrasts() -> None:
    """Two tissues, and a second contrast as the extra channel."""
    volume, segmentation = _labelled(sample.NAME, sample.truth(), sample.strokes(), 0)
    second = add_volume(sample.scan(4 - sample.truth(), 1), Grid(volume), f"{sample.NAME} second contrast")
    refer(segmentation, CHANNEL_ROLE, second)


def load_pair() -> tuple[Node, Node]:
    """A segmentation that is a little off, and its reference."""
    reference = _labelled("VoxelFlowReference", sample.truth(), sample.truth(), 0)[1]
    return _labelled(sample.NAME, sample.truth(), np.roll(sample.truth(), 2, 2), 0)[1], reference
