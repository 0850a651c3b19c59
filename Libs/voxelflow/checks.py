"""Checks that the public functions share."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from voxelflow.errors import InputError
from voxelflow.hints import Hint

MAX_VOXELS = 2**30
MAX_LABEL_VALUES = 255
MAX_CHANNELS = 64


def real_array(name: str, values: ArrayLike) -> np.ndarray:
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise InputError(f"{name} is not an array: its rows differ in length.") from error
    if array.dtype.kind not in "biuf":
        raise InputError(f"{name} must hold real numbers, not {array.dtype}.")
    return array


def array_of_shape(name: str, values: ArrayLike, shape: tuple[int, ...]) -> np.ndarray:
    array = real_array(name, values)
    if array.shape != shape:
        text = "{name} has shape {shape} but the volume has {wanted}; put both on the same grid."
        raise InputError(Hint(text, "wrong-shape", name=name, shape=array.shape, wanted=shape))
    return array


def whole_numbers(name: str, array: np.ndarray) -> None:
    if array.dtype.kind == "f" and not (np.isfinite(array).all() and (array == np.rint(array)).all()):
        raise InputError(f"{name} must hold whole numbers; resample label maps with nearest-neighbour interpolation.")


def label_values(name: str, marks: np.ndarray, limit: int = MAX_LABEL_VALUES) -> np.ndarray:
    """The different values among the non-zero entries of a label map."""
    values = np.unique(marks)
    if len(values) > limit:
        raise InputError(
            f"{name} holds {len(values)} different values and the limit is {limit}; is it an image "
            "rather than a label map?"
        )
    whole_numbers(name, values)
    if len(values) and (values[0] < 0 or float(values[-1]) >= 2**32):
        raise InputError(f"{name} must hold 0 where a voxel is unmarked, and label values from 1 to 2**32 - 1.")
    return values.astype(np.int64)


def volume_shape(name: str, shape: tuple[int, ...]) -> tuple[int, ...]:
    if len(shape) not in (2, 3) or 0 in shape:
        raise InputError(f"{name} must cover a 2-D or 3-D grid with at least one voxel, not one of shape {shape}.")
    if math.prod(shape) > MAX_VOXELS:
        raise InputError(f"{name} has {math.prod(shape):,} voxels and the limit is {MAX_VOXELS:,}; crop or resample.")
    return shape


def channels_first(image: ArrayLike, channel_axis: int | None) -> np.ndarray:
    array = real_array("image", image)
    if channel_axis is None:
        array = array[None]
    elif isinstance(channel_axis, int | np.integer) and -array.ndim <= channel_axis < array.ndim:
        array = np.moveaxis(array, channel_axis, 0)
    else:
        raise InputError(f"channel_axis is {channel_axis!r}; it must be an axis of the shape {array.shape}.")
    if not 1 <= len(array) <= MAX_CHANNELS:
        raise InputError(f"channel_axis has {len(array)} channels; give 1 to {MAX_CHANNELS}.")
    volume_shape("image (set channel_axis if it has channels)", array.shape[1:])
    return array


def spacing_of(spacing: Sequence[float] | None, ndim: int) -> tuple[float, ...]:
    steps = np.ones(ndim) if spacing is None else real_array("spacing", spacing)
    if steps.shape != (ndim,) or not (np.isfinite(steps) & (steps > 0)).all():
        raise InputError(f"spacing is {spacing}; give {ndim} positive numbers, in millimetres, in the array's order.")
    return tuple(map(float, steps))


def mask_of(mask: ArrayLike | None, shape: tuple[int, ...]) -> np.ndarray | None:
    if mask is None:
        return None
    array = array_of_shape("mask", mask, shape)
    inside: np.ndarray = (array != 0) & ~np.isnan(array) if array.dtype.kind == "f" else array.astype(bool, copy=False)
    if not inside.any():
        raise InputError(Hint("The mask is empty; it must be non-zero where voxels are to be labelled.", "empty-mask"))
    return inside


def finite(values: np.ndarray) -> np.ndarray:
    """With 0 for NaN and infinity."""
    return np.where(np.isfinite(values), values, 0) if values.dtype.kind == "f" else values


def as_3d(array: np.ndarray) -> np.ndarray:
    return array if array.ndim == 3 else array[None]
