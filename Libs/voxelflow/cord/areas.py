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
SPECK = 0.2  # of the usual area
JUMP, BEND = 1.5, 0.2  # how far a centre may leave the cord's course: mm, and mm per mm
STEEP = np.radians(45)


def cord_areas(
    labels: ArrayLike,
    *,
    spacing: Sequence[float],
    orientation: str | None = None,
    doubts: Mapping[int, str] | None = None,
) -> list[dict[str, Any]]:
    """A row for each axial slice that holds cord, with areas in mm² at right angles to the cord.

    `labels` holds 1 for white and 2 for gray matter. `doubts`, by slice, join the table's own in the last column.
    """
    array = checks.real_array("labels", labels)
    grid = Orientation.parse(orientation, checks.volume_shape("labels", array.shape))
    steps = grid.spacing(checks.spacing_of(spacing, array.ndim))
    upright = grid.upright(tissue_labels("labels", array))
    slices = np.flatnonzero(upright.any((1, 2)))
    if not slices.size:
        return []
    cord = upright[slices] > 0
    centres = np.array([ndimage.center_of_mass(plane) for plane in cord]) * steps[1:]
    angles, jumps = _course(slices * steps[0], centres, cord.sum((1, 2)), steps[0])
    reasons = {
        "steep angle": angles > STEEP,
        "out of line with a neighbour": jumps,
        "cord in several pieces": np.array([ndimage.label(plane, np.ones((3, 3)))[1] > 1 for plane in cord]),
    }
    rows = []
    for n, (k, number, angle) in enumerate(zip(slices, grid.slice_numbers(slices), angles, strict=True)):
        texts = (doubts or {}).get(number, "").split("; ") + [reason for reason, where in reasons.items() if where[n]]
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
                "doubt": "; ".join(dict.fromkeys(filter(None, texts))),
            }
        )
    return sorted(rows, key=lambda row: row["slice"])


def tissue_labels(name: str, labels: np.ndarray) -> np.ndarray:
    if others := set(checks.label_values(name, labels[labels != 0]).tolist()) - {WHITE, GRAY}:
        raise InputError(f"{name} holds the value {min(others)}; give 1 for white matter, 2 for gray and 0 elsewhere.")
    return labels


def _course(positions: np.ndarray, centres: np.ndarray, sizes: np.ndarray, gap: float) -> tuple[np.ndarray, np.ndarray]:
    """Per slice: the angle to a line fitted to the centres nearby (0 if alone), and whether the centre jumps.

    Specks have no say, and the line ignores jumps, so neither spoils the slices around it.
    """
    solid = sizes > SPECK * np.average(sizes, weights=sizes)
    moves, lengths = np.diff(centres[solid], axis=0), np.diff(positions[solid])[:, None]
    votes = nearness(positions[solid][1:] - lengths[:, 0] / 2, max(TANGENT_WIDTH, 2 * gap))
    usual = [np.quantile(moves / lengths, 0.5, axis=0, weights=row, method="inverted_cdf") for row in votes]
    expected = lengths * np.reshape(usual, (-1, 2))
    jumped = np.linalg.norm(moves - expected, axis=1, keepdims=True) > JUMP + BEND * lengths
    mended = np.cumsum([(0, 0), *np.where(jumped, expected, moves)], 0)
    weights = (nearness(positions, max(TANGENT_WIDTH, gap)) * sizes)[:, solid]
    weights /= weights.sum(1, keepdims=True)
    offsets = positions[solid] - (weights @ positions[solid])[:, None]
    slopes = (weights * offsets) @ mended / ((weights * offsets**2).sum(1, keepdims=True) + 1e-6)
    jumps = np.zeros_like(solid)
    jumps[solid] = np.append(jumped, False) | np.append(False, jumped)
    return np.arctan(np.hypot(*slopes.T)), jumps
