"""Reading phase scans as scanners and dcm2niix leave them. Needs SimpleITK but no numba, so Slicer can call it too."""

import itertools
import json
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk  # noqa: N813

from voxelflow.cli import images
from voxelflow.errors import InputError
from voxelflow.phase.encoding import Encoding, recognise
from voxelflow.runtime import Runtime

ECHO_IN_NAME = re.compile(r"(?:_e|echo-?)(\d+)(?=[_.])", re.IGNORECASE)
PHASE_IN_NAME = re.compile(r"_ph\.|_part-phase")


@dataclass(frozen=True)
class Stack:
    """The volumes in one or more files.

    `values` is (k, j, i), (echoes or coils, k, j, i) or (coils, echoes, k, j, i). `grid` is a 3-D image with their
    geometry. `echo_times`, in milliseconds, and `in_radians` come from BIDS sidecars. `keys` are what the files
    were sorted by, if anything.
    """

    values: np.ndarray
    grid: images.Image
    echo_times: tuple[float, ...] | None
    in_radians: bool
    marked_as_phase: bool = False
    keys: Sequence[float] = ()


@dataclass(frozen=True)
class PhaseScan:
    """The arguments of `filter_phase`; its `period` is the encoding's."""

    phase: np.ndarray
    magnitude: np.ndarray | None
    spacing: tuple[float, ...]
    echo_times: tuple[float, ...] | None
    encoding: Encoding
    grid: images.Image


def read_scan(
    phase: Sequence[Path],
    runtime: Runtime,
    *,
    magnitude: Sequence[Path] = (),
    imaginary: Sequence[Path] = (),
    echo_times: Sequence[float] | None = None,
    period: float = 0,
) -> PhaseScan:
    """`phase` names files of phase or complex values, or the real parts if `imaginary` is given."""
    first = read_stack(phase, runtime)
    for beside in (imaginary, magnitude):
        if not first.keys and len(beside) == len(phase) > 1 and (keys := read_stack(beside, runtime).keys):
            first = read_stack(phase, runtime, keys)
    values, times, strengths = first.values, first.echo_times, None
    if imaginary:
        second = _read_beside(first, imaginary, runtime)
        if second.values.shape != values.shape or np.iscomplexobj(values) or np.iscomplexobj(second.values):
            raise InputError(
                f"The real part has shape {values.shape} and the imaginary part {second.values.shape}; "
                "give real numbers of one shape for both."
            )
        values = values.astype(np.complex64)
        values.imag = second.values
    if magnitude:
        second = _read_beside(first, magnitude, runtime)
        strengths = second.values
        times = times or (second.echo_times if strengths.shape == values.shape else None)
    if echo_times:
        # Files that were put in order no longer stand beside the times as given.
        times = tuple(sorted(echo_times) if list(first.keys) != sorted(first.keys) else echo_times)
    encoding = recognise(values, period, likely_radians=first.in_radians)
    return PhaseScan(values, strengths, first.grid.GetSpacing()[::-1], times, encoding, first.grid)


def read_stack(paths: Sequence[Path], runtime: Runtime, keys: Sequence[float] = ()) -> Stack:
    """Several files are echoes, in the order of their sidecars' times, or else of the echo numbers in their names.

    Failing those, `keys` sorts them like the files that they were listed beside.
    Files with the same echo are coils, and so is a further axis within each file.
    """
    files = [_read_file(path, runtime) for path in paths]
    if len(files) == 1:
        # One time for several volumes may be that of all coils, or only that of the first of merged echoes.
        ambiguous = files[0].values.ndim > 3 and len(files[0].echo_times or ()) == 1
        return replace(files[0], echo_times=None) if ambiguous else files[0]
    for path, file in zip(paths, files, strict=True):
        if file.values.shape != files[0].values.shape or not images.on_same_grid(file.grid, files[0].grid, path):
            raise InputError(f"{path}, of shape {file.values.shape}, is not on the same grid as {paths[0]}.")
    if len({*paths}) < len(paths):
        raise InputError(f"{max(paths, key=paths.count)} is listed twice; give each file once.")
    times = [file.echo_times[0] for file in files if file.echo_times and len(file.echo_times) == 1]
    keys = next((found for found in (times, _echo_numbers(paths), keys) if len(found) == len(files)), ())
    order = keys or range(len(files))
    echoes = [[file.values for file, key in zip(files, order, strict=True) if key == echo] for echo in sorted({*order})]
    kinds = {file.marked_as_phase: path for path, file in zip(paths, files, strict=True)}
    if len(echoes) < len(files) and len(kinds) > 1:
        raise InputError(f"{kinds[True]} holds phase and {kinds[False]} does not; list phase and magnitude apart.")
    if len({*map(len, echoes)}) > 1:
        raise InputError(f"The echoes have {[*map(len, echoes)]} files each; give every echo of one scan and no more.")
    if files[0].values.ndim > (4 if len(echoes[0]) == 1 else 3):
        raise InputError(f"{paths[0]} has shape {files[0].values.shape}, so it is a whole series; give it alone.")
    runtime.require_memory(sum(file.values.nbytes for file in files))
    values = np.array(echoes).reshape(len(echoes), -1, *files[0].values.shape[-3:]).swapaxes(0, 1)
    return Stack(
        values[0] if len(values) == 1 else values,
        files[0].grid,
        tuple(sorted({*times})) if keys is times else None,
        all(file.in_radians for file in files),
        keys=keys,
    )


