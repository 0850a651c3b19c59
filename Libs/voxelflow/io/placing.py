"""How the voxels of one file move to the grid of another."""

from pathlib import Path

import numpy as np
import SimpleITK as sitk  # noqa: N813

from voxelflow.errors import InputError
from voxelflow.hints import Hint
from voxelflow.io.image import LPS, Image


def index_map(source: Image, target: Image) -> np.ndarray:
    """From (i, j, k, 1) of the one to those of the other. A file may have been made on either of NIfTI's matrices."""
    maps = [np.linalg.solve(target.affine, source.affine), np.linalg.solve(target.slicer_affine, source.slicer_affine)]
    if all(image.slicer_affine is not image.affine and image.located for image in (source, target)):
        return maps[0]
    preferred = maps if source.forms and target.forms else maps[::-1]
    if source.located and not (target.located or target.forms):  # Slicer gives a microscope's stack voxels of 1 mm
        preferred += [LPS @ source.affine] * (not np.allclose(source.spacing, target.spacing))
    return min(preferred, key=lambda matrix: (not _is_identity(matrix, target), not is_aligned(matrix)))


def is_aligned(matrix: np.ndarray) -> bool:
    """Whether voxels fall on voxels, one to one."""
    return np.allclose(matrix, np.rint(matrix), atol=0.01) and abs(np.rint(matrix[:3, :3])).sum() == 3


def _is_identity(matrix: np.ndarray, grid: Image) -> bool:
    corners = np.vstack([np.c_[np.diag(grid.shape[::-1]), np.zeros(3)], np.ones(4)])
    return bool(abs(matrix @ corners - corners).max() < 0.01)


def extent(source: Image, target: Image) -> tuple[np.ndarray, np.ndarray]:
    """The start and stop, in (i, j, k) of `target`, of the box that holds `source`."""
    matrix = index_map(source, target)
    corners = (np.indices((2, 2, 2)).reshape(3, -1).T * source.shape[::-1] - 0.5) @ matrix[:3, :3].T + matrix[:3, 3]
    return np.rint(corners.min(0) + 0.5), np.rint(corners.max(0) + 0.5)


def lost_geometry(source: Image, target: Image) -> bool:
    """Whether it is an array of the target's voxels, saved with no origin or direction."""
    steps, (start, stop) = abs(np.diag(source.affine)), extent(source, target)
    is_bare = np.allclose(abs(source.affine), np.diag(steps)) and (
        np.allclose(steps, 1) or np.allclose(sorted(source.spacing), sorted(target.spacing), rtol=1e-3)
    )
    covers = not start.any() and tuple(stop[::-1]) == target.shape
    return (is_bare or not source.located) and not covers and sorted(source.shape) == sorted(target.shape)


def on_same_grid(source: Image, target: Image, path: Path) -> bool:
    """A file that does not say where it lies counts as on the grid if it has its shape. A hint is added to it then."""
    same_shape = source.shape == target.shape
    if same_shape and _is_identity(index_map(source, target), target):
        return True
    lost = lost_geometry(source, target)
    if lost and same_shape and source.located:
        text = "{path} has no position of its own, and is laid on the image voxel for voxel."
        source.hints.append(Hint(text, "no-position", path=path))
    elif not same_shape and (lost or not (source.located or source.forms)):
        raise InputError(
            f"{path} does not say where it lies, and has size {source.shape[::-1]} where the image has "
            f"{target.shape[::-1]}; save it with the image's size and geometry."
        )
    return same_shape and (lost or not (source.located and target.located))


def resampled(source: Image, target: Image, *, labels: bool) -> np.ndarray:
    """Where `source` has no data, labels are 0 and other values NaN."""
    matrix = np.linalg.inv(index_map(source, target))
    transform = sitk.AffineTransform(matrix[:3, :3].ravel().tolist(), matrix[:3, 3].tolist())
    method, outside = (sitk.sitkNearestNeighbor, 0) if labels else (sitk.sitkLinear, np.nan)
    moved = np.empty((*source.voxels.shape[:-3], *target.shape), source.voxels.dtype if labels else np.float32)
    for index in np.ndindex(moved.shape[:-3]):
        volume = sitk.GetImageFromArray(source.voxels[index].astype(moved.dtype, copy=False), isVector=False)
        volume = sitk.Resample(volume, target.shape[::-1], transform, method, defaultPixelValue=outside)
        moved[index] = sitk.GetArrayViewFromImage(volume)
    return moved


def add_missed_strokes(moved: np.ndarray, source: Image, target: Image) -> None:
    """A stroke on a finer grid can pass between the target's voxel centres."""
    matrix = index_map(source, target)
    for layer, stored in zip(moved, source.voxels, strict=True):
        marked = np.nonzero(stored)
        places = np.rint(matrix[:3, :3] @ marked[::-1] + matrix[:3, 3:]).astype(int)[::-1]
        missed = ((places >= 0) & (layer.shape > places.T).T).all(0)
        missed[missed] = layer[tuple(places[:, missed])] == 0
        layer[tuple(places[:, missed])] = stored[marked][missed]
