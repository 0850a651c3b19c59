"""Interpolating a volume's slices, and filling between drawn ones."""

from typing import Any

import numpy as np

import voxelflow
from voxelflow.layers import fill_layers
from VoxelFlowSlicer.worker.parcels import Parcel
from VoxelFlowSlicer.worker.tasks import Context, device_of, hints_of

WARM_UP_SPACING = (2.0, 1.0, 1.0)


def warm_resample(context: Context) -> Parcel:
    image, labels = _drifting_square()
    return device_of(voxelflow.resample_slices(image, spacing=WARM_UP_SPACING, labels=labels, cancel=context.cancel))


def warm_fill(context: Context) -> Parcel:
    image, labels = _drifting_square()
    labels[1:-1] = 0
    return device_of(voxelflow.fill_segments(labels, image, spacing=WARM_UP_SPACING, cancel=context.cancel))


def resample(context: Context, **keywords: Any) -> Parcel:
    image, common = _scan(context)
    result = voxelflow.resample_slices(image, **common, **keywords)
    names = ("volume", "labels", "positions", "spacing", "acquired", "hints")
    return device_of(result) | {name: getattr(result, name) for name in names}


def check(context: Context, **keywords: Any) -> Parcel:
    image, common = _scan(context)
    result = voxelflow.check_interpolation(image, **common, **keywords)
    return {"errors": result.errors, "gain": result.gain, "slices": result.slices, "summary": str(result)}


def fill(context: Context, *, layers: np.ndarray, names: list[str], **keywords: Any) -> Parcel:
    image, common = _scan(context)
    result = fill_layers(layers, image, names=dict(enumerate(names, 1)), **common, **keywords)
    return device_of(result) | hints_of(result) | {"layers": result.labels}


def _scan(context: Context) -> tuple[np.ndarray, dict[str, Any]]:
    """The image as a volume node holds it, and the keywords of every call."""
    channels, common = context.image["channels"], context.hooks | {"spacing": context.image["spacing"]}
    return (channels[0], common) if len(channels) == 1 else (np.moveaxis(channels, 0, -1), common | {"channel_axis": 3})


def _drifting_square() -> tuple[np.ndarray, np.ndarray]:
    k, j, i = np.indices((6, 32, 32))
    labels = ((abs(j - 16) < 6) & (abs(i - 13 - k) < 6)).astype(np.uint8)
    return labels + np.random.default_rng(0).random(labels.shape, np.float32) / 10, labels
