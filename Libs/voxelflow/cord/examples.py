"""A segmented scan, checked and cut into the patches that training reads."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import ndimage

from voxelflow import checks
from voxelflow.compute.runtime import Runtime
from voxelflow.cord.areas import tissue_labels
from voxelflow.cord.frames import CORE, DISC, GRID, Frames
from voxelflow.cord.gray import combined, details_of
from voxelflow.cord.options import GRAY, WHITE
from voxelflow.cord.outline import Outlines, outlines_of
from voxelflow.cord.patches import Patches
from voxelflow.cord.scan import CordScan, check_cord_size
from voxelflow.errors import InputError
from voxelflow.hints import Hint


@dataclass(frozen=True)
class Example:
    patches: Patches
    outlines: Outlines
    frames: Frames
    detail: np.ndarray
    channels: np.ndarray
    labels: np.ndarray


def example_of(case: Sequence[Any], channel_axis: int | None, runtime: Runtime) -> Example:
    if not isinstance(case, Sequence) or len(case) not in (3, 4):
        raise InputError("Give (image, labels, spacing) or (image, labels, spacing, orientation).")
    image, labels, spacing = case[:3]
    scan = CordScan.checked(image, spacing, case[3] if len(case) == 4 else None, channel_axis, runtime)
    labels = scan.orientation.upright(tissue_labels("labels", checks.array_of_shape("labels", labels, scan.shape)))
    cord = (labels > 0) & ((labels == GRAY).any((1, 2)) & (labels == WHITE).any((1, 2)))[:, None, None]
    if not cord.any():
        raise InputError("No axial slice holds both white matter (1) and gray matter (2).")
    if np.mean(labels[cord] == GRAY) > 0.5:
        raise InputError("Most of the cord is labelled gray; give 1 for white matter and 2 for gray, in that order.")
    if np.mean(labels[cord & ~ndimage.binary_erosion(cord, np.ones((1, 3, 3)))] == GRAY) > 0.5:
        raise InputError("Label 2 covers most of the cord's rim, like CSF; give 1 for white matter and 2 for gray.")
    check_cord_size("labels", cord, scan.spacing)
    patches, outlines = outlines_of(cord, scan.spacing)
    channels, boxes = patches.cut(scan.channels), patches.cut(labels)
    frames = Frames.of(outlines, _mirror_turns(boxes.astype(float), patches, outlines))
    details, gray = details_of(channels, patches, outlines), (boxes == GRAY).astype(float)
    rows = np.array([frames.read(detail, patches, CORE) for detail in details])
    return Example(
        patches, outlines, frames, combined(details, rows, frames.read(gray, patches, CORE)), channels, boxes
    )


def _mirror_turns(labels: np.ndarray, patches: Patches, outlines: Outlines) -> np.ndarray:
    """The turn at which each patch's labels are most like their mirror image."""
    turns, everywhere = np.radians(np.arange(-44, 45, 2)), np.ones_like(DISC)
    views = (Frames.of(outlines, turn).read(labels, patches, everywhere).reshape(-1, *GRID.shape[1:]) for turn in turns)
    return turns[np.argmin([((view - view[..., ::-1]) ** 2).sum((1, 2)) for view in views], 0)]


def case_name(number: int) -> Hint:
    """For an error's argument `case`, which callers that know more reword."""
    return Hint("Case {number}", number=number)
