"""Two results side by side in the slice views, until the views are put back."""

import functools
import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import slicer

from VoxelFlowSlicer.scene.grid import Node
from VoxelFlowSlicer.scene.loans import Loan
from VoxelFlowSlicer.scene.nodes import singleton

VIEWS = ("Red", "Yellow")  # those of the side-by-side layout
LOAN = Loan("Comparison")
FRAME = LOAN.prefix + "Frame"


def show(volumes: Sequence[Node], segmentations: Sequence[Node], orientation: str) -> None:
    """Left, then right. The views are linked, and each segmentation shows only with its volume."""
    end()
    views = [singleton("vtkMRMLSliceNode", name) for name in VIEWS]
    for view in views:
        view.SetAttribute(
            FRAME, json.dumps((_pose(view).tolist(), view.GetXYZOrigin(), min(view.GetFieldOfView()[:2])))
        )
    for layout in slicer.util.getNodesByClass("vtkMRMLLayoutNode"):
        layout.RemoveAllMaximizedViewNodes()
        LOAN.set(layout, "ViewArrangement", layout.SlicerLayoutSideBySideView)
    _let_views_take_their_size()
    bounds = [0.0] * 6
    volumes[0].GetRASBounds(bounds)
    for name, view, volume, segmentation in zip(VIEWS, views, volumes, segmentations, strict=True):
        layers = singleton("vtkMRMLSliceCompositeNode", name)
        _frame(view, orientation, np.reshape(bounds, (3, 2)))
        LOAN.set(layers, "BackgroundVolumeID", volume.GetID())
        LOAN.set(layers, "ForegroundVolumeID", None)
        LOAN.set(layers, "LinkedControl", True)
        if display := segmentation and segmentation.GetDisplayNode():
            LOAN.set(display, "ViewNodeIDs", [view.GetID()])
            LOAN.set(display, "Visibility", True)


def end() -> None:
    LOAN.give_back()
    frames = {view: view.GetAttribute(FRAME) for view in slicer.util.getNodesByClass("vtkMRMLSliceNode")}
    for view in filter(frames.get, frames):
        view.RemoveAttribute(FRAME)
        _let_views_take_their_size()
        _look(view, *json.loads(frames[view]))


@functools.cache
def end_with_the_scene() -> None:
    """Before a scene closes, and in one that was saved meanwhile."""
    for event in (slicer.mrmlScene.StartCloseEvent, slicer.mrmlScene.EndImportEvent):
        slicer.mrmlScene.AddObserver(event, lambda *_event: end())


def _let_views_take_their_size() -> None:
    """A view that is resized changes its field of view, so that must be set afterwards."""
    slicer.app.processEvents()


def _frame(view: Node, orientation: str, bounds: np.ndarray) -> None:
    view.SetOrientation(orientation)
    centred = _pose(view)
    centred[:3, 3] = bounds.mean(1)
    pixels = np.array(view.GetDimensions()[:2])
    sides = np.ptp(bounds, axis=1) @ abs(centred[:3, :2])
    _look(view, centred, (0, 0, 0), (sides / pixels).max() * pixels.min())


def _pose(view: Node) -> np.ndarray:
    return slicer.util.arrayFromVTKMatrix(view.GetSliceToRAS())


def _look(view: Node, pose: Any, origin: Sequence[float], width: float) -> None:
    """`width` is that of the view's smaller side."""
    pixels = np.array(view.GetDimensions()[:2])
    view.SetFieldOfView(*(width * pixels / pixels.min()), view.GetFieldOfView()[2])
    view.SetXYZOrigin(*origin)
    slicer.util.updateVTKMatrixFromArray(view.GetSliceToRAS(), np.array(pose))
    view.UpdateMatrices()
