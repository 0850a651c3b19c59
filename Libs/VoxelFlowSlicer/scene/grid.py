"""The voxel grid of a segmentation or a volume, and how other things land on it."""

import copy
import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np
import slicer
import vtk
from vtk.util import numpy_support

from voxelflow.errors import InputError
from voxelflow.imaging.boxes import Box, whole_box
from VoxelFlowSlicer.i18n import tr as _

Node = Any
ALIGNED_WITHIN = 1e-3  # voxels, across the whole array


def voxels_of(image: Any) -> np.ndarray:
    """A (k, j, i) or (k, j, i, component) view of a VTK image."""
    flat = numpy_support.vtk_to_numpy(image.GetPointData().GetScalars())
    return flat.reshape(*image.GetDimensions()[::-1], *flat.shape[1:])


def set_voxels(image: Any, array: np.ndarray, start: tuple[int, ...] = (0, 0, 0)) -> None:
    """Share a contiguous array with a VTK image. `start` is the (k, j, i) index of its first voxel."""
    image.SetExtent([end for axis in (2, 1, 0) for end in (start[axis], start[axis] + array.shape[axis] - 1)])
    image.GetPointData().SetScalars(numpy_support.numpy_to_vtk(array.reshape(-1, *array.shape[3:])))


def matrix_from(getter: Any) -> np.ndarray:
    matrix = vtk.vtkMatrix4x4()
    getter(matrix)
    return slicer.util.arrayFromVTKMatrix(matrix)


def translation(offset: Any) -> np.ndarray:
    matrix = np.eye(4)
    matrix[:3, 3] = offset
    return matrix


def transform_stamp(node: Node) -> tuple[Any, ...]:
    """Changes whenever the node moves in the world through its parent transforms."""
    parent = node.GetParentTransformNode()
    return () if parent is None else (parent.GetID(), parent.GetTransformToWorldMTime(), *transform_stamp(parent))


@dataclass(frozen=True)
class Placed:
    """An array in space: `matrix` takes its (i, j, k) to the coordinates under the transform node `parent`."""

    array: np.ndarray
    matrix: np.ndarray
    parent: Node

    @classmethod
    def of_image(cls, image: Any, matrix: np.ndarray, parent: Node) -> "Placed":
        return cls(voxels_of(image), matrix @ translation(image.GetExtent()[::2]), parent)

    def solid(self) -> "Placed":
        """One voxel as large as the whole array."""
        size = np.array(self.array.shape[2::-1])
        matrix = self.matrix @ translation((size - 1) / 2) @ np.diag([*size, 1])
        return Placed(np.ones((1, 1, 1), np.uint8), matrix, self.parent)


