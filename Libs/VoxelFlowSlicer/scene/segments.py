"""Reading segments, whichever layers and geometries they are stored in, and adding new ones."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import slicer

from voxelflow.errors import InputError
from voxelflow.imaging.boxes import bounding_box
from voxelflow.layers import Marks, flattened, layer_numbers, packed, renumbered
from VoxelFlowSlicer.i18n import tr as _
from VoxelFlowSlicer.scene.grid import Grid, Node, Placed, matrix_from, voxels_of

LABELMAP = "Binary labelmap"


def segment_ids(segmentation: Node) -> list[str]:
    return list(segmentation.GetSegmentation().GetSegmentIDs())


def segment_of(segmentation: Node, segment_id: str) -> Any:
    return segmentation.GetSegmentation().GetSegment(segment_id)


def visible_ids(segmentation: Node) -> list[str]:
    display = segmentation.GetDisplayNode()
    return [each for each in segment_ids(segmentation) if display is None or display.GetSegmentVisibility(each)]


def ids_named(segmentation: Node, name: str) -> list[str]:
    return [each for each in segment_ids(segmentation) if segment_of(segmentation, each).GetName() == name]


def find_segment(segmentation: Node, wanted: Any) -> str:
    """The ID of a segment, given as its name, its ID or the vtkSegment itself."""
    found = ids_named(segmentation, wanted) or [
        each for each in segment_ids(segmentation) if wanted == each or wanted is segment_of(segmentation, each)
    ]
    if len(found) != 1:
        message = _("{count} segments are named '{name}'; give a name that one segment has, or a segment's ID.")
        raise InputError(message.format(count=len(found), name=wanted))
    return found[0]


def segments_stamp(segmentation: Node) -> Hashable:
    """Changes whenever a segment's voxels may have."""
    geometry = slicer.vtkSegmentationConverter.GetReferenceImageGeometryParameterName()
    stamps: list[Hashable] = [segmentation.GetSegmentation().GetConversionParameter(geometry)]
    for each in segment_ids(segmentation):
        segment = segment_of(segmentation, each)
        layer = segment.GetRepresentation(LABELMAP)
        stamps.append((each, segment.GetLabelValue(), layer and layer.GetMTime()))
    return tuple(stamps)


def require_labelmaps(segmentation: Node) -> None:
    if segmentation.GetSegmentation().GetSourceRepresentationName() != LABELMAP:
        message = _("'{name}' is not stored as a binary labelmap; open it in the Segment Editor to convert it.")
        raise InputError(message.format(name=segmentation.GetName()))


def read_labels(segmentation: Node, values: Mapping[str, int], grid: Grid, below: Iterable[str] = ()) -> np.ndarray:
    """A uint8 map with each segment's value. Where segments overlap the smaller wins, and those in `below` lose."""
    return flattened(_layers(segmentation, values, grid), grid.shape, np.uint8, [values[each] for each in below])


def read_layers(segmentation: Node, values: Mapping[str, int], grid: Grid) -> tuple[np.ndarray, dict[str, int]]:
    """Label maps (layer, k, j, i) that keep every overlap, and the layer of each segment that has voxels there."""
    layers = packed(_layers(segmentation, values, grid), grid.shape, max(values.values(), default=0))
    numbers = layer_numbers(layers)
    return layers, {each: numbers[value] for each, value in values.items() if value in numbers}


def read_union(segmentation: Node, ids: Iterable[str], grid: Grid) -> np.ndarray:
    return read_labels(segmentation, dict.fromkeys(ids, 1), grid).view(bool)


def _layers(segmentation: Node, values: Mapping[str, int], grid: Grid) -> Iterator[Marks]:
    wanted: dict[Any, dict[int, int]] = {}
    for each, value in values.items():
        segment = segment_of(segmentation, each)
        if (layer := _layer_of(segment)) is not None:
            wanted.setdefault(layer, {})[segment.GetLabelValue()] = value
    parent = segmentation.GetParentTransformNode()
    for layer, renumbering in wanted.items():
        box, stored = grid.overlap(Placed.of_image(layer, matrix_from(layer.GetImageToWorldMatrix), parent))
        yield renumbered(box, stored, renumbering)


def stored_corners(segmentation: Node, grid: Grid) -> np.ndarray:
    """The indices on `grid` of the outer corners of the segments' labelmaps, one a row."""
    parent, corners = segmentation.GetParentTransformNode(), []
    for layer in filter(None, {_layer_of(segment_of(segmentation, each)) for each in segment_ids(segmentation)}):
        corners += grid.corners(Placed.of_image(layer, matrix_from(layer.GetImageToWorldMatrix), parent))
    return np.reshape(corners, (-1, 3))


def has_voxels(segmentation: Node, segment_id: str) -> bool:
    segment = segment_of(segmentation, segment_id)
    layer = _layer_of(segment)
    return layer is not None and bool((voxels_of(layer) == segment.GetLabelValue()).any())


def has_any_voxels(segmentation: Node) -> bool:
    """A segmentation of surfaces counts as having some."""
    is_labelmap = segmentation.GetSegmentation().GetSourceRepresentationName() == LABELMAP
    return not is_labelmap or any(has_voxels(segmentation, each) for each in segment_ids(segmentation))


def add_segment(segmentation: Node, name: str, color: Sequence[float] | None = None, wanted_id: str = "") -> str:
    segmentation.CreateDefaultDisplayNodes()
    content = segmentation.GetSegmentation()
    segment_id: str = content.AddEmptySegment(wanted_id, name)
    if color is not None:
        content.GetSegment(segment_id).SetColor(color)
    return segment_id


def add_segmentation(volume: Node, name: str) -> Node:
    """A new, empty node on a volume's grid."""
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationNode", slicer.mrmlScene.GenerateUniqueName(name))
    node.CreateDefaultDisplayNodes()
    node.SetAndObserveTransformNodeID(volume.GetTransformNodeID())
    node.SetReferenceImageGeometryParameterFromVolumeNode(volume)
    return node


def cropped_labelmap(labels: np.ndarray, grid: Grid) -> Any:
    """A labelmap that owns its voxels."""
    labelmap = slicer.vtkOrientedImageData()
    if labels.any():
        box = bounding_box(labels)
        labelmap.DeepCopy(grid.image(labels[box], tuple(side.start for side in box)))
    return labelmap


def add_stored_segment(segmentation: Node, segment_id: str, segment: Any, labelmap: Any, value: int) -> None:
    """Add a vtkSegment whose voxels are those of `value` in a labelmap, which other segments may share."""
    segment.SetLabelValue(value)
    segment.AddRepresentation(LABELMAP, labelmap)
    segmentation.GetSegmentation().AddSegment(segment, segment_id)


def _layer_of(segment: Any) -> Any:
    layer = segment.GetRepresentation(LABELMAP)
    return None if layer is None or layer.IsEmpty() or layer.GetPointData().GetScalars() is None else layer
