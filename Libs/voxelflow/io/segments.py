"""Label maps and Slicer segmentations (.seg.nrrd), with their names, colours and overlaps."""

import colorsys
import dataclasses
import io
import itertools
import urllib.parse
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from voxelflow import checks
from voxelflow.compute.runtime import Runtime
from voxelflow.errors import InputError
from voxelflow.files import replacing
from voxelflow.io import placing
from voxelflow.io.image import LPS, Image
from voxelflow.io.images import PathLike, read_image, require_one_volume, write_image
from voxelflow.layers import flattened, layer_numbers, packed, renumbered

SEGMENTATION_SUFFIX = ".seg.nrrd"


@dataclass(frozen=True)
class Segment:
    """`color` is red, green and blue from 0 to 1. `identifier` and `tags`, such as terminology, are Slicer's."""

    value: int
    name: str
    color: tuple[float, ...]
    identifier: str = ""
    tags: str = ""

    @classmethod
    def unnamed(cls, value: int) -> "Segment":
        return cls(value, f"Segment_{value}", colorsys.hsv_to_rgb(value * 0.382 % 1, 0.7, 0.95))


@dataclass(frozen=True, eq=False)
class Segments(Image):
    """`voxels` is (layer, k, j, i), with further layers only where segments overlap. Each has a value of its own."""

    segments: Sequence[Segment] = ()

    @classmethod
    def on(cls, grid: Image, labels: np.ndarray, segments: Sequence[Segment] | None = None) -> "Segments":
        """From a label map, or layers, on an image's grid. Without `segments`, the values get names and colours."""
        layers = checks.array_of_shape("labels", labels, (*np.shape(labels)[-4:-3], *grid.shape))
        if segments is None or layers.dtype.kind != "u":
            values = checks.label_values("labels", layers[layers != 0]).tolist()
            layers = layers.astype(np.min_scalar_type(max(values, default=0)), copy=False)
            segments = [*map(Segment.unnamed, values)] if segments is None else segments
        return cls(**vars(grid.holding(layers.reshape(-1, *grid.shape))), segments=segments)

    @property
    def labels(self) -> np.ndarray:
        """One label map (k, j, i). Where segments overlap, the smaller wins."""
        return self.flattened()

    def flattened(self, below: Collection[int] = ()) -> np.ndarray:
        """`labels`, in which the values in `below` lose to all others."""
        if len(self.voxels) == 1:
            return self.voxels[0]
        marks = [((), where := layer != 0, layer[where]) for layer in self.voxels]
        return flattened(marks, self.shape, self.voxels.dtype, below)


def read_segments(
    path: PathLike,
    *,
    like: Image | None = None,
    strokes: bool = False,
    binary: bool = False,
    runtime: Runtime | None = None,
) -> Segments:
    """A label map or a Slicer segmentation, on the grid of `like` or else on its own.

    `strokes` keeps marks that are thinner than the new voxels. `binary` makes every value but 0 and NaN a 1.
    """
    path = Path(path)
    found = segments_of(read_image(path, part="labels", runtime=runtime), path, binary=binary)
    return found if like is None else placed(found, like, path, strokes=strokes)


def segments_of(image: Image, path: Path, *, binary: bool = False) -> Segments:
    if "Segment0_ID" in image.fields:
        try:
            return _segmentation(image)
        except (ValueError, IndexError, KeyError, OverflowError) as error:
            raise InputError(f"The segment descriptions in {path} are damaged: {error}.") from error
    require_one_volume(image, path)
    if image.channels:
        raise InputError(f"{path} has {len(image.voxels)} channels; a label map has one value per voxel.")
    voxels = checks.real_array(str(path), image.voxels)
    if voxels.dtype.kind == "f":
        # Under a header's scaling, whole numbers come back up to half a step off.
        tolerance, whole = min(0.51 * abs(float(image.fields.get("scl_slope", 0))), 0.25), np.rint(voxels)
        voxels = whole if np.allclose(voxels, whole, rtol=1e-6, atol=max(tolerance, 1e-6)) else voxels
    voxels = np.nan_to_num(voxels) != 0 if binary else voxels
    values = checks.label_values(str(path), voxels[voxels != 0]).tolist()
    voxels = voxels.astype(np.min_scalar_type(max(values, default=0)), copy=False)
    return dataclasses.replace(Segments.on(image, voxels, [*map(Segment.unnamed, values)]), hints=image.hints)


