"""A temporary segmentation node that shows an edit, and looks unlike the user's own segments."""

import colorsys
from collections.abc import Hashable, Sequence

import slicer

from VoxelFlowSlicer.i18n import tr as _
from VoxelFlowSlicer.scene.edit import Edit
from VoxelFlowSlicer.scene.grid import Node
from VoxelFlowSlicer.scene.loans import PREVIEW
from VoxelFlowSlicer.scene.nodes import add_temporary, is_in_scene, remove_with_display
from VoxelFlowSlicer.scene.segments import LABELMAP, add_stored_segment

FILL, BACKGROUND_FILL, OUTLINE_PIXELS = 0.25, 0.3, 2  # lighter and bolder than a segment's, so that strokes stand out


class Preview:
    """`balance` runs from 0, the inputs alone, through 0.5, both, to 1, the result alone."""

    def __init__(self) -> None:
        self.node: Node = None
        self.balance, self.in_3d = 0.5, False
        self._edit: Edit | None = None
        self._outline: Hashable = None
        self._styled: Hashable = None
        self._faded: Node = None

    @property
    def was_deleted(self) -> bool:
        return self.node is not None and not is_in_scene(self.node)

    def show(self, edit: Edit) -> None:
        labelmaps = [edit.grid.image(layer) for layer in edit.layers(edit.after)]
        outline = [(each, value, edit.look(each), edit.layer_of.get(each, 0)) for each, value in edit.values.items()]
        if is_in_scene(self.node) and self._outline == str((outline, edit.redraws)):
            self.node.RemoveClosedSurfaceRepresentation()
            for layer, segment_id in {layer: each for each, *_look, layer in outline}.items():
                shared = self.node.GetSegmentation().GetSegment(segment_id).GetRepresentation(LABELMAP)
                shared.ShallowCopy(labelmaps[layer])
                shared.Modified()
        else:
            remove_with_display(self.node)
            self.node = slicer.vtkMRMLSegmentationNode()
            for segment_id, value, (name, color), layer in outline:
                segment = slicer.vtkSegment()
                segment.SetName(name)
                segment.SetColor(_opposite(color) if edit.redraws else color)
                add_stored_segment(self.node, segment_id, segment, labelmaps[layer], value)
            _add_unlisted(self.node, _("{name} preview").format(name=edit.segmentation.GetName()))
        self.node.SetAndObserveTransformNodeID(edit.segmentation.GetTransformNodeID())
        self._edit, self._outline, self._styled = edit, str((outline, edit.redraws)), None
        self.restyle()

    def restyle(self) -> None:
        """Follow `balance`, `in_3d`, and what the user has hidden. Cheap if nothing has changed."""
        if (edit := self._edit) is None or not is_in_scene(self.node):
            return
        theirs, display = edit.segmentation.GetDisplayNode(), self.node.GetDisplayNode()
        present = edit.segmentation.GetSegmentation().GetSegmentIDs() if theirs else ()
        hidden = {each for each in edit.values if each in present and not theirs.GetSegmentVisibility(each)}
        style = self.balance, self.in_3d, frozenset(hidden), theirs is None or theirs.GetVisibility()
        if style == self._styled:
            return
        self._styled = style
        with slicer.util.NodeModify(display):
            display.SetVisibility(style[-1])
            display.SetOpacity(min(2 * self.balance, 1))
            display.SetOpacity2DFill(0 if edit.redraws else FILL)
            display.SetSliceIntersectionThickness(OUTLINE_PIXELS)
            for each in edit.values:
                is_background = each == edit.background
                display.SetSegmentVisibility(each, each not in hidden)
                display.SetSegmentVisibility3D(each, not is_background)
                display.SetSegmentVisibility2DOutline(each, not is_background)
                display.SetSegmentOpacity2DFill(each, BACKGROUND_FILL if is_background else 1.0)
            display.Modified()  # the slice views do not observe the labelmap itself
        self._fade(theirs if self.balance > 0.5 else None)
        if self.in_3d:
            self.node.CreateClosedSurfaceRepresentation()
        else:
            self.node.RemoveClosedSurfaceRepresentation()

    def remove(self) -> None:
        self._fade(None)
        remove_with_display(self.node)
        self.node = self._edit = None

    def _fade(self, display: Node) -> None:
        if self._faded is not None:
            PREVIEW.give_back(self._faded)
        self._faded = display
        if display is not None:
            PREVIEW.set(display, "Opacity", display.GetOpacity() * 2 * (1 - self.balance))


def _opposite(color: Sequence[float]) -> tuple[float, ...]:
    return colorsys.hsv_to_rgb((colorsys.rgb_to_hsv(*color)[0] + 0.5) % 1, 0.85, 1)


def _add_unlisted(node: Node, name: str) -> None:
    """Kept out of selectors and the Data module, whose items would be saved with the scene."""
    for parameter in ("Conversion method", "SurfaceNets smoothing"):  # the fast surfaces: they are rebuilt every stroke
        node.GetSegmentation().SetConversionParameter(parameter, "1")
    node.SetHideFromEditors(True)
    node.SetName(name)
    add_temporary(node)
    # The Data module observes even a hidden node, and logs an error at each change. Only Qt objects observe without
    # naming themselves, so the views keep their observations.
    broker = slicer.vtkEventBroker.GetInstance()
    (observations := broker.GetObservationsForSubject(node)).UnRegister(None)  # Python holds the only reference now
    for each in [each for each in observations if each.GetObserver() is None]:
        broker.RemoveObservation(each)
    node.SetAndObserveDisplayNodeID(add_temporary(slicer.vtkMRMLSegmentationDisplayNode()).GetID())
