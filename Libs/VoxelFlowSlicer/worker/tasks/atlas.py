"""Multi-atlas fusion."""

import dataclasses
from typing import Any

import numpy as np

import voxelflow
from voxelflow.solver.model_file import model_from_json
from VoxelFlowSlicer.worker.parcels import Parcel
from VoxelFlowSlicer.worker.tasks import Context, device_of


def warm(context: Context) -> Parcel:
    labels = np.zeros((20, 20, 20), np.uint8)
    labels[5:14, 5:14, 5:14] = 1
    image = labels + np.random.default_rng(0).random(labels.shape, np.float32)
    atlases = [(image, labels), (image, np.roll(labels, 1, 0))]
    return device_of(voxelflow.fuse_atlases(image, atlases, cancel=context.cancel))


def fuse(
    context: Context, *, atlases: list[Parcel], names: list[str], model: str, keywords: Parcel, **arrays: Any
) -> Parcel:
    """`arrays` holds each atlas's `image_N` and `labels_N`. `names` are those of the labels from 1."""
    result = voxelflow.fuse_atlases(
        context.image["channels"],
        [voxelflow.Atlas(arrays[f"image_{n}"], arrays[f"labels_{n}"], **atlas) for n, atlas in enumerate(atlases)],
        channel_axis=0,
        model=model_from_json(model),
        **keywords,
        **context.hooks,
    )
    return device_of(result) | {
        "labels": result.labels,
        "hints": [hint.named(dict(enumerate(names, 1))) for hint in result.hints],
        "reports": [dataclasses.asdict(report) for report in result.atlases],
    }
