"""A temporary volume laid over slice views."""

from collections.abc import Iterable

import numpy as np
import slicer

from VoxelFlowSlicer.scene.grid import Grid, Node
from VoxelFlowSlicer.scene.loans import PREVIEW
from VoxelFlowSlicer.scene.nodes import add_temporary, is_in_scene, remove_with_display
from VoxelFlowSlicer.scene.volumes import write_volume


class Overlay:
    def __init__(self, name: str, opacity: float) -> None:
        self._name, self._opacity = name, opacity
        self.node: Node = None
        self._layers: list[Node] = []

    def show(self, values: np.ndarray, grid: Grid, layers: Iterable[Node]) -> Node:
        """`layers` are the composite nodes of the views."""
        if is_new := not is_in_scene(self.node):
            self.remove()
            self.node = slicer.vtkMRMLScalarVolumeNode()
            self.node.SetName(self._name)
            add_temporary(self.node)
            self.node.SetAndObserveDisplayNodeID(add_temporary(slicer.vtkMRMLScalarVolumeDisplayNode()).GetID())
            self.node.GetDisplayNode().SetDefaultColorMap()
        write_volume(values, grid, self.node)
        if is_new:
            self._layers = list(layers)
            for each in self._layers:
                PREVIEW.set(each, "ForegroundVolumeID", self.node.GetID())
                PREVIEW.set(each, "ForegroundOpacity", self._opacity)
        return self.node

    def remove(self) -> None:
        for each in self._layers:
            is_ours = each.GetForegroundVolumeID() in (self.node.GetID(), None)  # or the user has chosen another since
            (PREVIEW.give_back if is_ours else PREVIEW.write_off)(each)
        remove_with_display(self.node)
        self.node, self._layers = None, []
