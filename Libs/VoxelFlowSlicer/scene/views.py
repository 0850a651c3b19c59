"""Steering the slice views and the mouse."""

import numpy as np
import slicer

from VoxelFlowSlicer.scene.grid import Node
from VoxelFlowSlicer.scene.nodes import singleton


def jump_slices(point: np.ndarray) -> None:
    for view in slicer.util.getNodesByClass("vtkMRMLSliceNode"):
        in_view = np.linalg.solve(slicer.util.arrayFromVTKMatrix(view.GetXYToRAS()), [*point, 1])[:2]
        is_beyond = (in_view < 0).any() or (in_view > view.GetDimensions()[:2]).any()
        (view.JumpSliceByCentering if is_beyond else view.JumpSliceByOffsetting)(*point)


def shown_volume() -> Node:
    """The background of the first slice view on screen, Red before the others."""

    def rank(layers: Node) -> tuple[bool, bool]:
        view = slicer.mrmlScene.GetSingletonNode(layers.GetLayoutName() or "", "vtkMRMLSliceNode")
        return not (view and view.IsMappedInLayout()), layers.GetLayoutName() != "Red"

    ranked = sorted(slicer.util.getNodesByClass("vtkMRMLSliceCompositeNode"), key=rank)
    return next(
        filter(None, (slicer.mrmlScene.GetNodeByID(each.GetBackgroundVolumeID() or "") for each in ranked)), None
    )


def show_volume(volume: Node, *, fit: bool = False) -> None:
    """The views stay where they are, unless they would miss it."""
    bounds = [0.0] * 6
    volume.GetRASBounds(bounds)
    low, high = np.reshape(bounds, (3, 2)).T
    views = slicer.util.getNodesByClass("vtkMRMLSliceNode")
    middles = [slicer.util.arrayFromVTKMatrix(view.GetSliceToRAS())[:3, 3] for view in views]
    fit = fit or not all(((middle >= low) & (middle <= high)).all() for middle in middles)
    slicer.util.setSliceViewerLayers(background=volume, fit=fit)


def show_alone(volume: Node, segmentation: Node = None) -> None:
    """Fit the views to a volume, with no segmentation over it but its own. The Segment Editor follows."""
    for node in slicer.util.getNodesByClass("vtkMRMLSegmentationNode"):
        node.SetDisplayVisibility(node is segmentation)
    if segmentation is not None:
        editor = singleton("vtkMRMLSegmentEditorNode", "SegmentEditor")
        with slicer.util.NodeModify(editor):
            editor.SetAndObserveSegmentationNode(segmentation)
            editor.SetAndObserveSourceVolumeNode(volume)
    slicer.util.setSliceViewerLayers(background=volume, fit=hasattr(slicer, "app"))  # fitting needs the desktop


def start_placing(markups: Node) -> None:
    """The next click in a view adds to `markups`."""
    markups.CreateDefaultDisplayNodes()
    slicer.modules.markups.logic().SetActiveList(markups)
    # Not the logic's StartPlaceMode, which places points even when the active node is a region.
    slicer.app.applicationLogic().GetInteractionNode().SwitchToSinglePlaceMode()
