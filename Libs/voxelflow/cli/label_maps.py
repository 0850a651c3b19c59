"""Label maps and Slicer segmentations (.seg.nrrd), with their names and colours."""

import colorsys
import dataclasses
import io
import itertools
import urllib.parse
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk  # noqa: N813
from PIL import Image as Picture

from voxelflow import checks
from voxelflow.cli import images
from voxelflow.cli.images import Image
from voxelflow.errors import InputError
from voxelflow.layers import layer_numbers, packed, renumbered
from voxelflow.runtime import Runtime
from voxelflow.solver.model import LabelModel

SEGMENTATION_SUFFIX = ".seg.nrrd"


@dataclass(frozen=True)
class Segment:
    value: int
    name: str
    color: tuple[float, ...]
    identifier: str = ""
    tags: str = ""

    @classmethod
    def unnamed(cls, value: int) -> "Segment":
        return cls(value, f"Segment_{value}", colorsys.hsv_to_rgb(value * 0.382 % 1, 0.7, 0.95))


@dataclass(frozen=True)
class LabelMap:
    voxels: np.ndarray  # (k, j, i), or from `read_layers` (layer, k, j, i)
    segments: list[Segment]
    hints: list[str]
    grid: Image


def read_label_map(
    path: Path, scan: Image | None, runtime: Runtime, *, keep_thin_strokes: bool = False, binary: bool = False
) -> LabelMap:
    """On the scan's grid, or else on its own."""
    found = _merged(read_layers(path, runtime, binary=binary))
    return found if scan is None else placed(found, scan, path, keep_thin_strokes=keep_thin_strokes)


def read_layers(path: Path, runtime: Runtime, *, binary: bool = False) -> LabelMap:
    """On the file's own grid, with further layers only for segments that overlap."""
    stored = images.read_as_stored(path, runtime)
    if path.suffix.lower() == ".png" and stored.GetNumberOfComponentsPerPixel() > 1:
        with Picture.open(path) as picture:  # SimpleITK turns a palette's indices into colours
            stored = sitk.GetImageFromArray(np.array(picture)) if picture.mode == "P" else stored
    if stored.HasMetaDataKey("Segment0_ID"):
        try:
            return _segmentation(stored)
        except (ValueError, IndexError, KeyError) as error:
            raise InputError(f"The segment descriptions in {path} are damaged: {error}.") from error
    grid = images.three_dimensional(stored, path)
    voxels = images.components(grid)
    if len(voxels) > 1:
        raise InputError(f"{path} has {len(voxels)} channels; a label map has one value per voxel.")
    voxels = np.nan_to_num(voxels) != 0 if binary else voxels
    values = checks.label_values(str(path), voxels[voxels != 0]).tolist()
    voxels = voxels.astype(np.min_scalar_type(max(values, default=0)))
    return LabelMap(voxels, list(map(Segment.unnamed, values)), [], grid)


def placed(found: LabelMap, scan: Image, path: Path, *, keep_thin_strokes: bool = False) -> LabelMap:
    """What was read from `path`, on the scan's grid."""
    if images.on_same_grid(found.grid, scan, path):
        return found
    voxels = resampled(found.voxels, found.grid, scan, keep_thin_strokes=keep_thin_strokes)
    for value in np.setdiff1d(found.voxels[found.voxels != 0], voxels[voxels != 0]):
        name = next(segment.name for segment in found.segments if segment.value == value)
        raise InputError(
            f"{path} is on another grid, and none of {name!r} falls inside the image; was it drawn on this scan?"
        )
    return dataclasses.replace(found, voxels=voxels, grid=scan)


def resampled(voxels: np.ndarray, grid: Image, scan: Image, *, keep_thin_strokes: bool) -> np.ndarray:
    if voxels.ndim == 4:
        return np.stack([resampled(layer, grid, scan, keep_thin_strokes=keep_thin_strokes) for layer in voxels])
    source = sitk.GetImageFromArray(voxels)
    source.CopyInformation(grid)
    moved = sitk.GetArrayFromImage(sitk.Resample(source, scan, sitk.Transform(), sitk.sitkNearestNeighbor))
    if keep_thin_strokes:
        # A stroke on a finer grid can pass between the scan's voxel centres.
        marked = np.nonzero(voxels)
        to_scan = np.linalg.solve(images.index_to_world(scan), images.index_to_world(grid))
        targets = np.rint(to_scan[:3, :3] @ marked[::-1] + to_scan[:3, 3:]).astype(int)[::-1]
        missed = ((targets >= 0) & (moved.shape > targets.T).T).all(0)
        missed[missed] = moved[tuple(targets[:, missed])] == 0
        moved[tuple(targets[:, missed])] = voxels[marked][missed]
    return moved


def _merged(layered: LabelMap) -> LabelMap:
    """As Grow from seeds merges layers: where segments overlap, the later one wins."""
    layers = layered.voxels
    if len(layers) == 1:
        return dataclasses.replace(layered, voxels=layers[0])
    merged, numbers, hints = np.zeros_like(layers[0]), layer_numbers(layers), []
    for segment in layered.segments:
        inside = layers[numbers.get(segment.value, 0)] == segment.value
        if covered := np.count_nonzero(merged[inside]):
            hints.append(f"{segment.name!r} overlaps earlier segments in {covered} voxels, and takes them.")
        merged[inside] = segment.value
    return dataclasses.replace(layered, voxels=merged, hints=hints)


