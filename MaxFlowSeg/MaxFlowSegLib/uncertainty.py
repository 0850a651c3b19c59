"""Showing where a result is unsure."""

import numpy as np
import slicer

from VoxelFlowSlicer.i18n import tr as _
from VoxelFlowSlicer.scene.edit import Edit
from VoxelFlowSlicer.scene.grid import Node
from VoxelFlowSlicer.scene.overlay import Overlay
from VoxelFlowSlicer.scene.views import jump_slices
from VoxelFlowSlicer.scene.volumes import write_volume

ROLE = "voxelFlowUncertainty"
HIDDEN_BELOW_BITS = 0.05


def store_volume(edit: Edit) -> Node:
    """Each segmentation has one uncertainty volume, which is replaced."""
    volume = edit.segmentation.GetNodeReference(ROLE)
    if volume is None:
        name = _("{name} uncertainty").format(name=edit.segmentation.GetName())
        volume = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLScalarVolumeNode", name)
        edit.segmentation.SetNodeReferenceID(ROLE, volume.GetID())
    write_volume(edit.extras["uncertainty"], edit.grid, volume)
    _colour(volume)
    return volume


def show_over_slices(overlay: Overlay, edit: Edit) -> None:
    layers = slicer.util.getNodesByClass("vtkMRMLSliceCompositeNode")
    _colour(overlay.show(edit.extras["uncertainty"], edit.grid, layers))


def go_to_slices(edit: Edit, turn: int = 0) -> np.ndarray | None:
    """Move the slice views to the most uncertain slice of each axis, or in later turns to the next.

    Returns where they cross, if anywhere.
    """
    if not all(slices := edit.extras["slices"]):
        return None
    jump_slices(point := edit.grid.to_world([along[turn % len(along)] for along in slices]))
    return point


def _colour(volume: Node) -> None:
    display = volume.GetDisplayNode()
    display.SetAndObserveColorNodeID("vtkMRMLColorTableNodeFileInferno.txt")
    display.SetAutoWindowLevel(False)
    display.SetWindowLevelMinMax(0, 1)
    display.SetThreshold(HIDDEN_BELOW_BITS, 100)
    display.SetApplyThreshold(True)