def placed(found: Segments, like: Image, path: Path, *, strokes: bool = False) -> Segments:
    """What was read from `path`, on the grid of `like`."""
    voxels = found.voxels
    if not placing.on_same_grid(found, like, path):
        voxels = placing.resampled(found, like, labels=True)
        if strokes:
            placing.add_missed_strokes(voxels, found, like)
        for value in np.setdiff1d(found.voxels[found.voxels != 0], voxels[voxels != 0]):
            name = next(segment.name for segment in found.segments if segment.value == value)
            raise InputError(
                f"{path} is on another grid, and none of {name!r} falls inside the image; was it drawn on this scan?"
            )
    return dataclasses.replace(Segments.on(like, voxels, found.segments), hints=found.hints)


def _segmentation(image: Image) -> Segments:
    """slicerio is no help here: it drops non-ASCII letters from names and refuses the 4-D files of Slicer 4.6."""
    described = list(_segment_fields(image.fields))
    stored_values = [int(fields.get("LabelValue", 1)) for fields in described]
    unused = (value for value in itertools.count(1) if value not in stored_values)
    segments: list[Segment] = []
    wanted: dict[int, dict[int, int]] = {}  # per stored layer, the new value for each stored one
    for number, (fields, value) in enumerate(zip(described, stored_values, strict=True)):
        plain = Segment.unnamed(next(unused) if value in stored_values[:number] else value)
        color = tuple(map(float, fields.get("Color", fields.get("DefaultColor", "")).split())) or plain.color
        if len(color) != 3 or not 0 < value < 2**32:
            raise ValueError(f"the colour or label value of segment {number}")
        segments.append(
            Segment(plain.value, fields.get("Name", plain.name), color, fields["ID"], fields.get("Tags", ""))
        )
        wanted.setdefault(int(fields.get("Layer", number)), {})[value] = plain.value
    layers = image.voxels.reshape(-1, *image.shape)
    are_masks = "LabelValue" not in described[0]  # older files have a layer for each segment
    marks = (renumbered((), layers[n] != 0 if are_masks else layers[n], values) for n, values in wanted.items())
    voxels, affine = packed(marks, image.shape, max(segment.value for segment in segments)), image.affine
    if "Segmentation_Extent" in image.fields and "NRRD_space" not in image.fields:
        # Those of Slicer 4.6 are in RAS, and their origin is that of the volume they were cropped from.
        affine = LPS @ affine
        affine[:, 3] = affine @ [*map(int, image.fields["Segmentation_Extent"].split()[::2]), 1]
    return Segments(voxels, affine, segments, flat=image.flat)


def _segment_fields(header: dict[str, str]) -> Iterator[dict[str, str]]:
    for number in itertools.takewhile(lambda number: f"Segment{number}_ID" in header, itertools.count()):
        prefix = f"Segment{number}_"
        yield {key.removeprefix(prefix): value for key, value in header.items() if key.startswith(prefix)}


def require_room(found: Segments, path: Path) -> None:
    if len(found.voxels) > 1 and not path.name.endswith(SEGMENTATION_SUFFIX):
        raise InputError(f"Segments overlap, which {path} cannot hold; write a {SEGMENTATION_SUFFIX} file.")


def write_segments(found: Segments, path: PathLike) -> None:
    """Whole or not at all. Only a .seg.nrrd file keeps names, colours and overlaps."""
    require_room(found, path := Path(path))
    if not path.name.endswith(SEGMENTATION_SUFFIX):
        write_image(found.holding(found.voxels[0]), path)
        return
    import slicerio  # noqa: PLC0415 - slow to import

    def escaped(text: str) -> str:
        """slicerio writes ASCII only and Slicer expects UTF-8, so text passes through it percent-encoded."""
        return urllib.parse.quote(" ".join(text.splitlines()).replace("\\", "\\\\"), errors="surrogateescape")

    numbers = layer_numbers(found.voxels) if len(found.voxels) > 1 else {}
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
        for segment in found.segments
    ]
    voxels, buffer = found.voxels if numbers else found.voxels[0], io.BytesIO()
    content = {"voxels": voxels.swapaxes(-1, -3), "ijkToLPS": LPS @ found.slicer_affine, "segments": entries}
    slicerio.write_segmentation(
        buffer, content | {"containedRepresentationNames": ["Binary labelmap"]}, compression_level=1
    )
    header, data = buffer.getvalue().split(b"\n\n", 1)
    with replacing(path) as temporary:
        temporary.write_bytes(urllib.parse.unquote_to_bytes(header) + b"\n\n" + data)
