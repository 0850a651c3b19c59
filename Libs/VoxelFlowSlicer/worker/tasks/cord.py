"""The spinal cord: segmenting it, measuring it, and training a model of it."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np

import voxelflow
from voxelflow.cord.areas import cord_areas
from voxelflow.errors import InputError, rewording
from VoxelFlowSlicer.worker.parcels import Parcel
from VoxelFlowSlicer.worker.tasks import Context, device_of, hints_of


def warm(context: Context) -> Parcel:
    _k, j, i = np.indices((3, 48, 48))
    radius = np.hypot((j - 24) / 8, (i - 24) / 12)
    image = np.select([radius < 1, radius < 1.6], [1, 2]) + np.random.default_rng(0).random(radius.shape) / 10
    return device_of(voxelflow.segment_cord(image, spacing=(3, 0.5, 0.5), mask=radius < 1, cancel=context.cancel))


def segment(context: Context, **keywords: Any) -> Parcel:
    result = voxelflow.segment_cord(context.image["channels"], channel_axis=0, **keywords, **context.hooks)
    if not result.areas:
        raise InputError(result.hints[0])
    return device_of(result) | hints_of(result) | {"labels": result.labels, "areas": result.areas}


def areas(_context: Context, **keywords: Any) -> Parcel:
    return {"areas": cord_areas(**keywords)}


def train(context: Context, *, cases: list[Parcel], keywords: Parcel, **arrays: Any) -> Parcel:
    """`arrays` holds each case's `image_N` and `labels_N`. The model comes back as the bytes of its file."""
    given = [(arrays[f"image_{n}"], arrays[f"labels_{n}"], c["spacing"], c["orientation"]) for n, c in enumerate(cases)]
    with rewording("case", lambda case: cases[case.arguments["number"] - 1]["name"]):
        model = voxelflow.train_cord(given, channel_axis=0, **keywords, **context.hooks)
    with tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder, "model.npz"))
        return {"file": np.fromfile(path, np.uint8), "slices": model.slice_count}
