"""The table of cross-sectional areas. Needs no numba."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from voxelflow import checks
from voxelflow.cord.options import GRAY, WHITE
from voxelflow.cord.orientation import Orientation
from voxelflow.cord.patches import nearness
from voxelflow.errors import InputError

TANGENT_WIDTH = 6.0  # mm


def cord_areas(
    labels: ArrayLike,
    *,
    spacing: Sequence[float],
    orientation: str | None = None,
    doubts: Mapping[int, str] | None = None,
) -> list[dict[str, Any]]:
    """A row for each axial slice that holds cord, with areas in mm² at right angles to the cord.

    `labels` holds 1 for white and 2 for gray matter. `doubts`, by slice, fills the last column.
    """
    array = checks.real_array("labels", labels)
    grid = Orientation.parse(orientation, checks.volume_shape("labels", array.shape))
    steps = grid.spacing(checks.spacing_of(spacing, array.ndim))
    upright = grid.upright(tissue_labels("labels", array))
    slices = np.flatnonzero(upright.any((1, 2)))
    centres = np.reshape([ndimage.center_of_mass(upright[k] > 0) for k in slices], (-1, 2)) * steps[1:]
    angles = _angles(slices * steps[0], centres, max(TANGENT_WIDTH, steps[0]))
    rows = []
    for k, number, angle in zip(slices, grid.slice_numbers(slices), angles, strict=True):
        white, gray = (
            float((upright[k] == tissue).sum() * steps[1:].prod() * np.cos(angle)) for tissue in (WHITE, GRAY)
        )
        rows.append(
            {
                "slice": number,
                "position_mm": float(number * steps[0]),
                "cord_mm2": gray + white,
                "gray_mm2": gray,
                "white_mm2": white,
                "angle_degrees": float(np.degrees(angle)),
                "doubt": (doubts or {}).get(number, ""),
            }
        )
    return sorted(rows, key=lambda row: row["slice"])


def tissue_labels(name: str, labels: np.ndarray) -> np.ndarray:
    if others := set(checks.label_values(name, labels[labels != 0]).tolist()) - {WHITE, GRAY}:
        raise InputError(f"{name} holds the value {min(others)}; give 1 for white matter, 2 for gray and 0 elsewhere.")
    return labels


def _angles(positions: np.ndarray, centres: np.ndarray, width: float) -> np.ndarray:
    """Between the slices' normal and a line fitted to the centres nearby; 0 for a slice with no neighbour."""
    weights = nearness(positions, width)
    offsets = positions - (weights @ positions)[:, None]
    slopes = (weights * offsets) @ centres / ((weights * offsets**2).sum(1, keepdims=True) + 1e-6)
    return np.arctan(np.hypot(*slopes.T))
