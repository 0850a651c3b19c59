"""An atlas as callers give it, and the checks that it must pass."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from voxelflow import checks
from voxelflow.atlas.volumes import UNKNOWN, Lattice
from voxelflow.errors import InputError
from voxelflow.hints import Hint
from voxelflow.imaging.boxes import bounding_box
from voxelflow.solver.model import LabelModel

MAX_ATLASES = 200


class Atlas(NamedTuple):
    """A scan with its labels. A plain tuple of the first two or more fields does as well.

    Parameters
    ----------
    image, labels
        On one grid, which need not be the target's. The image has the target's channels; label 0 is the background.
    spacing
        In millimetres, in the arrays' order. The default is the target's.
    direction
        If the atlas is stored in another orientation: the matrix whose column `n` is the unit vector of the atlas's
        array axis `n`, along the target's array axes.
    name
        What hints and errors call it.
    """

    image: ArrayLike
    labels: ArrayLike
    spacing: Sequence[float] | None = None
    direction: ArrayLike | None = None
    name: str = ""


@dataclass(frozen=True)
class CheckedAtlas:
    """Arrays are 3-D, after the image's axis of channels."""

    name: str
    image: np.ndarray
    labels: np.ndarray
    values: np.ndarray
    grid: Lattice
    labelled: Lattice  # the box of its labels
    rotation: np.ndarray  # an affine from the target's axes to its own


def grid_of(shape: tuple[int, ...], spacing: Sequence[float] | None) -> Lattice:
    return Lattice.centred((1, *shape)[-3:], np.array((0.0, *checks.spacing_of(spacing, len(shape)))[-3:]))


def checked_atlases(
    atlases: Any, target: np.ndarray, spacing: Sequence[float] | None, channel_axis: int | None, *, registered: bool
) -> list[CheckedAtlas]:
    atlases = list(atlases) if isinstance(atlases, Iterable) else []
    if not 1 <= len(atlases) <= MAX_ATLASES:
        raise InputError(f"Give a list of 1 to {MAX_ATLASES} atlases, each (image, labels, spacing).")
    found = []
    for number, given in enumerate(atlases, 1):
        if not isinstance(given, tuple | list) or not 2 <= len(given) <= len(Atlas._fields):
            raise InputError(f"Atlas {number} must be (image, labels, spacing), or a voxelflow.Atlas.")
        atlas = Atlas(*given)
        atlas = atlas._replace(
            name=atlas.name or str(number), spacing=spacing if atlas.spacing is None else atlas.spacing
        )
        try:
            found.append(_checked(atlas, target, channel_axis, registered=registered))
        except InputError as error:
            raise error.within(atlas=Hint("Atlas {name}", name=atlas.name)) from error
    return found


def _checked(atlas: Atlas, target: np.ndarray, channel_axis: int | None, *, registered: bool) -> CheckedAtlas:
    image, ndim = checks.channels_first(atlas.image, channel_axis), target.ndim - 1
    if (image.ndim, len(image)) != (target.ndim, len(target)):
        raise InputError(
            f"it is {image.ndim - 1}-D with {len(image)} channel(s), the target {ndim}-D with {len(target)}."
        )
    if registered and image.shape != target.shape:
        raise InputError(
            f"its shape is {image.shape[1:]} and the target's {target.shape[1:]}, so it needs registration."
        )
    labels = checks.as_3d(checks.array_of_shape("labels", atlas.labels, image.shape[1:]))
    marked = labels != 0
    values = checks.label_values("labels", labels[marked], UNKNOWN - 1)
    if not len(values):
        raise InputError("labels is 0 everywhere.")
    rotation = np.eye(4)
    if atlas.direction is not None:
        direction = checks.real_array("direction", atlas.direction).astype(float)
        if direction.shape != (ndim, ndim) or not np.allclose(direction.T @ direction, np.eye(ndim), atol=0.3):
            raise InputError(f"direction must be a {ndim} x {ndim} matrix of perpendicular unit vectors.")
        rotation[3 - ndim : 3, 3 - ndim : 3] = np.linalg.inv(direction)
    grid = grid_of(image.shape[1:], atlas.spacing)
    return CheckedAtlas(
        atlas.name, image.reshape(-1, *grid.shape), labels, values, grid, grid[bounding_box(marked)], rotation
    )


def label_table(atlases: list[CheckedAtlas], model: LabelModel) -> list[int]:
    """The label value of each index, starting with the background's 0."""
    values = [0, *np.unique(np.concatenate([atlas.values for atlas in atlases])).tolist()]
    if len(values) > UNKNOWN:
        raise InputError(f"The atlases hold {len(values) - 1} different labels and the limit is {UNKNOWN - 1}.")
    for group in model.groups:
        group.plain_smoothness()
        if group.star:
            raise InputError(f"The group {group.name or group.labels!r} has a star shape, which atlases cannot take.")
    named = {label.value for label in model.labels}.union(*(group.labels for group in model.groups))
    if unknown := sorted(named.difference(values)):
        raise InputError(
            Hint("The model names label {names}, which no atlas has.", "unknown-label", unknown[:1], names=unknown[0])
        )
    return values
