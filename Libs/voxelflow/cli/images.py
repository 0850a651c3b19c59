"""Reading and writing images through SimpleITK. Inside the command line every image is 3-D."""

import contextlib
import gzip
import math
import os
import re
import threading
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import SimpleITK as sitk  # noqa: N813

from voxelflow.checks import MAX_VOXELS
from voxelflow.errors import InputError
from voxelflow.runtime import Runtime

Image: TypeAlias = Any

SUFFIXES = (".nii.gz", ".nii", ".nrrd", ".mha")
PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff")
NIFTI_FLOATS = ("16", "64")
WAS_2D = "voxelflow_2d"
_STDERR_LOCK = threading.Lock()
POSITIONS = "voxelflow_positions"
SLICE_POSITION = "0020|0032"


def read_as_stored(path: Path, runtime: Runtime, *, uneven: bool = False) -> Image:
    """With `uneven`, a DICOM series may be unevenly spaced, and lists where its slices lie under `POSITIONS`."""
    try:
        if not path.exists():
            raise InputError(f"Cannot read {path}: there is no such file or folder.")
        with _STDERR_LOCK, _quietly():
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


def _checked_reader(path: Path, file_count: int, runtime: Runtime) -> Any:
    reader = sitk.ImageFileReader()
    reader.SetFileName(str(path))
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
    series = sitk.ImageSeriesReader.GetGDCMSeriesIDs(str(folder))
    if len(series) != 1:
        raise InputError(f"{folder} holds {len(series)} DICOM series; give a folder with exactly one.")
    files = sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder), series[0])
    colour = _checked_reader(Path(files[0]), len(files), runtime).GetNumberOfComponents() > 1
    reader = sitk.ImageSeriesReader()
    reader.SetFileNames(files)
    reader.MetaDataDictionaryArrayUpdateOn()
    # Slices may each have their own rescale slope, which an integer type would truncate.
    reader.SetOutputPixelType(sitk.sitkVectorFloat32 if colour else sitk.sitkFloat32)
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
    reader = _checked_reader(path, 1, runtime)
    if not path.name.lower().endswith((".nii", ".nii.gz")):
        return reader.Execute()
    # Without a word, ITK puts zeros for what a cut-off NIfTI file lacks, and for NaN.
    count = math.prod(int(reader.GetMetaData(f"dim[{n + 1}]")) for n in range(int(reader.GetMetaData("dim[0]"))))
    item_bytes = int(reader.GetMetaData("bitpix")) // 8
    with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
        header = file.read(int(float(reader.GetMetaData("vox_offset"))))
        stored = file.read(count * item_bytes)
    if len(stored) < count * item_bytes:
        raise EOFError("the file is cut short.")
    image = reader.Execute()
    if reader.GetMetaData("datatype") in NIFTI_FLOATS and image.GetNumberOfComponentsPerPixel() == 1:
        missing = ~np.isfinite(np.frombuffer(stored, f"{'<' if header[0] else '>'}f{item_bytes}"))
        if missing.any():
            voxels = sitk.GetArrayFromImage(image)
            voxels.ravel()[missing] = np.nan
            (restored := sitk.GetImageFromArray(voxels, isVector=False)).CopyInformation(image)
            return restored
    return image


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """Some of ITK's readers print what they also raise."""
    saved = os.dup(2)
    try:
        with Path(os.devnull).open("wb") as sink:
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
        sitk.WriteImage(image, path, useCompression=True, compressionLevel=1)
        # Some of ITK's writers say nothing when the disk is full.
        complete = np.array_equal(sitk.GetArrayFromImage(sitk.ReadImage(path)).ravel(), volume.ravel())
    except RuntimeError as error:
        raise OSError(_cause(error).rstrip(".")) from error
    if not complete:
        raise OSError("it does not read back as written; is the disk full")
