"""Reading phase scans as scanners and dcm2niix leave them. Needs no numba."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from voxelflow.compute.runtime import Runtime, require_memory
from voxelflow.errors import InputError
from voxelflow.io import sidecars
from voxelflow.io.image import Image
from voxelflow.io.images import PathLike, read_image
from voxelflow.io.placing import on_same_grid
from voxelflow.phase.encoding import Encoding, recognise

REMEDIES = {"magnitude": "give it after --magnitude", "imaginary": "give it after --imaginary"}
REMEDIES |= {"real": "give it first, with --imaginary", "phase": "give it first, without --imaginary"}


@dataclass(frozen=True)
class Echoes:
    """The volumes in one or more files.

    `values` is (k, j, i), (echoes or coils, k, j, i) or (coils, echoes, k, j, i). `grid` has their geometry.
    `echo_times`, in milliseconds, `in_radians` and `part` come from sidecars or DICOM headers. `keys` are what the
    files were sorted by, if anything.
    """

    values: np.ndarray
    grid: Image
    echo_times: tuple[float, ...] | None
    in_radians: bool
    part: str = ""
    keys: Sequence[float] = ()


@dataclass(frozen=True)
class PhaseScan:
    """The arguments of `filter_phase`; its `period` is the encoding's."""

    phase: np.ndarray
    magnitude: np.ndarray | None
    spacing: tuple[float, ...]
    echo_times: tuple[float, ...] | None
    encoding: Encoding
    grid: Image


def read_scan(
    phase: Sequence[PathLike],
    runtime: Runtime | None = None,
    *,
    magnitude: Sequence[PathLike] = (),
    imaginary: Sequence[PathLike] = (),
    echo_times: Sequence[float] | None = None,
    period: float = 0,
) -> PhaseScan:
    """`phase` names files of phase or complex values, or the real parts if `imaginary` is given."""
    if isinstance(phase, str | Path) or not phase:
        raise InputError("Give the phase as a list of paths: one file or DICOM folder, or a file for each echo.")
    part = "real" if imaginary else "phase"
    first = _read_part(phase, part, runtime)
    if not magnitude and {"magnitude", part} <= {*first.grid.fields.get("parts", ())}:  # in one DICOM series
        magnitude = phase
    for beside in (imaginary, magnitude):
        if not first.keys and len(beside) == len(phase) > 1 and (keys := read_echoes(beside, "", runtime).keys):
            first = _read_part(phase, part, runtime, keys)
    values, times, strengths = first.values, first.echo_times, None
    if imaginary:
        second = _read_beside(first, imaginary, "imaginary", runtime)
        if second.values.shape != values.shape or np.iscomplexobj(values) or np.iscomplexobj(second.values):
            raise InputError(
                f"The real part has shape {values.shape} and the imaginary part {second.values.shape}; "
                "give real numbers of one shape for both."
            )
        values = values.astype(np.complex64)
        values.imag = second.values
    if magnitude:
        second = _read_beside(first, magnitude, "magnitude", runtime)
        strengths = second.values
        times = times or (second.echo_times if strengths.shape == values.shape else None)
    if echo_times:
        # Files that were put in order no longer stand beside the times as given.
        times = tuple(sorted(echo_times) if list(first.keys) != sorted(first.keys) else echo_times)
    encoding = recognise(values, period, likely_radians=first.in_radians)
    return PhaseScan(values, strengths, first.grid.spacing, times, encoding, first.grid)


