"""`interpolate_slices` and `resample_slices`."""

import dataclasses
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from voxelflow import checks
from voxelflow.compute.runtime import Cancel, Progress, log_hints, running
from voxelflow.results import Result
from voxelflow.slices import plan
from voxelflow.slices.blending import InPlace
from voxelflow.slices.carrying import Carrier
from voxelflow.slices.devices import on_processor
from voxelflow.slices.gaps import BYTES_PER_PIXEL_AND_THREAD, for_each_gap
from voxelflow.slices.options import InterpolateKeywords, InterpolateOptions, SpacingKeywords
from voxelflow.slices.processor import Processor
from voxelflow.slices.stack import Layout, PlaneStack

LEAST_WORKING_BYTES = 200e6


@dataclass(frozen=True)
class Interpolation(Result):
    """`positions` and `acquired` have an entry for each new slice. `spacing` is NaN along an uneven `axis`."""

    volume: np.ndarray
    labels: np.ndarray | None
    axis: int
    positions: np.ndarray
    spacing: tuple[float, ...]
    acquired: np.ndarray


class _ResamplingKeywords(SpacingKeywords, total=False):
    positions: ArrayLike | None
    at: ArrayLike | None
    channel_axis: int | None
    progress: Progress | None
    cancel: Cancel | None


def interpolate_slices(
    volume: ArrayLike,
    factor: int | None = None,
    *,
    spacing: Sequence[float],
    axis: int | None = None,
    **keywords: Unpack[_ResamplingKeywords],
) -> np.ndarray:
    """The volume with each gap divided into `factor`, or made isotropic. See `resample_slices`; its hints are logged.

    Examples
    --------
    >>> interpolate_slices(np.array([[0, 0], [40, 40]]), 4, spacing=(4, 1))[:, 0].tolist()
    [0, 10, 20, 30, 40]
    """
    if factor is not None:
        dataclasses.replace(dict(InterpolateOptions.declared())["factor"], minimum=1).check("factor", factor)
    result = resample_slices(volume, spacing=spacing, axis=axis, factor=factor or 0, **keywords)
    log_hints(result.hints)
    return result.volume


def resample_slices(
    volume: ArrayLike,
    *,
    spacing: Sequence[float],
    axis: int | None = None,
    positions: ArrayLike | None = None,
    at: ArrayLike | None = None,
    labels: ArrayLike | None = None,
    channel_axis: int | None = None,
    progress: Progress | None = None,
    cancel: Cancel | None = None,
    **options: Unpack[InterpolateKeywords],
) -> Interpolation:
    """Estimate slices between the acquired ones, following structures from slice to slice.

    Parameters
    ----------
    volume
        2-D or 3-D, plus `channel_axis`. The result has the same type.
    spacing
        In millimetres, in the array's order.
    axis
        Which of the axes of `spacing` to refine; by default the coarsest.
    positions
        Where each slice lies along the axis, if they are uneven. Otherwise the first is at 0.
    at
        The positions wanted, in place of a factor or a target spacing.
    labels
        A label map to carry along, or several stacked along a first axis.
    **options
        `factor`, `target_spacing`, `method` and others; see `InterpolateOptions`.
    """
    settings = InterpolateOptions().changed(**options)
    layout = Layout.of(volume, spacing, axis, positions, channel_axis)
    voxels, pixels = layout.voxels, math.prod(layout.voxels.shape[2:])
    layers = _layers(labels, layout.shape)
    wanted = plan.plan(layout.positions, at, layout.pixel, pixels, settings)
    gaps, shares = _located(wanted.wanted, layout.positions)
    acquired = (shares == 0) | (shares == 1)
    shape = tuple(len(gaps) if n == layout.axis else side for n, side in enumerate(layout.shape))
    needed = math.prod(shape) * (voxels.shape[1] * voxels.itemsize + len(layers) * layers.itemsize)
    per_thread = pixels * BYTES_PER_PIXEL_AND_THREAD * (1 + voxels.shape[1])
    with running(settings, progress, cancel) as runtime:
        threads = int(np.clip(max(needed, LEAST_WORKING_BYTES) / per_thread, 1, runtime.threads))
        runtime.require_memory(needed + threads * per_thread)
        refined = np.empty((voxels.shape[1], *shape), voxels.dtype)
        carried = np.empty((len(layers), *shape), layers.dtype)
        new_voxels, new_labels, old_labels = map(layout.by_slice, (refined, carried, layers))
        for new in np.flatnonzero(acquired):
            old = gaps[new] + int(shares[new])
            new_voxels[new], new_labels[new] = voxels[old], old_labels[old]

        def fill(gap: int, blender: InPlace) -> None:
            carriers = [Carrier(pair, layout.pixel) for pair in old_labels[gap : gap + 2].swapaxes(0, 1)]
            for new in np.flatnonzero((gaps == gap) & ~acquired):
                new_voxels[new] = blender.stack.voxels_of(blender.at(s := float(shares[new])))
                if carriers:
                    ends = blender.ends(s)
                    new_labels[new] = [carrier.at(s, ends) for carrier in carriers]

        def work(processor: Processor) -> None:
            stack = PlaneStack.of(voxels, abs(layout.positions - layout.positions[0]), layout.pixel, processor)
            unfinished = np.unique(gaps[~acquired]).tolist()
            for_each_gap(stack, unfinished, fill, settings, dataclasses.replace(runtime, threads=threads))

        _, device, reason = on_processor(settings.device, work)
    return Interpolation(
        refined[0] if channel_axis is None else np.moveaxis(refined, 0, channel_axis),
        None if labels is None else carried[0] if np.ndim(labels) == len(shape) else carried,
        layout.axis,
        wanted.wanted,
        tuple(wanted.step if n == layout.axis else step for n, step in enumerate(layout.spacing)),
        acquired,
        hints=tuple(wanted.hints),
        device=device,
        device_reason=reason,
    )


def _layers(labels: ArrayLike | None, shape: tuple[int, ...]) -> np.ndarray:
    if labels is None:
        return np.empty((0, *shape), np.uint8)
    layers = checks.real_array("labels", labels)
    if layers.shape[1:] != shape:
        layers = checks.array_of_shape("labels", layers, shape)[None]
    checks.whole_numbers("labels", layers)
    return layers


def _located(wanted: np.ndarray, acquired: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The gap of each position, and its share of the way across: exactly 0 or 1 on an acquired slice."""
    direction = np.sign(acquired[-1] - acquired[0])
    index = np.interp(direction * wanted, direction * acquired, np.arange(len(acquired)))
    index = np.where(abs(index - np.rint(index)) < plan.ROUNDING, np.rint(index), index)
    gaps = np.minimum(index.astype(int), len(acquired) - 2)
    return gaps, index - gaps
