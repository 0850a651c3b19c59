"""Reading and writing images. Each format goes to its own library."""

import dataclasses
import math
import os
import threading
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from voxelflow.checks import MAX_VOXELS
from voxelflow.compute.runtime import EXHAUSTION, Runtime, require_memory
from voxelflow.errors import InputError
from voxelflow.files import replacing
from voxelflow.hints import Hint
from voxelflow.io import folders, placing
from voxelflow.io.formats import FormatError, itk, nifti
from voxelflow.io.image import Image

PathLike = str | os.PathLike[str]
MISPLACED_SLICES = 0.3  # by this share of their spacing, uneven slices may be taken for even
_READING = threading.Lock()  # filters for warnings and logs are global


def read_image(
    path: PathLike, *, like: Image | None = None, uneven: bool = False, part: str = "", runtime: Runtime | None = None
) -> Image:
    """A file, or a folder with one DICOM series.

    With `like`, it is resampled to that image's grid, and is NaN where it has no data. With `uneven`, DICOM slices may
    be unevenly spaced, and `positions` says where they lie. `part` chooses "magnitude", "phase", "real" or "imaginary"
    from a DICOM series that holds several, and "labels" takes the indices of a picture's palette.
    """
    path = Path(path)
    try:
        if not path.exists():
            raise FormatError("there is no such file or folder")
        with _READING, warnings.catch_warnings(action="ignore"):
            image = _read(path, part, runtime)
    except (InputError, MemoryError, ImportError):
        raise
    except Exception as error:  # each library has errors of its own for a damaged file
        if any(sign in str(error) for sign in EXHAUSTION):
            raise MemoryError from error
        cause = " ".join(str(getattr(error, "strerror", None) or error).split()).rstrip(".?")
        is_plain = isinstance(error, FormatError | PermissionError | FileNotFoundError)
        cause = cause if is_plain else f"it is cut short or damaged ({cause})"
        raise InputError(f"Cannot read {path}: {cause}.") from error
    if not image.voxels.size or not np.isfinite(image.affine).all() or np.linalg.matrix_rank(image.affine[:3, :3]) < 3:
        raise InputError(f"{path} has no voxels, or its header gives them no size; mend its geometry.")
    if image.positions is not None and not uneven:
        off = abs(image.positions - image.spacing[0] * np.arange(image.shape[0])).max()
        if off > MISPLACED_SLICES * image.spacing[0]:
            raise InputError(
                f"The slices in {path} are unevenly spaced or partly missing; 'voxelflow interpolate' makes them even."
            )
        text = "The slices in {path} are taken as evenly spaced, which moves some by {distance:.2g} mm."
        image.hints.append(Hint(text, "uneven-slices", path=path, distance=off))
    if image.located and image.slicer_affine is not image.affine:
        text = "The qform and sform of {path} differ. Results in NIfTI keep both, and others the qform."
        image.hints.append(Hint(text, "matrices-differ", path=path))
    voxels = image.voxels.reshape(*(n for n in image.voxels.shape[:-3] if n > 1), *image.shape)
    image = dataclasses.replace(image, voxels=_plain(voxels), channels=image.channels and voxels.ndim == 4)
    return image if like is None else placed(image, like, path)


def _read(path: Path, part: str, runtime: Runtime | None) -> Image:
    def admit(shape: Sequence[int], voxel_bytes: int) -> None:
        if (count := math.prod(map(int, shape))) > MAX_VOXELS:
            raise InputError(f"{path} has {count:,} voxels and the limit is {MAX_VOXELS:,}; crop or resample it.")
        require_memory(3 * count * voxel_bytes, runtime.memory_limit if runtime else 0)

    name = "" if path.is_dir() else path.name.lower()
    if name.endswith(folders.NIFTI_SUFFIXES):
        return nifti.read(path, admit)
    if name.endswith(folders.PICTURE_SUFFIXES):
        from voxelflow.io.formats import pictures  # noqa: PLC0415 - slow to import

        if name.endswith(folders.TIFF_SUFFIXES):
            return pictures.read_tiff(path, admit)
        return pictures.read(path, admit, labels=part == "labels")
    if not name or name.endswith((".dcm", ".ima")) or itk.reader_for(path) == "GDCMImageIO":
        from voxelflow.io.formats import dicom  # noqa: PLC0415 - slow to import

        return dicom.read(path, admit, part)
    return itk.read(path, admit)


def _plain(voxels: np.ndarray) -> np.ndarray:
    """In a type that every tool and format takes."""
    stand_ins = {np.dtype(bool): np.uint8, np.dtype(np.float16): np.float32}
    return np.require(voxels, stand_ins.get(voxels.dtype, voxels.dtype.newbyteorder("=")), "W")


def placed(image: Image, like: Image, path: Path) -> Image:
    """What was read from `path`, on the grid of `like`."""
    voxels = image.voxels
    if not placing.on_same_grid(image, like, path):
        if voxels.dtype.kind == "c":
            raise InputError(f"{path} holds complex numbers, which cannot be resampled; save their magnitude.")
        if np.isnan(voxels := placing.resampled(image, like, labels=False)).all():
            raise InputError(f"{path} does not overlap the image in space; register it to the image first.")
    return dataclasses.replace(like.holding(voxels, channels=image.channels), fields=image.fields, hints=image.hints)


def require_one_volume(image: Image, path: Path) -> None:
    if image.voxels.ndim > 3 + image.channels:
        size = image.voxels.shape[::-1]
        raise InputError(f"{path} is a series of volumes or echoes, of size {size}; save the one to use by itself.")


def write_image(image: Image, path: PathLike) -> None:
    """To a .nii.gz, .nii, .nrrd or .mha file, whole or not at all."""
    path = Path(path)
    if not path.name.endswith(folders.SUFFIXES):
        raise InputError(f"Cannot write {path}: its name must end in {' or '.join(folders.SUFFIXES)}.")
    if image.voxels.ndim not in (3, 4, 5) or np.shape(image.affine) != (4, 4) or not all(image.spacing):
        raise InputError(f"Cannot write {path}: give voxels of shape (..., k, j, i) and a 4 x 4 affine of full rank.")
    with replacing(path) as temporary:
        writer = nifti.write if path.name.endswith(folders.NIFTI_SUFFIXES) else itk.write
        writer(dataclasses.replace(image, voxels=_plain(image.voxels)), temporary)
