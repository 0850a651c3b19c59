"""The frames of DICOM files, through pydicom: classic slices, enhanced multi-frame files and Siemens mosaics."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pydicom

from voxelflow.io.formats import FormatError, itk
from voxelflow.io.image import Admit
from voxelflow.io.sidecars import part_of

FUNCTIONAL_GROUPS = (
    *("PlanePositionSequence", "PlaneOrientationSequence", "PixelMeasuresSequence", "FrameContentSequence"),
    *("PixelValueTransformationSequence", "MREchoSequence", "MRImageFrameTypeSequence"),
)


@dataclass(frozen=True)
class Plane:
    """`corner` and the two `steps`, along i and j, are in LPS millimetres. `order` tells volumes apart."""

    pixels: np.ndarray
    corner: np.ndarray
    steps: np.ndarray
    thickness: float
    part: str
    echo_time: float
    order: tuple[float, ...]


def datasets(path: Path) -> list[Any]:
    """The images of one series, with their pixels yet to be read."""
    found, others = [], {}
    for file in sorted(filter(Path.is_file, path.glob("[!.]*"))) if path.is_dir() else [path]:
        try:
            data = pydicom.dcmread(str(file), defer_size=4096, force=True)
        except Exception:  # noqa: BLE001 - any file may lie in the folder
            data = pydicom.FileDataset(str(file), {}, file_meta=pydicom.dataset.FileMetaDataset())
        if "PixelData" in data or "FloatPixelData" in data:
            found.append(data)
        else:
            others[file] = data
    if (count := len({data.get("SeriesInstanceUID") for data in found})) != 1:
        raise FormatError(
            f"it holds {count} DICOM series; give a folder with exactly one" if path.is_dir() else "no image"
        )
    if found[0].get("Modality") == "SEG":
        raise FormatError("it is a DICOM segmentation object; load it in Slicer and save it as .seg.nrrd")
    # A damaged slice at either end would leave no gap.
    for file, data in others.items():
        is_like = data.preamble or (file.suffix and file.suffix == Path(found[0].filename).suffix)
        if is_like and found[0].get("SOPClassUID", "").startswith(data.file_meta.get("MediaStorageSOPClassUID", "")):
            raise FormatError(f"its slice {file.name} is cut short or damaged")
    return found


def frames(data: Any, admit: Admit) -> Iterator[Plane]:
    shared = list(data.get("SharedFunctionalGroupsSequence") or ())
    groups = [[own, *shared] for own in data.get("PerFrameFunctionalGroupsSequence") or ()] or [shared]
    sources = [
        [*(item for g in group for key in FUNCTIONAL_GROUPS for item in g.get(key) or ()), data] for group in groups
    ]
    mosaic = _mosaic(data) if "MOSAIC" in (data.get("ImageType") or ()) else None
    planes = [mosaic.get_data()] if mosaic else _planes(data, sources, admit)
    for number, (pixels, source) in enumerate(zip(planes, sources, strict=True)):
        corner = _numbers(source, "ImagePositionPatient", count=3)
        axes = _numbers(source, "ImageOrientationPatient", count=6).reshape(2, 3)
        steps = axes * _numbers(source, "PixelSpacing", "ImagerPixelSpacing", count=2)[::-1, None]
        thickness = abs(float(_first(source, "SpacingBetweenSlices", "SliceThickness") or 1))
        part = part_of(_first(source, "ComplexImageComponent", "FrameType", "ImageType")) or _ge_part(data)
        echo_time = float(_first(source, "EffectiveEchoTime", "EchoTime") or 0)
        keys = ("TemporalPositionIndex", "TemporalPositionIdentifier", "EchoNumbers", "InstanceNumber")
        order = (*np.hstack([_first(source, key) or 0 for key in (*keys, "DimensionIndexValues")]), number)
        if not mosaic:
            yield Plane(pixels, corner, steps, thickness, part, echo_time, order)
            continue
        for k in range(pixels.shape[-1]):
            yield Plane(pixels[..., k], mosaic.affine[:3] @ [0, 0, k, 1], steps, thickness, part, echo_time, order)


def _first(sources: list[Any], *keys: str) -> Any:
    return next((item[key].value for key in keys for item in sources if key in item and not item[key].is_empty), None)


def _numbers(sources: list[Any], *keys: str, count: int) -> np.ndarray:
    values = np.array([str(value).strip() or "nan" for value in np.ravel(_first(sources, *keys) or ())], float)
    if values.shape != (count,) or not np.isfinite(values).all():
        name = Path(sources[-1].filename).name
        raise FormatError(f"{name} has no {pydicom.datadict.dictionary_description(keys[0])}, so its place is unknown")
    return values


def _planes(data: Any, sources: list[list[Any]], admit: Admit) -> list[np.ndarray]:
    scales = [(float(_first(s, "RescaleSlope") or 1), float(_first(s, "RescaleIntercept") or 0)) for s in sources]
    syntax, shape = data.file_meta.get("TransferSyntaxUID"), (len(sources), data.Rows, data.Columns)
    try:
        if syntax and not syntax.is_compressed and data.PhotometricInterpretation == "MONOCHROME2":
            stored = data.pixel_array.reshape(shape)
        else:  # ITK has the codecs that pydicom lacks, but scales every frame like the first
            stored = (itk.read(Path(data.filename), admit).voxels - scales[0][1]) / scales[0][0]
    except (OSError, ValueError) as error:
        raise FormatError(f"{Path(data.filename).name} is cut short or damaged: {error}") from error
    return [(stored[..., n, :, :] * slope + offset).astype(np.float32) for n, (slope, offset) in enumerate(scales)]


def _ge_part(data: Any) -> str:
    """GE marks the parts of one series in a private tag only."""
    with contextlib.suppress(KeyError, IndexError, TypeError):
        return ("magnitude", "phase", "real", "imaginary")[data.get_private_item(0x43, 0x2F, "GEMS_PARM_01").value]
    return ""


def _mosaic(data: Any) -> Any:
    from nibabel.nicom import dicomwrappers  # noqa: PLC0415 - warns when it is imported

    if not (wrapper := dicomwrappers.wrapper_from_data(data)).is_mosaic:
        raise FormatError("it is a mosaic without Siemens' header, which places the tiles; convert it with dcm2niix")
    return wrapper
