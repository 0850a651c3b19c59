"""A picture of a result: the three slices that show most of it."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from nibabel import orientations
from PIL import Image as Picture

from voxelflow import Segmentation
from voxelflow.io import Segment, Segments

PANEL_PIXELS = 520
FILL_OPACITY = 0.25


def save_preview(
    image: np.ndarray, result: Segmentation, strokes: np.ndarray | None, found: Segments, path: Path
) -> None:
    structures = np.where(result.labels == result.background, 0, result.labels)
    volumes = [image, structures, np.zeros_like(structures) if strokes is None else strokes]
    volumes, spacing = [volume[result.region] for volume in volumes], np.array(found.spacing)
    if not found.flat:
        turns = orientations.ornt_transform(orientations.io_orientation(found.affine), orientations.axcodes2ornt("LPI"))
        volumes = [orientations.apply_orientation(volume.T, turns).T for volume in volumes]
        spacing = spacing[::-1][np.argsort(turns[:, 0])][::-1]
    shape = volumes[0].shape
    axes = [axis for axis in range(3) if 1 not in np.delete(shape, axis)] or [0]
    millimetres = np.multiply(shape, spacing)
    panels = []
    for axis in axes:
        plane = _best_plane(volumes[1], axis)
        size = np.ceil(np.delete(millimetres, axis) * PANEL_PIXELS / millimetres.max()).astype(int)[::-1]
        panels.append(
            _panel(*(volume.take(plane, axis) for volume in volumes), segments=found.segments, size=tuple(size))
        )
    height = max(len(panel) for panel in panels)
    padded = [np.pad(p, ((top := (height - len(p)) // 2, height - len(p) - top), (2, 2), (0, 0))) for p in panels]
    Picture.fromarray(np.hstack(padded)).save(path)


def _best_plane(labels: np.ndarray, axis: int) -> int:
    """Square roots favour a slice through many labels over one through a single large label."""
    planes = np.moveaxis(labels, axis, 0)
    return int(np.argmax([np.sqrt(np.unique(plane[plane > 0], return_counts=True)[1]).sum() for plane in planes]))


def _panel(*planes: np.ndarray, segments: Sequence[Segment], size: tuple[int, ...]) -> np.ndarray:
    image, labels, strokes = planes
    known = np.isfinite(image)
    low, high = np.percentile(image[known & ((labels > 0) | ~labels.any())], [1, 99]) if known.any() else (0, 1)
    low, high = low - 0.4 * (high - low), high + 0.2 * (high - low)
    gray = np.nan_to_num((image - low) / (high - low or 1)).clip(0, 1).astype(np.float32)
    picture = np.repeat(np.array(Picture.fromarray(gray).resize(size, Picture.Resampling.BILINEAR))[..., None], 3, 2)  # type: ignore[arg-type]
    rows, columns = (
        ((np.arange(new) + 0.5) * old / new).astype(int) for new, old in zip(size[::-1], image.shape, strict=True)
    )
    labels, strokes = labels[np.ix_(rows, columns)], strokes[np.ix_(rows, columns)]
    padded = np.pad(labels, 1, "edge")
    outline = (padded[:-2, 1:-1] != padded[2:, 1:-1]) | (padded[1:-1, :-2] != padded[1:-1, 2:])
    for segment in segments:
        inside = labels == segment.value
        picture[inside] += FILL_OPACITY * (np.array(segment.color) - picture[inside])
        picture[(inside & outline) | (strokes == segment.value)] = segment.color
    return np.rint(255 * picture).astype(np.uint8)
