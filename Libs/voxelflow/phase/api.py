"""`filter_phase`: filters each coil and echo by itself, then combines them."""

import math
from collections.abc import Sequence
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from voxelflow.compute import devices
from voxelflow.compute.runtime import Cancel, Progress, Runtime, running
from voxelflow.errors import InputError
from voxelflow.hints import Hint
from voxelflow.phase import combination, masks
from voxelflow.phase.comparison import FILTERS
from voxelflow.phase.cyclic import BLOCK_BYTES, CyclicSolver
from voxelflow.phase.methods import split_volume
from voxelflow.phase.options import PhaseKeywords, PhaseOptions
from voxelflow.phase.phasors import phasor
from voxelflow.phase.result import FilteredPhase
from voxelflow.phase.series import PhaseSeries, checked_series
from voxelflow.solver.devices import probe_gpu

USUAL_SCALE, FEWEST_PIXELS, MOST_PIXELS = 4.0, 3, 10
WORKING_BYTES = 64  # per voxel of one volume


def filter_phase(
    phase: ArrayLike,
    magnitude: ArrayLike | None = None,
    *,
    spacing: Sequence[float],
    mask: ArrayLike | None = None,
    echo_times: ArrayLike | None = None,
    progress: Progress | None = None,
    cancel: Cancel | None = None,
    **options: Unpack[PhaseKeywords],
) -> FilteredPhase:
    """Split wrapped MRI phase into a smooth background and the local phase of veins and tissue.

    Parameters
    ----------
    phase
        Radians, a scanner encoding that `encoding.recognise` knows, or complex values. Axes before those that
        `spacing` covers are echoes, or (coils, echoes); a list of echoes will do. NaN is no data.
    magnitude
        Shaped like the phase, or one volume for all of it. Zero is no data.
    spacing
        In millimetres, in the arrays' order: two numbers for a slice, three for a volume.
    mask
        Non-zero where voxels are to be filtered. By default it is made from the magnitude.
    echo_times
        In milliseconds. With a single one, a single extra axis holds coils.
    progress, cancel
        As for `solve`.
    **options
        See `PhaseOptions`.

    Examples
    --------
    >>> ramp = 0.9 * np.indices((40, 40))[1]
    >>> vein = 0.5 * (np.arange(40) == 20)[:, None]
    >>> result = filter_phase(np.exp(1j * (ramp + vein)), spacing=(0.5, 0.5))
    >>> print(abs(result.local - vein).max() < 0.02)
    True
    """
    settings = PhaseOptions().changed(**options)
    series = checked_series(phase, magnitude, spacing, mask, echo_times, settings)
    layout, hints = series.layout, list[Hint]()
    pixel = max(layout.spacing[1:])
    scale = settings.scale or float(np.clip(USUAL_SCALE, FEWEST_PIXELS * pixel, MOST_PIXELS * pixel))
    if scale < pixel / 10:
        raise InputError(f"scale is {scale:g} mm, far less than a pixel of {pixel:g} mm; nothing would be left.")
    if scale < 2 * pixel:
        text = "The scale of {scale:g} mm is under two pixels, so most detail goes into the background."
        hints.append(Hint(text, "small-scale", scale=scale))
    solver = CyclicSolver(settings, *devices.choose(settings.device, probe_gpu))
    if settings.method in FILTERS:
        solver.device, solver.device_reason = "cpu", f"the {settings.method} filter has no GPU version"

    with running(settings, progress, cancel) as runtime:
        voxels, volumes = math.prod(layout.grid), list(np.ndindex(layout.coils, layout.echoes))
        runtime.require_memory(8 * series.phase.size + WORKING_BYTES * voxels + min(BLOCK_BYTES, 1000 * voxels))
        runtime.report(0)
        strength = combination.overall_strength(series, runtime)
        tissue = _tissue(series, layout.volume(strength), runtime)
        background, local = np.zeros(series.shape, np.float32), np.zeros(series.shape, np.float32)
        alternated = True  # a steep field may look so in late echoes, but not in all
        for done, at in enumerate(volumes):
            stage = runtime.stage(0.95 * done / len(volumes), 0.95 * (done + 1) / len(volumes))
            outputs = layout.series(background)[at], layout.series(local)[at]
            alternated &= split_volume(series, at, tissue, scale, solver, stage, *outputs)
        used, combined = combination.combined_phase(series, layout.series(local), settings, runtime)
        if not used.any():
            raise InputError(
                "There is no data to filter: the phase or the magnitude is NaN or zero in all of the mask."
            )
        swi = mip = None
        if series.magnitude is not None:
            swi, mip = combination.swi(strength, combined, layout, settings, runtime)
        runtime.report(1)

    if alternated:
        text = "Every other slice is shifted by pi, as in some GE scans. The shift went into the background."
        hints.append(Hint(text, "alternating-slices"))
    if series.echo_times is None and len(volumes) > 1:
        text = "Without echo times there is no frequency map, and the volumes are combined by their magnitude."
        hints.append(Hint(text, "no-echo-times"))
    return FilteredPhase(
        background=background,
        local=local,
        combined=combined,
        frequency=None if series.echo_times is None else combined * float(500 / np.pi / series.echo_times.mean()),
        swi=swi,
        mip=mip,
        mask=used,
        encoding=series.encoding,
        scale=scale,
        converged=solver.converged,
        hints=tuple(hints),
        device=solver.device,
        device_reason=solver.device_reason,
    )


def _tissue(series: PhaseSeries, strength: np.ndarray, runtime: Runtime) -> np.ndarray:
    if series.mask is not None or series.magnitude is None:
        return np.broadcast_to(True, strength.shape)
    some = slice(len(strength) // 16, None, len(strength) // 8 + 1)
    first = 0 if series.echo_times is None else int(series.echo_times.argmin())
    radians, weights = series.polar((0, first, some), series.fills((0, first)))
    return masks.tissue(strength, phasor(radians) * (weights > 0), some, runtime)
