"""NRRD, MetaImage, PNG and whatever else SimpleITK knows."""

import contextlib
import gzip
import locale
import os
import re
import sys
import tempfile
import threading
import zlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import SimpleITK as sitk  # noqa: N813

from voxelflow.io.formats import FormatError
from voxelflow.io.image import LPS, Admit, Image

READERS = {".nrrd": "NrrdImageIO", ".nhdr": "NrrdImageIO", ".mha": "MetaImageIO", ".mhd": "MetaImageIO"}
PADDING_READERS = ("VTKImageIO", "GiplImageIO", "MRCImageIO")  # they take a cut-off file for whole
_STDERR_LOCK = threading.Lock()


def _name(path: Path) -> str:
    """SimpleITK takes UTF-8, and aborts the process on anything else."""
    if sys.platform == "win32" and not str(path).isascii():  # its C runtime would read that in the ANSI code page
        with contextlib.suppress(locale.Error):
            locale.setlocale(locale.LC_CTYPE, ".UTF-8")
    try:
        return os.fsencode(path).decode()
    except UnicodeDecodeError as error:
        raise FormatError("a file or folder name is not in UTF-8; rename it") from error


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """ITK prints what it also raises, and buries the cause in a report."""
    with _STDERR_LOCK, Path(os.devnull).open("wb") as sink:
        saved = os.dup(2)
        try:
            os.dup2(sink.fileno(), 2)
            yield
        except RuntimeError as error:
            if "MetaImageIO" in str(error) and "cannot be read" in str(error):  # its stated reason is a stale errno
                raise FormatError("it is cut short or damaged, or its data file is missing") from error
            cause = re.sub(r"^(ITK ERROR|sitk::ERROR): (\w+ ?\(0x\w+\): )?", "", str(error).strip().splitlines()[-1])
            raise FormatError(cause.rstrip(".")) from error
        finally:
            os.dup2(saved, 2)
            os.close(saved)


def reader_for(path: Path) -> str:
    """ITK knows endings in lower case only."""
    with _quietly():
        return READERS.get(path.suffix.lower()) or sitk.ImageFileReader.GetImageIOFromFileName(_name(path))


def read(path: Path, admit: Admit) -> Image:
    if not (kind := reader_for(path)):
        raise FormatError("it is damaged, or not in a known image format")
    reader = sitk.ImageFileReader()
    reader.SetFileName(_name(path))
    reader.SetImageIO(kind)
    with _quietly():
        reader.ReadImageInformation()
        component_bytes = sitk.Image([1, 1], reader.GetPixelID()).GetSizeOfPixelComponent()
        admit(reader.GetSize(), reader.GetNumberOfComponents() * component_bytes)
        if kind in PADDING_READERS:
            _check_ending(path)
        stored = reader.Execute()
    voxels, axes, affine = sitk.GetArrayFromImage(stored), stored.GetDimension(), np.eye(4)
    channels, n = voxels.ndim > axes, min(axes, 3)
    voxels = np.moveaxis(voxels, -1, 0) if channels else voxels
    affine[:n, :n] = (np.reshape(stored.GetDirection(), (axes, axes)) * stored.GetSpacing())[:n, :n]
    affine[:n, 3] = stored.GetOrigin()[:n]
    return Image(
        voxels[..., None, :, :] if axes == 2 else voxels,
        LPS @ affine,
        channels=channels and axes < 4,
        flat=axes == 2,
        located=kind != "PNGImageIO",
        fields={key: stored.GetMetaData(key) for key in stored.GetMetaDataKeys()},
    )


def _check_ending(path: Path) -> None:
    """A file that is whole reads the same, whatever is appended to it."""
    is_packed, readings = path.suffix.lower() == ".gz", set()
    content = gzip.decompress(path.read_bytes()) if is_packed else path.read_bytes()
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, path.stem if is_packed else path.name)
        for ending in (b" 1", b"\n2"):  # they differ in each byte, and as numbers in text
            copy.write_bytes(content + ending)
            readings.add(zlib.crc32(sitk.GetArrayFromImage(sitk.ReadImage(_name(copy))).data))
    if len(readings) > 1:
        raise FormatError("the file is cut short")


def write(image: Image, path: Path) -> None:
    matrix, voxels = np.eye(6), image.voxels
    matrix[np.ix_([0, 1, 2, 5], [0, 1, 2, 5])] = LPS @ image.slicer_affine
    if image.flat and voxels.shape[-3] == 1 and np.allclose(matrix[2], np.eye(6)[2]):  # 2-D would lose nothing
        voxels = voxels[..., 0, :, :] if voxels.ndim == 3 + image.channels else voxels
    stored = sitk.GetImageFromArray(np.moveaxis(voxels, 0, -1) if image.channels else voxels, isVector=image.channels)
    n = stored.GetDimension()
    stored.SetSpacing((steps := np.linalg.norm(matrix[:n, :n], axis=0)).tolist())
    stored.SetDirection((matrix[:n, :n] / steps).ravel().tolist())
    stored.SetOrigin(matrix[:n, 5].tolist())
    if "descrip" in image.fields:
        stored.SetMetaData("descrip", image.fields["descrip"])
    name = _name(path)
    try:
        with _quietly():
            sitk.WriteImage(stored, name, useCompression=True, compressionLevel=1)
            # ITK's writers may say nothing when the disk is full, and its readers miss the last few bytes.
            with path.open("ab", buffering=0) as file:
                file.write(b"\0")
                file.truncate(file.tell() - 1)
            if sitk.Hash(sitk.ReadImage(name)) != sitk.Hash(stored):
                raise FormatError("it does not read back as written")
    except OSError as error:
        raise FormatError(f"{error.strerror or error}; is the disk full") from error
