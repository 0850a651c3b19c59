"""A temporary segmentation node that shows an edit. The user's own nodes are left alone."""

import numpy as np
import slicer

from VoxelFlowSlicer.i18n import tr as _
from VoxelFlowSlicer.scene.edit import Edit
from VoxelFlowSlicer.scene.grid import Node, set_voxels
from VoxelFlowSlicer.scene.nodes import is_in_scene
from VoxelFlowSlicer.scene.segments import LABELMAP, add_stored_segment, segment_ids

BACKGROUND_OPACITY = 0.3


class Preview:
    def __init__(self) -> None:
        self.node: Node = None
        self._opacity, self._in_3d = 0.6, False

    @property
    def opacity(self) -> float:
        return self._opacity

    @opacity.setter
    def opacity(self, opacity: float) -> None:
        self._opacity = opacity
        self._style()

    @property
    def in_3d(self) -> bool:
        return self._in_3d

    @in_3d.setter
    def in_3d(self, shown: bool) -> None:
        self._in_3d = shown
        self._style()

    def show(self, edit: Edit) -> None:
        if not is_in_scene(self.node):
            self.node = _temporary_node(_("{name} preview").format(name=edit.segmentation.GetName()))
        content, display = self.node.GetSegmentation(), self.node.GetDisplayNode()
        labelmaps = [edit.grid.image(layer) for layer in edit.layers(edit.after)]
        self.node.SetAndObserveTransformNodeID(edit.segmentation.GetTransformNodeID())
        shown = {each: content.GetSegment(each).GetLabelValue() for each in segment_ids(self.node)}
        if shown == edit.values and len(labelmaps) == content.GetNumberOfLayers() == 1:
            shared = content.GetNthSegment(0).GetRepresentation(LABELMAP)
            self.node.RemoveClosedSurfaceRepresentation()
            shared.ShallowCopy(labelmaps[0])
            shared.Modified()
        else:
            self._clear()
            for segment_id, value in edit.values.items():
                labelmap = labelmaps[edit.layer_of.get(segment_id, 0)]
                add_stored_segment(self.node, segment_id, slicer.vtkSegment(), labelmap, value)
        for segment_id in edit.values:
            (name, color), segment = edit.look(segment_id), content.GetSegment(segment_id)
            segment.SetName(name)
            segment.SetColor(color)
            is_background = segment_id == edit.background
            display.SetSegmentVisibility3D(segment_id, not is_background)
            display.SetSegmentOpacity2DFill(segment_id, BACKGROUND_OPACITY if is_background else 1.0)
        self._style()
        display.Modified()  # the slice views do not observe the labelmap itself

    def remove(self) -> None:
        if self.node is not None:
            self._clear()
        if is_in_scene(self.node):
            slicer.mrmlScene.RemoveNode(self.node.GetDisplayNode())
            slicer.mrmlScene.RemoveNode(self.node)
        self.node = None

    def _clear(self) -> None:
        """Drop the voxels first. Slicer would erase each segment from them in turn, which is slow."""
        content = self.node.GetSegmentation()
        self.node.RemoveClosedSurfaceRepresentation()
        for layer in range(content.GetNumberOfLayers()):
            set_voxels(content.GetLayerDataObject(layer), np.zeros((1, 1, 1), np.uint8))
        content.RemoveAllSegments()

    def _style(self) -> None:
        if is_in_scene(self.node):
            self.node.GetDisplayNode().SetOpacity(self._opacity)
            if self._in_3d:
                self.node.CreateClosedSurfaceRepresentation()
            else:
                self.node.RemoveClosedSurfaceRepresentation()


def _temporary_node(name: str) -> Node:
    """It is not hidden from editors, since the subject hierarchy would log an error for each segment."""
    node, display = slicer.vtkMRMLSegmentationNode(), slicer.vtkMRMLSegmentationDisplayNode()
    node.SetName(name)
    for parameter in ("Conversion method", "SurfaceNets smoothing"):  # the fast surfaces: they are rebuilt every stroke
        node.GetSegmentation().SetConversionParameter(parameter, "1")
    for each in (display, node):
        each.SetSaveWithScene(False)
        slicer.mrmlScene.AddNode(each)
    node.SetAndObserveDisplayNodeID(display.GetID())
    return node
