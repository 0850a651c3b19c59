"""Two results side by side in the slice views, until the views are put back.

Slicer gives no notice before it saves a scene. So each node keeps its earlier state in attributes, which are saved too.
"""

import functools
import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import slicer

from VoxelFlowSlicer.scene.grid import Node
from VoxelFlowSlicer.scene.nodes import singleton

VIEWS = ("Red", "Yellow")  # those of the side-by-side layout
EARLIER = "VoxelFlow.BeforeComparison.v1."
FRAME = "Frame"
CHANGED_CLASSES = ("vtkMRMLDisplayNode", "vtkMRMLSliceCompositeNode", "vtkMRMLSliceNode", "vtkMRMLLayoutNode")


def show(volumes: Sequence[Node], segmentations: Sequence[Node], orientation: str) -> None:
    """Left, then right. The views are linked, and each segmentation shows only with its volume."""
    end()
    for layout in slicer.util.getNodesByClass("vtkMRMLLayoutNode"):
        layout.RemoveAllMaximizedViewNodes()
        _set(layout, "ViewArrangement", layout.SlicerLayoutSideBySideView)
    bounds = [0.0] * 6
    volumes[0].GetRASBounds(bounds)
    for name, volume, segmentation in zip(VIEWS, volumes, segmentations, strict=True):
        view, layers = singleton("vtkMRMLSliceNode", name), singleton("vtkMRMLSliceCompositeNode", name)
        _frame(view, orientation, np.reshape(bounds, (3, 2)))
        _set(layers, "BackgroundVolumeID", volume.GetID())
        _set(layers, "ForegroundVolumeID", None)
        _set(layers, "LinkedControl", True)
        if display := segmentation and segmentation.GetDisplayNode():
            _set(display, "ViewNodeIDs", [view.GetID()])
            _set(display, "Visibility", True)


def end() -> None:
    for node in (node for kind in CHANGED_CLASSES for node in slicer.util.getNodesByClass(kind)):
        for key in (key for key in node.GetAttributeNames() if key.startswith(EARLIER)):
            name, value = key.removeprefix(EARLIER), json.loads(node.GetAttribute(key))
            if name == FRAME:
                _look(node, *value)
            else:
                getattr(node, f"Set{name}")(node.GetNodeReferenceID(key) if name.endswith("ID") else value)
            node.RemoveAttribute(key)
            node.RemoveNodeReferenceIDs(key)


@functools.cache
def end_in_loaded_scenes() -> None:
    slicer.mrmlScene.AddObserver(slicer.mrmlScene.EndImportEvent, lambda *_event: end())
    end()  # one may have been loaded during start-up


def _set(node: Node, name: str, value: Any) -> None:
    earlier = getattr(node, f"Get{name}")()
    node.SetAttribute(EARLIER + name, json.dumps(earlier))
    if name.endswith("ID"):  # loading may give a node another ID, and references follow it
        node.SetNodeReferenceID(EARLIER + name, earlier)
    getattr(node, f"Set{name}")(value)


def _frame(view: Node, orientation: str, bounds: np.ndarray) -> None:
    earlier = _pose(view).tolist(), view.GetXYZOrigin(), min(view.GetFieldOfView()[:2])
    view.SetAttribute(EARLIER + FRAME, json.dumps(earlier))
    view.SetOrientation(orientation)
    centred = _pose(view)
    centred[:3, 3] = bounds.mean(1)
    _look(view, centred, (0, 0, 0), (np.ptp(bounds, axis=1) @ abs(centred[:3, :2])).max())


def _pose(view: Node) -> np.ndarray:
    return slicer.util.arrayFromVTKMatrix(view.GetSliceToRAS())


def _look(view: Node, pose: Any, origin: Sequence[float], width: float) -> None:
    """The view's size in pixels changes with the layout, so only the smaller side is kept."""
    pixels = np.array(view.GetDimensions()[:2])
    view.SetFieldOfView(*(width * pixels / pixels.min()), view.GetFieldOfView()[2])
    view.SetXYZOrigin(*origin)
    slicer.util.updateVTKMatrixFromArray(view.GetSliceToRAS(), np.array(pose))
    view.UpdateMatrices()
