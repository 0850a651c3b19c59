"""Finding the cut-off files that ITK reads without a word, with zeros or fewer slices for what they lack."""

import contextlib
import gzip
import math
import tempfile
import warnings
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk  # noqa: N813
from PIL import Image as Picture
from PIL import UnidentifiedImageError

CUT_SHORT = "the file is cut short."
NIFTI_SUFFIXES = (".nii", ".nii.gz", ".hdr", ".hdr.gz", ".img", ".img.gz")
UNCHECKED_PICTURES = (".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".lsm")
UNCHECKED_READERS = ("VTKImageIO", "GiplImageIO", "MRCImageIO")
DICOM_KIND, DICOM_KIND_BYTES = "0008|0016", 256


def nifti_voxels(path: Path, reader: Any) -> np.ndarray:
    """Flat and as stored, each voxel as raw bytes unless it is a float. `reader` has read the header."""
    count = math.prod(int(reader.GetMetaData(f"dim[{n + 1}]")) for n in range(int(reader.GetMetaData("dim[0]"))))
    item_bytes = int(reader.GetMetaData("bitpix")) // 8
    with _opened(path, ".hdr") as file:
        order = "<" if file.read(1)[0] else ">"
    with _opened(path, ".img") as file:
        file.seek(int(float(reader.GetMetaData("vox_offset"))))
        stored = file.read(count * item_bytes)
        file.read(1)  # gzip tests its checksum at the end
    if len(stored) < count * item_bytes:
        raise EOFError(CUT_SHORT)
    is_float = reader.GetMetaData("datatype") in ("16", "64")
    return np.frombuffer(stored, f"{order}f{item_bytes}" if is_float else f"V{item_bytes}")


def _opened(path: Path, part: str) -> Any:
    """The file itself, or that part of a pair of header and image."""
    plain = path.with_suffix("") if path.suffix.lower() == ".gz" else path
    if plain.suffix.lower() not in (".nii", part):
        plain = plain.with_suffix(part.upper() if plain.suffix.isupper() else part)
        path = plain if plain.exists() else Path(f"{plain}.gz")
    return gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb")


def check_ending(path: Path) -> None:
    """A file that is whole reads the same, whatever is appended to it."""
    is_packed, readings = path.suffix.lower() == ".gz", set()
    content = gzip.decompress(path.read_bytes()) if is_packed else path.read_bytes()
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, path.stem if is_packed else path.name)
        for ending in (b" 1", b"\n2"):  # they differ in each byte, and as numbers in text
            copy.write_bytes(content + ending)
            readings.add(zlib.crc32(sitk.GetArrayFromImage(sitk.ReadImage(copy)).data))
    if len(readings) > 1:
        raise EOFError(CUT_SHORT)


def check_picture(path: Path) -> None:
    # ITK reads kinds of TIFF that Pillow does not.
    unknown = contextlib.suppress(UnidentifiedImageError, Picture.DecompressionBombError, SyntaxError)
    try:
        with warnings.catch_warnings(action="ignore"), unknown, Picture.open(path) as picture:
            warnings.filterwarnings("error", "Corrupt EXIF|Truncated File")
            if picture.format == "TIFF":
                picture.n_frames  # type: ignore[attr-defined]  # noqa: B018 - visits every page
            else:
                picture.load()
    except (OSError, ValueError, TypeError, UserWarning) as error:
        raise EOFError(CUT_SHORT) from error


def check_series(folder: Path, files: Sequence[str], reader: Any) -> None:
    """A damaged slice is not among the series' `files`, so at either end it would leave no gap."""
    kind = reader.GetMetaData(DICOM_KIND).strip("\0 ") if reader.HasMetaDataKey(DICOM_KIND) else None
    names = {Path(file).name for file in files}
    for path in sorted(path for path in folder.glob("[!.]*") if path.name not in names and path.is_file()):
        with path.open("rb") as file:
            start = file.read(DICOM_KIND_BYTES)
        is_stub = len(start) < DICOM_KIND_BYTES and path.suffix and path.suffix == Path(files[0]).suffix
        if is_stub or (kind and start[128:132] == b"DICM" and kind.encode() in start):
            raise EOFError(f"its slice {path.name} is cut short or damaged.")
