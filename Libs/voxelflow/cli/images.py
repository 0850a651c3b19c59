"""Reading and writing images through SimpleITK. Inside the command line every image is 3-D."""

import contextlib
import math
import os
import re
import shutil
import tempfile
import threading
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import SimpleITK as sitk  # noqa: N813

from voxelflow.checks import MAX_VOXELS
from voxelflow.cli import completeness
from voxelflow.errors import InputError
from voxelflow.io import folders
from voxelflow.runtime import Runtime

Image: TypeAlias = Any

SUFFIXES, PICTURE_SUFFIXES = folders.SUFFIXES, folders.PICTURE_SUFFIXES
WAS_2D = "voxelflow_2d"
_STDERR_LOCK = threading.Lock()
POSITIONS = "voxelflow_positions"
SLICE_POSITION = "0020|0032"


def read_as_stored(path: Path, runtime: Runtime, *, uneven: bool = False) -> Image:
    """With `uneven`, a DICOM series may be unevenly spaced, and lists where its slices lie under `POSITIONS`."""
    try:
        if not path.exists():
            raise InputError(f"Cannot read {path}: there is no such file or folder.")
        with _quietly():
            return _read_dicom_folder(path, runtime, uneven=uneven) if path.is_dir() else _read_file(path, runtime)
    except (RuntimeError, OSError, EOFError, zlib.error) as error:
        raise InputError(f"Cannot read {path}: {_cause(error)}") from error


def read(path: Path, runtime: Runtime) -> Image:
    return three_dimensional(read_as_stored(path, runtime), path)


def three_dimensional(image: Image, path: Path) -> Image:
    if image.GetDimension() == 2:
        image = sitk.JoinSeries([image])
        image.SetMetaData(WAS_2D, "")
    if math.prod(image.GetSize()[3:]) > 1:
        raise InputError(f"{path} is a series of volumes, of size {image.GetSize()}; save the one to use by itself.")
    return image[(slice(None),) * 3 + (0,) * (image.GetDimension() - 3)] if image.GetDimension() > 3 else image


def _itk_name(path: Path) -> str:
    """SimpleITK takes UTF-8, and aborts the process on anything else."""
    try:
        return os.fsencode(path).decode()
    except UnicodeDecodeError as error:
        raise OSError("a file or folder name is not in UTF-8; rename it") from error


def _checked_reader(path: Path, file_count: int, runtime: Runtime) -> Any:
    reader = sitk.ImageFileReader()
    reader.SetFileName(_itk_name(path))
    reader.ReadImageInformation()
    if reader.HasMetaDataKey("0008|0060") and reader.GetMetaData("0008|0060").strip() == "SEG":
        raise InputError(f"{path} is a DICOM segmentation object; load it in Slicer and save it as .seg.nrrd.")
    voxels = math.prod(reader.GetSize()) * file_count
    if voxels > MAX_VOXELS:
        raise InputError(f"{path} has {voxels:,} voxels and the limit is {MAX_VOXELS:,}; crop or resample it.")
    component_bytes = sitk.Image([1, 1], reader.GetPixelID()).GetSizeOfPixelComponent()
    runtime.require_memory(3 * voxels * reader.GetNumberOfComponents() * component_bytes)
    return reader


def _read_dicom_folder(folder: Path, runtime: Runtime, *, uneven: bool) -> Image:
    series = sitk.ImageSeriesReader.GetGDCMSeriesIDs(_itk_name(folder))
    if len(series) != 1:
        raise InputError(f"{folder} holds {len(series)} DICOM series; give a folder with exactly one.")
    files = sitk.ImageSeriesReader.GetGDCMSeriesFileNames(_itk_name(folder), series[0])
    first = _checked_reader(Path(files[0]), len(files), runtime)
    completeness.check_series(folder, files, first)
    reader = sitk.ImageSeriesReader()
    reader.SetFileNames([_itk_name(Path(file)) for file in files])
    reader.MetaDataDictionaryArrayUpdateOn()
    # Slices may each have their own rescale slope, which an integer type would truncate.
    reader.SetOutputPixelType(sitk.sitkVectorFloat32 if first.GetNumberOfComponents() > 1 else sitk.sitkFloat32)
    image = reader.Execute()
    if not all(reader.HasMetaDataKey(k, SLICE_POSITION) for k in range(len(files))):
        return image
    corners = np.array([reader.GetMetaData(k, SLICE_POSITION).split("\\") for k in range(len(files))], float)
    to_world = index_to_world(image)
    i, j, k = np.linalg.solve(to_world[:3, :3], (corners - to_world[:3, 3]).T) * np.c_[list(image.GetSpacing())]
    step = image.GetSpacing()[2]
    if np.hypot(i, j).max() > 0.3 * step:
        raise InputError(f"The slices in {folder} are tilted; convert it in Slicer.")
    if uneven:
        image.SetMetaData(POSITIONS, " ".join(map(str, k)))
    elif abs(k - step * np.arange(len(k))).max() > 0.3 * step:
        raise InputError(
            f"The slices in {folder} are unevenly spaced or partly missing; 'voxelflow interpolate' makes them even."
        )
    return image


