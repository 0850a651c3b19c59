"""Two results side by side in the slice views, until the views are put back."""

import contextlib
from collections.abc import Sequence
from typing import Any

import numpy as np
import slicer

from VoxelFlowSlicer.scene.grid import Node
from VoxelFlowSlicer.scene.nodes import singleton

VIEWS = ("Red", "Yellow")  # those of the side-by-side layout


class Comparison:
    def __init__(self) -> None:
        self._undo = contextlib.ExitStack()

    def show(self, volumes: Sequence[Node], segmentations: Sequence[Node], orientation: str) -> None:
        """Left, then right. The views are linked, and each segmentation shows only with its volume."""
        self.end()
        for layout in slicer.util.getNodesByClass("vtkMRMLLayoutNode"):
            layout.RemoveAllMaximizedViewNodes()
            self._set(layout, "ViewArrangement", layout.SlicerLayoutSideBySideView)
        bounds = [0.0] * 6
        volumes[0].GetRASBounds(bounds)
        for name, volume, segmentation in zip(VIEWS, volumes, segmentations, strict=True):
            view, layers = singleton("vtkMRMLSliceNode", name), singleton("vtkMRMLSliceCompositeNode", name)
            self._frame(view, orientation, np.reshape(bounds, (3, 2)))
            self._set(layers, "BackgroundVolumeID", volume.GetID())
            self._set(layers, "ForegroundVolumeID", None)
            self._set(layers, "LinkedControl", True)
            if display := segmentation and segmentation.GetDisplayNode():
                self._set(display, "ViewNodeIDs", [view.GetID()])
                self._set(display, "Visibility", True)

    def end(self) -> None:
        self._undo.close()

    def forget(self) -> None:
        """For when the scene that the views showed has gone."""
        self._undo.pop_all()

    def _set(self, node: Node, name: str, value: Any) -> None:
        setter = getattr(node, f"Set{name}")
        self._undo.callback(setter, getattr(node, f"Get{name}")())
        setter(value)

    def _frame(self, view: Node, orientation: str, bounds: np.ndarray) -> None:
        def look(pose: np.ndarray, origin: Sequence[float], width: float) -> None:
            """The view's size in pixels changes with the layout, so only the smaller side is kept."""
            pixels = np.array(view.GetDimensions()[:2])
            view.SetFieldOfView(*(width * pixels / pixels.min()), view.GetFieldOfView()[2])
            view.SetXYZOrigin(*origin)
            slicer.util.updateVTKMatrixFromArray(view.GetSliceToRAS(), pose)
            view.UpdateMatrices()

        def pose() -> np.ndarray:
            return slicer.util.arrayFromVTKMatrix(view.GetSliceToRAS())

        self._undo.callback(look, pose(), view.GetXYZOrigin(), min(view.GetFieldOfView()[:2]))
        view.SetOrientation(orientation)
        centred = pose()
        centred[:3, 3] = bounds.mean(1)
        look(centred, (0, 0, 0), (np.ptp(bounds, axis=1) @ abs(centred[:3, :2])).max())