def _echo_numbers(paths: Sequence[Path]) -> list[float]:
    numbers = [float(found[-1]) for path in paths if (found := ECHO_IN_NAME.findall(path.name))]
    if len(numbers) == len(paths):
        return numbers
    # A shell lists 10 before 2, so paths that differ in one number alone, and in its length, go by its value.
    pieces = itertools.zip_longest(*(re.split(r"(\d+)", str(path)) for path in paths), fillvalue="")
    differing = {piece for piece in pieces if len({*piece}) > 1}
    texts = differing.pop() if len(differing) == 1 else ()
    return [*map(float, texts)] if all(map(str.isdecimal, texts)) and len({*map(len, texts)}) > 1 else []


def _read_beside(first: Stack, paths: Sequence[Path], runtime: Runtime) -> Stack:
    second = read_stack(paths, runtime, first.keys)
    if not images.on_same_grid(second.grid, first.grid, paths[0]):
        raise InputError(
            f"{paths[0]}, of size {second.grid.GetSize()}, is not on the grid of the phase, of size "
            f"{first.grid.GetSize()}; give files from one scan."
        )
    own, other = first.echo_times, second.echo_times
    if own and other and len(own) == len(other) > 1 and not np.allclose(own, other, atol=0.05):
        raise InputError(f"{paths[0]} has the echo times {other} ms and the phase {own}; give files from one scan.")
    return second


def _read_file(path: Path, runtime: Runtime) -> Stack:
    image = images.read_as_stored(path, runtime)
    further = image.GetDimension() - 3
    grid = images.three_dimensional(image[(slice(None),) * 3 + (0,) * further] if further > 0 else image, path)
    values = sitk.GetArrayFromImage(image)
    if values.ndim > image.GetDimension():  # Slicer's sequences, and NIfTI's fifth axis, are read as components
        values = np.moveaxis(values, -1, 0)
    leading = [n for n in values.shape[: -min(image.GetDimension(), 3)] if n > 1]
    values, sidecar = values.reshape(*leading, *grid.GetSize()[::-1]), _sidecar(path)
    is_phase = bool(PHASE_IN_NAME.search(path.name) or re.search(r"\b(P|PHASE)\b", str(sidecar.get("ImageType"))))
    return Stack(values, grid, _echo_times(sidecar, path), sidecar.get("Units") == "rad", is_phase)


def sidecar_of(path: Path) -> Path:
    return path.parent / f"{Path(path.name.removesuffix('.gz')).stem}.json"


def _sidecar(path: Path) -> dict[str, Any]:
    if not (sidecar := sidecar_of(path)).is_file():
        return {}
    try:
        return dict(json.loads(sidecar.read_bytes()))
    except (OSError, ValueError, TypeError, RecursionError) as error:
        raise InputError(f"Cannot read {sidecar}: {error}. Mend it or move it away.") from error


def _echo_times(sidecar: dict[str, Any], path: Path) -> tuple[float, ...] | None:
    try:
        if "EchoTime1" in sidecar and "EchoTime2" in sidecar:  # a field map holds the difference of two phases
            seconds = [float(sidecar["EchoTime2"]) - float(sidecar["EchoTime1"])]
        elif sidecar.get("EchoTime") is not None:
            seconds = [float(time) for time in np.atleast_1d(sidecar["EchoTime"])]
        else:
            return None
    except (ValueError, TypeError):
        seconds = [math.nan]
    if not all(0 < time < 1 for time in seconds):
        raise InputError(f"The echo time in {sidecar_of(path)} must be a number of seconds between 0 and 1.")
    return tuple(round(1000 * time, 6) for time in seconds)