def _read_file(path: Path, runtime: Runtime) -> Image:
    if path.name.lower().endswith(".nii.gz") and path.with_suffix("").exists():
        with tempfile.TemporaryDirectory() as folder:  # ITK would take the voxels from the .nii file beside it
            return _read_file(Path(shutil.copyfile(path, Path(folder, path.name))), runtime)
    reader = _checked_reader(path, 1, runtime)
    if path.suffix.lower() in completeness.UNCHECKED_PICTURES:
        completeness.check_picture(path)
    if reader.GetImageIOFromFileName(_itk_name(path)) in completeness.UNCHECKED_READERS:
        completeness.check_ending(path)
    if not path.name.lower().endswith(completeness.NIFTI_SUFFIXES):
        return reader.Execute()
    stored, image = completeness.nifti_voxels(path, reader), reader.Execute()
    if stored.dtype.kind == "f" and image.GetNumberOfComponentsPerPixel() == 1:
        missing = ~np.isfinite(stored)  # ITK puts zeros for them
        if missing.any():
            voxels = sitk.GetArrayFromImage(image)
            voxels.ravel()[missing] = np.nan
            (restored := sitk.GetImageFromArray(voxels, isVector=False)).CopyInformation(image)
            return restored
    return image


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """Some of ITK's readers and writers print what they also raise."""
    with _STDERR_LOCK, Path(os.devnull).open("wb") as sink:
        saved = os.dup(2)
        try:
            os.dup2(sink.fileno(), 2)
            yield
        finally:
            os.dup2(saved, 2)
            os.close(saved)


def _cause(error: Exception) -> str:
    if "Unable to determine ImageIO" in str(error):
        return "it is damaged, or not in an image format that SimpleITK knows."
    if "MetaImageIO" in str(error) and "cannot be read" in str(error):  # its stated reason is a stale errno
        return "it is cut short or damaged, or its data file is missing."
    last_line = str(error).strip().splitlines()[-1]
    return re.sub(r"^(ITK ERROR|sitk::ERROR): (\w+ ?\(0x\w+\): )?", "", last_line)


def index_to_world(image: Image) -> np.ndarray:
    """From (i, j, k, 1) to LPS millimetres."""
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = np.reshape(image.GetDirection(), (3, 3)) * image.GetSpacing(), image.GetOrigin()
    return matrix


def on_same_grid(image: Image, scan: Image, path: Path) -> bool:
    if path.suffix.lower() in PICTURE_SUFFIXES:
        if image.GetSize() != scan.GetSize():
            raise InputError(f"{path} has size {image.GetSize()} and the image {scan.GetSize()}; a picture must match.")
        return True
    if image.GetSize() != scan.GetSize():
        return False
    corners = np.vstack([np.diag(scan.GetSize()), np.zeros(3)]).T
    difference = (index_to_world(image) - index_to_world(scan)) @ np.vstack([corners, np.ones(4)])
    return bool(abs(difference).max() < 0.01 * min(scan.GetSpacing()))


def read_onto(path: Path, scan: Image, runtime: Runtime) -> Image:
    return onto(read(path, runtime), scan, path)


def onto(image: Image, scan: Image, path: Path) -> Image:
    """Another contrast on the scan's grid, NaN where it has no data."""
    if on_same_grid(image, scan, path):
        return image
    pixel = sitk.sitkFloat32 if image.GetNumberOfComponentsPerPixel() == 1 else sitk.sitkVectorFloat32
    resampled = sitk.Resample(image, scan, sitk.Transform(), sitk.sitkLinear, math.nan, pixel)
    if np.isnan(sitk.GetArrayViewFromImage(resampled)).all():
        raise InputError(f"{path} does not overlap the image in space; register it to the image first.")
    return resampled


def components(image: Image) -> np.ndarray:
    """(components, k, j, i), valid while `image` is."""
    return np.moveaxis(sitk.GetArrayViewFromImage(image).reshape(*image.GetSize()[::-1], -1), -1, 0)


def stacked(channels: Sequence[Image]) -> np.ndarray:
    return components(channels[0]) if len(channels) == 1 else np.concatenate([components(c) for c in channels])


def write(volume: np.ndarray, scan: Image, path: Path) -> None:
    image = sitk.GetImageFromArray(volume)
    image.CopyInformation(scan)
    if scan.HasMetaDataKey(WAS_2D):
        image = image[:, :, 0]
    try:
        with _quietly():
            sitk.WriteImage(image, _itk_name(path), useCompression=True, compressionLevel=1)
            # ITK's writers may say nothing when the disk is full, and there may be room again by now.
            _check_room(path)
            complete = _reads_back(path, volume)
    except RuntimeError as error:
        _check_room(path)
        raise OSError(_cause(error).rstrip(".")) from error
    if not complete:
        raise OSError("it does not read back as written; is the disk full")


def _check_room(path: Path) -> None:
    with path.open("ab", buffering=0) as file:
        file.write(b"\0")
        file.truncate(file.tell() - 1)


def _reads_back(path: Path, volume: np.ndarray) -> bool:
    reader = sitk.ImageFileReader()
    reader.SetFileName(_itk_name(path))
    try:
        reader.ReadImageInformation()
        if path.name.endswith(completeness.NIFTI_SUFFIXES):
            return completeness.nifti_voxels(path, reader).nbytes == volume.nbytes
        image = reader.Execute()
    except (RuntimeError, EOFError, zlib.error):
        return False
    return np.array_equal(sitk.GetArrayViewFromImage(image).ravel(), volume.ravel())
