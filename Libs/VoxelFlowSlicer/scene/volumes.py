"""Volume nodes as channels on a grid, and arrays as volume nodes."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np
import slicer

from voxelflow.errors import InputError
from VoxelFlowSlicer.i18n import tr as _
from VoxelFlowSlicer.scene.grid import Grid, Node, Placed, matrix_from, transform_stamp


def volume_stamp(volume: Node) -> Hashable:
    image = volume.GetImageData()
    geometry = matrix_from(volume.GetIJKToRASMatrix).tobytes()
    return volume.GetID(), image and image.GetMTime(), geometry, transform_stamp(volume)


def require_voxels(volume: Node) -> None:
    image = volume.GetImageData()
    if image is None or image.GetPointData().GetScalars() is None or not image.GetNumberOfPoints():
        raise InputError(_("The volume '{name}' has no voxels; choose another.").format(name=volume.GetName()))


def read_channels(volumes: Sequence[Node], grid: Grid, proxy: Node = None) -> np.ndarray:
    """(channel, k, j, i), with one channel per component. NaN marks voxels that a volume does not reach.

    The items of a sequence lie under the transform of their `proxy`.
    """
    parts = [_components(volume, (proxy or volume).GetParentTransformNode(), grid) for volume in volumes]
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def worker_image(volumes: Sequence[Node], grid: Grid) -> tuple[Hashable, Callable[[], dict[str, Any]]]:
    """The image argument of `Worker.submit`."""
    nodes = list(dict.fromkeys(volumes))
    stamp = grid.stamp, *map(volume_stamp, nodes)
    return stamp, lambda: {"channels": read_channels(nodes, grid), "spacing": grid.spacing}


def _components(volume: Node, parent: Node, grid: Grid) -> np.ndarray:
    require_voxels(volume)
    matrix = matrix_from(volume.GetIJKToRASMatrix)
    placed = Placed.of_image(volume.GetImageData(), matrix, parent)
    values = grid.resampled(placed, linear=True)
    components = values[None] if values.ndim == 3 else np.moveaxis(values, -1, 0)
    if values.shape == placed.array.shape and np.may_share_memory(values, placed.array):
        return components
    reached = grid.resampled(placed.solid()).view(bool)
    if not reached.any():
        message = _("The volume '{name}' lies outside the segmentation; check their transforms.")
        raise InputError(message.format(name=volume.GetName()))
    return components if reached.all() else np.where(reached, components, np.float32("nan"))


def add_volume(array: np.ndarray, grid: Grid, name: str) -> Node:
    """A new node with a name of its own. `array` is (k, j, i) or (k, j, i, component)."""
    class_name = "vtkMRMLScalarVolumeNode" if array.ndim == 3 else "vtkMRMLVectorVolumeNode"
    volume = slicer.mrmlScene.AddNewNodeByClass(class_name, slicer.mrmlScene.GenerateUniqueName(name))
    write_volume(array, grid, volume)
    return volume


def write_volume(array: np.ndarray, grid: Grid, volume: Node) -> None:
    slicer.util.updateVolumeFromArray(volume, array)
    volume.SetIJKToRASMatrix(slicer.util.vtkMatrixFromArray(grid.matrix))
    volume.SetAndObserveTransformNodeID(grid.parent and grid.parent.GetID())
    volume.CreateDefaultDisplayNodes()
