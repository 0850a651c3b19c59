"""Steering the slice views and the mouse."""

from collections.abc import Sequence

import numpy as np
import slicer

from VoxelFlowSlicer.scene.grid import Grid, Node


def slice_crossing(grid: Grid, slices: Sequence[Sequence[int]]) -> np.ndarray | None:
    """The world point where the first slice listed for each axis meets the others."""
    return grid.to_world([along[0] for along in slices]) if all(slices) else None


def jump_slices(point: np.ndarray) -> None:
    for view in slicer.util.getNodesByClass("vtkMRMLSliceNode"):
        view.JumpSliceByOffsetting(*point)


def shown_volume() -> Node:
    return slicer.mrmlScene.GetNodeByID(slicer.app.applicationLogic().GetSelectionNode().GetActiveVolumeID() or "")


def start_placing(markups: Node) -> None:
    """The next click in a view adds to `markups`."""
    markups.CreateDefaultDisplayNodes()
    slicer.modules.markups.logic().SetActiveList(markups)
    # Not the logic's StartPlaceMode, which places points even when the active node is a region.
    slicer.app.applicationLogic().GetInteractionNode().SwitchToSinglePlaceMode()
