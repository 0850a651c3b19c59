"""Reading for a command: one volume at a time, with what the reader has to say as notes."""

from collections.abc import Collection, Iterable
from pathlib import Path

import numpy as np

from voxelflow.cli import shell
from voxelflow.compute.runtime import Runtime
from voxelflow.io.image import Image
from voxelflow.io.images import read_image, require_one_volume
from voxelflow.io.segments import Segments, read_segments


def volume(path: Path, runtime: Runtime, like: Image | None = None, *, uneven: bool = False) -> Image:
    image = read_image(path, like=like, uneven=uneven, runtime=runtime)
    require_one_volume(image, path)
    shell.note(image.hints)
    return image


def channels(scan: Image, others: Iterable[Path], runtime: Runtime) -> np.ndarray:
    """(channels, k, j, i): those of the scan, then those of other files on its grid."""
    found = [image.voxels.reshape(-1, *scan.shape) for image in (scan, *(volume(p, runtime, scan) for p in others))]
    return found[0] if len(found) == 1 else np.concatenate(found)


def label_map(
    path: Path, scan: Image, runtime: Runtime, *, strokes: bool = False, groups: Collection[int] = ()
) -> Segments:
    """With one layer, in which `groups` lose to the labels that they overlap."""
    found = read_segments(path, like=scan, strokes=strokes, runtime=runtime)
    overlaps = [f"{path} has overlaps; the smaller segment takes those voxels."] * (len(found.voxels) > 1)
    shell.note([*found.hints, *overlaps])
    return Segments.on(scan, found.flattened(groups), found.segments)


def mask(path: Path | None, scan: Image, runtime: Runtime) -> np.ndarray | None:
    if path is None:
        return None
    found = read_segments(path, like=scan, binary=True, runtime=runtime)
    shell.note(found.hints)
    return np.any(found.voxels, 0)