def read_echoes(given: Sequence[PathLike], part: str, runtime: Runtime | None, keys: Sequence[float] = ()) -> Echoes:
    """Several files are echoes, in the order of their sidecars' times, or else of the echo numbers in their names.

    Failing those, `keys` sorts them like the files that they were listed beside.
    Files with the same echo are coils, and so is a further axis within each file.
    """
    paths = [*map(Path, given)]
    files = [_read_file(path, part, runtime, alone=len(paths) == 1) for path in paths]
    if len(files) == 1:
        # One time for several volumes may be that of all coils, or only that of the first of merged echoes.
        ambiguous = files[0].values.ndim > 3 and len(files[0].echo_times or ()) == 1
        return replace(files[0], echo_times=None) if ambiguous else files[0]
    for path, file in zip(paths, files, strict=True):
        if file.values.shape != files[0].values.shape or not on_same_grid(file.grid, files[0].grid, path):
            raise InputError(f"{path}, of shape {file.values.shape}, is not on the same grid as {paths[0]}.")
    if len({*paths}) < len(paths):
        raise InputError(f"{max(paths, key=paths.count)} is listed twice; give each file once.")
    times = [file.echo_times[0] for file in files if file.echo_times and len(file.echo_times) == 1]
    keys = next((found for found in (times, _echo_numbers(paths), keys) if len(found) == len(files)), ())
    order = keys or range(len(files))
    echoes = [[file.values for file, key in zip(files, order, strict=True) if key == echo] for echo in sorted({*order})]
    kinds = {file.part: path for path, file in zip(paths, files, strict=True)}
    if len(kinds) > 1 and (len(echoes) < len(files) or len(kinds.keys() - {""}) > 1):
        kind = max(kinds)
        other = next(path for each, path in kinds.items() if each != kind)
        raise InputError(f"{kinds[kind]} holds {kind} values and {other} does not; list phase and magnitude apart.")
    if len({*map(len, echoes)}) > 1:
        raise InputError(f"The echoes have {[*map(len, echoes)]} files each; give every echo of one scan and no more.")
    if files[0].values.ndim > (4 if len(echoes[0]) == 1 else 3):
        raise InputError(f"{paths[0]} has shape {files[0].values.shape}, so it is a whole series; give it alone.")
    require_memory(sum(file.values.nbytes for file in files), runtime.memory_limit if runtime else 0)
    values = np.array(echoes).reshape(len(echoes), -1, *files[0].values.shape[-3:]).swapaxes(0, 1)
    return Echoes(
        values[0] if len(values) == 1 else values,
        files[0].grid,
        tuple(sorted({*times})) if keys is times else None,
        all(file.in_radians for file in files),
        max(kinds),
        keys,
    )


def _echo_numbers(paths: Sequence[Path]) -> list[float]:
    numbers = [float(found[-1]) for path in paths if (found := sidecars.ECHO_IN_NAME.findall(path.name))]
    if len(numbers) == len(paths):
        return numbers
    # A shell lists 10 before 2, so paths that differ in one number alone, and in its length, go by its value.
    pieces = itertools.zip_longest(*(re.split(r"(\d+)", str(path)) for path in paths), fillvalue="")
    differing = {piece for piece in pieces if len({*piece}) > 1}
    texts = differing.pop() if len(differing) == 1 else ()
    return [*map(float, texts)] if all(map(str.isdecimal, texts)) and len({*map(len, texts)}) > 1 else []


def _read_part(paths: Sequence[PathLike], part: str, runtime: Runtime | None, keys: Sequence[float] = ()) -> Echoes:
    found = read_echoes(paths, part, runtime, keys)
    if found.part not in ("", part) and not np.iscomplexobj(found.values):
        raise InputError(f"{paths[0]} is marked as a {found.part} image, not as {part}; {REMEDIES[found.part]}.")
    return found


def _read_beside(first: Echoes, paths: Sequence[PathLike], part: str, runtime: Runtime | None) -> Echoes:
    second = _read_part(paths, part, runtime, first.keys)
    if not on_same_grid(second.grid, first.grid, Path(paths[0])):
        raise InputError(
            f"{paths[0]}, of size {second.grid.shape[::-1]}, is not on the grid of the phase, of size "
            f"{first.grid.shape[::-1]}; give files from one scan."
        )
    own, other = first.echo_times, second.echo_times
    if own and other and len(own) == len(other) > 1 and not np.allclose(own, other, atol=0.05):
        raise InputError(f"{paths[0]} has the echo times {other} ms and the phase {own}; give files from one scan.")
    return second


def _read_file(path: Path, part: str, runtime: Runtime | None, *, alone: bool) -> Echoes:
    image = read_image(path, part=part, runtime=runtime)
    fields = image.fields if "parts" in image.fields else sidecars.read_sidecars(path)
    grid = replace(image, voxels=np.broadcast_to(False, image.shape), channels=False)
    times, part = sidecars.echo_times(fields, path, alone=alone), sidecars.part_of(fields.get("ImageType"), path.name)
    return Echoes(image.voxels, grid, times, fields.get("Units") == "rad", part)
