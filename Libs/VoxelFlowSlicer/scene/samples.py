"""Putting a generated sample in the scene."""

from collections.abc import Mapping, Sequence

import numpy as np
import slicer

from VoxelFlowSlicer.scene.grid import Node
from VoxelFlowSlicer.scene.segments import add_segment
from VoxelFlowSlicer.scene.views import show_alone


def add_sample(
    name: str, image: np.ndarray, spacing: Sequence[float], labels: np.ndarray, colors: Mapping[str, Sequence[float]]
) -> tuple[Node, Node]:
    """A volume and its segmentation, on screen. `colors` lists the segments by name, for labels 1 and up."""
    unique = slicer.mrmlScene.GenerateUniqueName
    volume = slicer.util.addVolumeFromArray(image, np.diag([*spacing[::-1], 1]), unique(name))
    segmentation = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationNode", unique(f"{name} segments"))
    segmentation.SetReferenceImageGeometryParameterFromVolumeNode(volume)
    for value, (title, color) in enumerate(colors.items(), 1):
        inside, segment_id = (labels == value).astype(np.uint8), add_segment(segmentation, title, color)
        slicer.util.updateSegmentBinaryLabelmapFromArray(inside, segmentation, segment_id, volume)
    show_alone(volume, segmentation)
    return volume, segmentation
