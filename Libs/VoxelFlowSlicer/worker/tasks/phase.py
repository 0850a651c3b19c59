"""Reading phase scans, and filtering them."""

import math
from typing import Any

import numpy as np

import voxelflow
from voxelflow.compute.runtime import running
from voxelflow.options import RunOptions
from VoxelFlowSlicer.worker.parcels import Parcel
from VoxelFlowSlicer.worker.tasks import Context, device_of


def warm(context: Context) -> Parcel:
    k, j, i = np.indices((4, 32, 32))
    signal = np.exp(1j * (i * j / 30 + k + np.random.default_rng(0).random(k.shape)))
    return device_of(voxelflow.filter_phase(signal, spacing=(1, 1, 1), cancel=context.cancel))


def read(context: Context, *, paths: list[str]) -> Parcel:
    """`matrix` takes (i, j, k) to RAS. Complex values come as their phase, with a `magnitude`.

    Several files give `listed`, each volume's place among those of `paths`, and whether anything `sorted` them.
    """
    from voxelflow.io.phase import read_echoes  # noqa: PLC0415 - filtering needs no image library

    with running(RunOptions(), **context.hooks) as runtime:
        stack = read_echoes(paths, "phase", runtime)
    values, matrix = stack.values, stack.grid.slicer_affine.copy()
    if np.linalg.det(matrix) < 0:  # Slicer reverses such slices too, and what it loads must match
        matrix[:, 3] += (values.shape[-3] - 1) * matrix[:, 2]
        values, matrix = np.flip(values, -3), matrix * [1, 1, -1, 1]
    reply: Parcel = {"values": values, "matrix": matrix, "echo_times": stack.echo_times, "in_radians": stack.in_radians}
    if len(paths) > 1:
        files = np.argsort(stack.keys or range(len(paths)), kind="stable")
        places = np.arange(math.prod(values.shape[:-3])).reshape(len(paths), -1)[files]
        reply |= {"listed": places.reshape(values.shape[-4], -1).T.ravel().tolist(), "sorted": bool(stack.keys)}
    if np.iscomplexobj(values):
        reply |= {"values": np.angle(values), "magnitude": abs(values), "in_radians": True}
    return reply


def filter_scan(context: Context, *, maps: list[str], **keywords: Any) -> Parcel:
    result = voxelflow.filter_phase(**keywords, **context.hooks)
    return device_of(result) | {name: getattr(result, name) for name in (*maps, "mask", "scale", "hints")}