class Grid:
    """A volume's voxels, or a segmentation's as the Segment Editor sees them. Arrays on it are (k, j, i), from 0."""

    def __init__(self, node: Node, source_volume: Node = None, geometry: str = "") -> None:
        image = slicer.vtkOrientedImageData()
        if node.IsA("vtkMRMLVolumeNode"):
            image.SetExtent(node.GetImageData().GetExtent())
            image.SetImageToWorldMatrix(slicer.util.vtkMatrixFromArray(matrix_from(node.GetIJKToRASMatrix)))
        else:
            geometry = geometry or _geometry(node, source_volume)
            slicer.vtkSegmentationConverter.DeserializeImageGeometry(geometry, image, False)
        self.parent = node.GetParentTransformNode()
        self.shape: tuple[int, ...] = image.GetDimensions()[::-1]
        self.spacing: tuple[float, ...] = image.GetSpacing()[::-1]
        self._start = image.GetExtent()[4::-2]
        self._image_matrix = matrix_from(image.GetImageToWorldMatrix)
        self.matrix = self._image_matrix @ translation(self._start[::-1])
        self.stamp = (self.shape, self.matrix.tobytes(), transform_stamp(node))

    @classmethod
    def of_segments(cls, segmentation: Node) -> "Grid":
        """For reading alone: a segmentation that has no geometry lends that of its labelmaps."""
        if has_geometry(segmentation):
            return cls(segmentation)
        content = segmentation.GetSegmentation()
        common = content.DetermineCommonLabelmapGeometry(content.EXTENT_UNION_OF_SEGMENTS, vtk.vtkStringArray())
        return cls(segmentation, geometry=common)

    def matches(self, other: "Grid") -> bool:
        return (self.parent, self.shape) == (other.parent, other.shape) and np.allclose(
            self.matrix, other.matrix, atol=ALIGNED_WITHIN
        )

    def resliced(self, axis: int, count: int, spacing: float, first: float, parent: Node) -> "Grid":
        """The same planes under `parent`, with `count` slices along `axis` from `first` mm beyond slice 0."""
        grid, step = copy.copy(self), self.spacing[axis]
        change = translation(np.eye(3)[2 - axis] * first / step)
        change[2 - axis, 2 - axis] = spacing / step
        grid.matrix = grid._image_matrix = self.matrix @ change
        grid.shape = (*self.shape[:axis], count, *self.shape[axis + 1 :])
        grid.spacing = (*self.spacing[:axis], spacing, *self.spacing[axis + 1 :])
        grid.parent, grid._start = parent, (0, 0, 0)
        grid.stamp = (grid.shape, grid.matrix.tobytes(), self.stamp[2])
        return grid

    def grown(self, corners: np.ndarray) -> "Grid":
        """The same voxels, and as many more as it takes to hold these indices."""
        low = np.rint(corners + 0.5).min(0, initial=0).astype(int)
        high = np.maximum(np.rint(corners + 0.5).max(0, initial=0), self.shape).astype(int)
        grid = copy.copy(self)
        grid.shape, grid._start = tuple((high - low).tolist()), tuple(np.add(self._start, low).tolist())
        grid.matrix = self.matrix @ translation(low[::-1])
        grid.stamp = (grid.shape, grid.matrix.tobytes(), self.stamp[2])
        return grid

    def corners(self, placed: Placed) -> list[Any]:
        """The indices of the outer corners of `placed`."""
        transform = self._transform_to(placed.parent, placed.matrix).GetInverse()
        ends = ((-0.5, size - 0.5) for size in placed.array.shape[2::-1])
        return [transform.TransformPoint(corner)[::-1] for corner in itertools.product(*ends)]

    def world_axes(self) -> tuple[np.ndarray, list[float]]:
        """The RAS direction of each array axis as a column, and its spacing, under all transforms. Warps average."""
        middle, spans = np.subtract(self.shape, 1) / 2, np.diag(np.maximum(np.subtract(self.shape, 1), 1))
        steps = np.transpose([self.to_world(middle + span / 2) - self.to_world(middle - span / 2) for span in spans])
        lengths = np.linalg.norm(steps, axis=0)
        return steps / lengths, np.round(lengths / spans.diagonal(), 9).tolist()

    def image(self, array: np.ndarray, corner: tuple[int, ...] = (0, 0, 0)) -> Any:
        """A labelmap that shares `array`, whose first voxel lies at `corner`."""
        image = slicer.vtkOrientedImageData()
        image.SetImageToWorldMatrix(slicer.util.vtkMatrixFromArray(self._image_matrix))
        set_voxels(image, np.ascontiguousarray(array), tuple(map(int, np.add(self._start, corner))))
        return image

    def to_world(self, index: Any) -> np.ndarray:
        return np.array(self._transform_to(None, np.eye(4)).TransformPoint(*map(float, index[::-1])))

    def from_world(self, point: Any) -> np.ndarray:
        return np.array(self._transform_to(None, np.eye(4)).GetInverse().TransformPoint(*map(float, point)))[::-1]

    def overlap(self, placed: Placed, *, linear: bool = False) -> tuple[Box, np.ndarray]:
        """The part of the grid that holds `placed`, and its values there: a view if no resampling is needed."""
        transform = self._transform_to(placed.parent, placed.matrix)
        flat = vtk.vtkTransform()
        if slicer.vtkMRMLTransformNode.IsGeneralTransformLinear(transform, flat):
            transform, matrix = flat, matrix_from(flat.GetMatrix)
            shift = np.rint(matrix[:3, 3])
            if (abs(matrix - translation(shift)) @ [*self.shape[::-1], 1]).max() < ALIGNED_WITHIN:
                offset = shift[::-1].astype(int)
                low = np.clip(-offset, 0, self.shape)
                high = np.clip(placed.array.shape[:3] - offset, low, self.shape)
                return tuple(map(slice, low, high)), placed.array[tuple(map(slice, low + offset, high + offset))]
        source, reslice = vtk.vtkImageData(), vtk.vtkImageReslice()
        set_voxels(source, np.ascontiguousarray(placed.array))
        reslice.SetInputData(source)
        reslice.SetResliceTransform(transform)
        reslice.SetInterpolationMode(vtk.VTK_RESLICE_LINEAR if linear else vtk.VTK_RESLICE_NEAREST)
        reslice.SetOutputOrigin(0, 0, 0)
        reslice.SetOutputSpacing(1, 1, 1)
        reslice.SetOutputExtent([end for size in self.shape[::-1] for end in (0, size - 1)])
        reslice.Update()
        if reslice.GetOutput().GetPointData().GetScalars() is None:
            raise MemoryError
        return whole_box(self.shape), voxels_of(reslice.GetOutput())

    def resampled(self, placed: Placed, *, linear: bool = False) -> np.ndarray:
        """`placed` on the whole grid, with 0 where it does not reach."""
        box, values = self.overlap(placed, linear=linear)
        if values.shape[:3] == self.shape:
            return values
        whole = np.zeros(self.shape + values.shape[3:], values.dtype)
        whole[box] = values
        return whole

    def _transform_to(self, parent: Node, matrix: np.ndarray) -> Any:
        between, transform = vtk.vtkGeneralTransform(), vtk.vtkGeneralTransform()
        slicer.vtkMRMLTransformNode.GetTransformBetweenNodes(self.parent, parent, between)
        transform.PostMultiply()
        transform.Concatenate(self.matrix.ravel())
        transform.Concatenate(between)
        transform.Concatenate(np.linalg.inv(matrix).ravel())
        return transform


def has_geometry(segmentation: Node) -> bool:
    name = slicer.vtkSegmentationConverter.GetReferenceImageGeometryParameterName()
    return bool(segmentation.GetSegmentation().GetConversionParameter(name))


def _geometry(segmentation: Node, source_volume: Node) -> str:
    """A segmentation that has none takes the source volume's."""
    if not has_geometry(segmentation):
        if source_volume is None:
            raise InputError(_("The segmentation has no geometry yet; choose its source volume first."))
        segmentation.SetReferenceImageGeometryParameterFromVolumeNode(source_volume)
    return slicer.vtkSlicerSegmentEditorLogic.GetReferenceImageGeometryStringFromSegmentation(
        segmentation.GetSegmentation()
    )