def _segmentation(stored: Image) -> LabelMap:
    """The layers of a Slicer file, and its segments, each with a label value of its own.

    slicerio is no help here: it drops non-ASCII letters from names and refuses the 4-D files of Slicer 4.6.
    """
    header = {key: stored.GetMetaData(key) for key in stored.GetMetaDataKeys()}
    early, described = stored.GetDimension() == 4, list(_segment_fields(header))
    stored_values = [int(fields.get("LabelValue", 1)) for fields in described]
    unused = (value for value in itertools.count(1) if value not in stored_values)
    segments: list[Segment] = []
    wanted: dict[int, dict[int, int]] = {}  # per stored layer, the new value for each stored one
    for number, (fields, value) in enumerate(zip(described, stored_values, strict=True)):
        plain = Segment.unnamed(next(unused) if value in stored_values[:number] else value)
        color = tuple(map(float, fields.get("Color", fields.get("DefaultColor", "")).split())) or plain.color
        if len(color) != 3 or value < 1:
            raise ValueError(f"the colour or label value of segment {number}")
        name = fields.get("Name", plain.name)
        segments.append(Segment(plain.value, name, color, fields["ID"], fields.get("Tags", "")))
        wanted.setdefault(int(fields.get("Layer", number)), {})[value] = plain.value
    layers = sitk.GetArrayViewFromImage(stored) if early else images.components(stored)
    are_masks = "LabelValue" not in described[0]  # older files have a layer for each segment
    marks = (renumbered((), layers[n] != 0 if are_masks else layers[n], values) for n, values in wanted.items())
    voxels = packed(marks, layers.shape[1:], max(segment.value for segment in segments))
    return LabelMap(voxels, segments, [], _early_grid(stored, header) if early else stored)


def _segment_fields(header: dict[str, str]) -> Iterator[dict[str, str]]:
    for number in itertools.takewhile(lambda number: f"Segment{number}_ID" in header, itertools.count()):
        prefix = f"Segment{number}_"
        yield {key.removeprefix(prefix): value for key, value in header.items() if key.startswith(prefix)}


def _early_grid(stored: Image, header: dict[str, str]) -> Image:
    """The 4-D files are in RAS, and their origin is that of the volume they were cropped from."""
    grid, flip = stored[:, :, :, 0], np.array([-1, -1, 1])
    corner = [int(index) for index in header["Segmentation_Extent"].split()[::2]]
    grid.SetOrigin((flip * grid.TransformIndexToPhysicalPoint(corner)).tolist())
    grid.SetDirection((flip[:, None] * np.reshape(grid.GetDirection(), (3, 3))).ravel().tolist())
    return grid


def styled(segments: list[Segment], model: LabelModel) -> list[Segment]:
    """The segments of the result, with the model's names and colours. Strokes on groups leave none."""
    group_values = {group.value for group in model.groups}
    labels = ((segment, model.label(segment.value)) for segment in segments if segment.value not in group_values)
    return [dataclasses.replace(s, name=label.name or s.name, color=label.color or s.color) for s, label in labels]


def volume_rows(labels: np.ndarray, segments: list[Segment], scan: Image) -> list[dict[str, Any]]:
    labelled, millilitres = labels[labels != 0], float(np.prod(scan.GetSpacing())) / 1000
    return [
        {"label": s.value, "name": s.name, "volume_ml": int(np.count_nonzero(labelled == s.value)) * millilitres}
        for s in segments
    ]


def write_label_map(labels: np.ndarray, segments: list[Segment], scan: Image, path: Path) -> None:
    """`labels` may be layers, but only a segmentation holds several."""
    if labels.ndim == 4 and len(labels) == 1:
        labels = labels[0]
    if path.name.lower().endswith(SEGMENTATION_SUFFIX):
        write_segmentation(labels, segments, scan, path)
    else:
        images.write(labels, scan, path)


def write_segmentation(labels: np.ndarray, segments: list[Segment], scan: Image, path: Path) -> None:
    import slicerio  # noqa: PLC0415 - slow to import

    def escaped(text: str) -> str:
        """slicerio writes ASCII only and Slicer expects UTF-8, so text passes through it percent-encoded."""
        return urllib.parse.quote(" ".join(text.splitlines()).replace("\\", "\\\\"), errors="surrogateescape")

    numbers = layer_numbers(labels) if labels.ndim == 4 else {}
    entries = [
        {
            "id": escaped(segment.identifier or f"Segment_{segment.value}"),
            "name": escaped(segment.name),
            "color": segment.color,
            "labelValue": segment.value,
            "layer": numbers.get(segment.value, 0),
            "tags": {
                escaped(key): escaped(tag) for key, _, tag in (t.partition(":") for t in segment.tags.split("|") if t)
            },
        }
        for segment in segments
    ]
    content = {"voxels": labels.swapaxes(-1, -3), "ijkToLPS": images.index_to_world(scan), "segments": entries}
    buffer = io.BytesIO()
    slicerio.write_segmentation(
        buffer, content | {"containedRepresentationNames": ["Binary labelmap"]}, compression_level=1
    )
    header, voxels = buffer.getvalue().split(b"\n\n", 1)
    path.write_bytes(urllib.parse.unquote_to_bytes(header) + b"\n\n" + voxels)
