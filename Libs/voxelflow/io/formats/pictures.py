"""TIFF with its calibration, through tifffile; other pictures through Pillow, which notices when they are cut off."""

import logging
import re
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from PIL import Image as Picture

from voxelflow.hints import Hint
from voxelflow.io.formats import FormatError, itk, logged
from voxelflow.io.image import LPS, Admit, Image

MILLIMETRES = {"m|met(er|re)s?": 1e3, r"in(ch(es)?)?": 25.4, "cm|centimet.*": 10, "mm|millimet.*": 1}
MILLIMETRES |= {r"(u|µ|μ|\\u00b5)m|micro.*": 1e-3, "nm|nanomet.*": 1e-6, r"å|\\u00c5|angstrom": 1e-7, "pixels?|": 1}
DAMAGE = re.compile("corrupt|missing|invalid offset")


def read(path: Path, admit: Admit, *, labels: bool) -> Image:
    """With `labels`, a palette's indices count, and not its colours."""
    is_png = path.suffix.lower() == ".png"  # of which ITK keeps 16-bit colour and the pixel size
    if is_png and not labels:
        return itk.read(path, admit)
    with Picture.open(path) as picture:
        if is_png and picture.mode != "P":
            return itk.read(path, admit)
        admit(picture.size, 4)
        voxels = np.atleast_3d(np.array(picture.convert("RGB") if picture.mode == "P" and not labels else picture))
        dots = picture.info["dpi"] if picture.info.get("jfif_unit") else (0, 0)
    affine = LPS @ np.diag([*(25.4 / each if each else 1 for each in dots), 1, 1])
    return Image(np.moveaxis(voxels, -1, 0)[:, None], affine, channels=True, flat=True, located=False)


def read_tiff(path: Path, admit: Admit) -> Image:
    with logged("tifffile"), tifffile.TiffFile(path, is_lsm=False) as file:
        # ITK writes LSM without the thumbnails, so tifffile would skip every other slice.
        is_plain = file.pages.first.is_lsm and not any(page.is_reduced for page in file.pages)
    with logged("tifffile") as log, tifffile.TiffFile(path, is_lsm=False if is_plain else None) as file:
        first = file.series[0]
        alike = [series for series in file.series if series.shape == first.shape]  # saved a page at a time
        admit((len(alike), *first.shape), first.dtype.itemsize)
        pages = (page for series in alike for page in series if page and page.parent is file)
        is_short = any(max(np.add(page.dataoffsets, page.databytecounts)) > file.filehandle.size for page in pages)
        # tifffile only logs what it lacks, and goes on with zeros or fewer slices.
        if is_short or any(each.levelno >= logging.ERROR or DAMAGE.search(each.getMessage()) for each in log):
            raise FormatError("the file is cut short or damaged")
        if first.keyframe.compression in tifffile.TIFF.DECOMPRESSORS:
            voxels = np.stack([series.asarray() for series in alike])
        else:  # such as LZW
            decoded = itk.read(path, admit)
            voxels = np.moveaxis(decoded.voxels, 0, -1) if decoded.channels else decoded.voxels
        sizes, steps = zip("R" + first.axes, (len(alike), *first.shape), strict=True), _voxel_size(file)
    kept, shape = zip(*((axis, n) for axis, n in sizes if n > 1 or axis in "YX"), strict=True)
    order = sorted(range(len(kept)), key=lambda n: {"C": -1, "S": -1, "Z": 1, "Y": 2, "X": 3}.get(kept[n], 0))
    depth, voxels = sum(axis not in "CSYX" for axis in kept), voxels.reshape(shape).transpose(order)
    voxels = voxels if depth else voxels[..., None, :, :]
    text = "{path} gives no slice spacing; its pixel size is used."
    hints = [Hint(text, "no-slice-spacing", path=path)] if depth and not steps[2] else []
    affine = LPS @ np.diag([*steps[:2], steps[2] or steps[0], 1])
    return Image(voxels, affine, channels=depth < 2, flat=not depth, located=False, hints=hints)


def _voxel_size(file: Any) -> list[float]:
    """Millimetres along x, y and z."""
    if file.is_ome:
        described = tifffile.xml2dict(file.ome_metadata)["OME"]["Image"]
        pixels = (described[0] if isinstance(described, list) else described)["Pixels"]
        if "PhysicalSizeX" in pixels and "PhysicalSizeY" in pixels:
            keys = (f"PhysicalSize{axis}" for axis in "XYZ")
            return [pixels.get(key, 0) * _millimetres(pixels.get(f"{key}Unit", "um")) for key in keys]
    if lsm := file.pages.first.tags.valueof("CZ_LSMINFO"):
        return [1e3 * lsm[f"VoxelSize{axis}"] or 1 for axis in "XYZ"]
    page, imagej = file.pages.first, file.imagej_metadata or {}
    unit = imagej.get("unit") or {2: "inch", 3: "cm", 4: "mm", 5: "um"}.get(page.resolutionunit, "")
    if "XResolution" not in page.tags or not all(page.resolution) or not (unit or imagej):
        return [1, 1, 1]
    sizes = [1 / page.resolution[0], 1 / page.resolution[1], abs(imagej.get("spacing", 1))]
    units = [unit, imagej.get("yunit", unit), imagej.get("zunit", unit) if imagej else ""]
    return [size * _millimetres(each) for size, each in zip(sizes, units, strict=True)]


def _millimetres(unit: str) -> float:
    for names, size in MILLIMETRES.items():
        if re.fullmatch(names, unit.lower()):
            return size
    raise FormatError(f"its unit of length, {unit!r}, is unknown; calibrate it in mm, um or nm")
