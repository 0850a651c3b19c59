"""The `phase` command."""

import argparse
import contextlib
import dataclasses
import sys
import zlib
from collections.abc import Collection, Iterator
from functools import partial
from pathlib import Path

import numpy as np

import voxelflow
from voxelflow.cli import inputs, outputs, shell
from voxelflow.compute.runtime import Runtime, running
from voxelflow.errors import InputError, rewording
from voxelflow.io import Image, read_image, read_scan, write_image
from voxelflow.io.folders import SUFFIXES
from voxelflow.io.phase import PhaseScan
from voxelflow.io.placing import on_same_grid
from voxelflow.phase.options import MAPS


@rewording("option", "--{}".format)
def run(arguments: argparse.Namespace) -> list[dict[str, object]]:
    options = shell.options_of(arguments)
    with _folder(arguments.output), running(options) as runtime:
        scan = read_scan(
            arguments.phase,
            runtime,
            magnitude=arguments.magnitude,
            imaginary=arguments.imaginary,
            echo_times=arguments.echo_times,
            period=options.period,
        )
        names = _wanted(arguments.maps, scan)
        files = {arguments.output / f"{stem}.{arguments.format}": (name, at) for stem, name, at in _files(names, scan)}
        outputs.check(
            [*arguments.phase, *arguments.magnitude, *arguments.imaginary, arguments.mask],
            *((path, SUFFIXES) for path in files),
        )
        strangers = _strangers(files)
        with shell.progress_bar(quiet=arguments.quiet) as progress:
            result = voxelflow.filter_phase(
                scan.phase,
                scan.magnitude,
                spacing=scan.spacing,
                mask=_read_mask(arguments.mask, scan.grid, runtime) if arguments.mask else None,
                echo_times=scan.echo_times,
                progress=progress,
                **dataclasses.asdict(options.changed(period=scan.encoding.period)),
            )
        summary, grid, encoding = _summary(scan), scan.grid, scan.encoding.name
        del scan  # writing needs the room
        shell.note([*map(outputs.keep_copy, strangers)])
        outputs.save(*((path, partial(_write, getattr(result, name)[at], grid)) for path, (name, at) in files.items()))
    shell.note([*grid.hints, *result.hints])
    if not arguments.quiet:
        sys.stdout.write(
            f"{summary}Filtered at a scale of {result.scale:.3g} mm on {result.device} ({result.device_reason}).\n"
            f"Saved in {arguments.output}: {', '.join(names)}.\n"
        )
    return [{"encoding": encoding, "scale_mm": result.scale}]


@contextlib.contextmanager
def _folder(path: Path) -> Iterator[None]:
    """Make the folder if need be, and leave no empty one behind."""
    is_new = not path.is_dir()
    try:
        path.mkdir(exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make the folder {path}: {error.strerror}.") from error
    try:
        yield
    finally:
        if is_new and not any(path.iterdir()):
            path.rmdir()


def _wanted(names: list[str] | None, scan: PhaseScan) -> list[str]:
    lacking = {} if scan.echo_times else {"frequency": "--echo-times"}
    if scan.magnitude is None and not np.iscomplexobj(scan.phase):
        lacking |= {"swi": "--magnitude", "mip": "--magnitude"}
    if refused := sorted(lacking.keys() & (names or ())):
        raise InputError(f"The map {refused[0]} needs {lacking[refused[0]]}.")
    return names or [name for name in MAPS if name not in lacking and (name != "combined" or scan.phase.ndim > 3)]


def _read_mask(path: Path, grid: Image, runtime: Runtime) -> np.ndarray | None:
    series = read_image(path, runtime=runtime)
    if series.voxels.ndim == 3 + series.channels:
        return inputs.mask(path, grid, runtime)
    if not on_same_grid(series, grid, path):
        raise InputError(f"{path} is a series of masks, so it must be on the grid of the phase.")
    return series.voxels


def _seal(values: np.ndarray) -> str:
    """For a map's header. By it, a later run knows the file for ours, and unedited."""
    return f"VoxelFlow {zlib.crc32(np.ascontiguousarray(values).data):08x}"


def _write(values: np.ndarray, grid: Image, path: Path) -> None:
    write_image(dataclasses.replace(grid.holding(values), fields={"descrip": _seal(values)}), path)


def _strangers(paths: Collection[Path]) -> list[Path]:
    """The files in the way that lack a seal. If every map is there, they are an earlier run's, and can be set aside."""

    def is_sealed(path: Path) -> bool:
        with contextlib.suppress(InputError):
            return (image := read_image(path)).fields.get("descrip") == _seal(image.voxels)
        return False

    found = [path for path in paths if path.exists() and not is_sealed(path)]
    if found and not all(path.exists() for path in paths):
        raise InputError(f"{found[0]} is not a map as VoxelFlow wrote it; move it, or choose another folder.")
    return found


def _files(names: list[str], scan: PhaseScan) -> Iterator[tuple[str, str, tuple[int, ...]]]:
    """Each file's stem, its map, and its index in that. Echoes get a file each, as in BIDS, so Slicer opens them."""
    counts = scan.phase.shape[:-3]
    axes: tuple[str, ...] = ("coil", "echo")
    if len(counts) == 1:
        axes = ("volume",) if not scan.echo_times else axes if len(scan.echo_times) == 1 else axes[1:]
    for name in names:
        for index in np.ndindex(counts if name in ("background", "local") else ()):
            yield name + "".join(f"_{axis}-{n + 1}" for axis, n in zip(axes, index, strict=False)), name, index


def _summary(scan: PhaseScan) -> str:
    times = f" Echo times: {', '.join(f'{time:g}' for time in scan.echo_times)} ms." if scan.echo_times else ""
    return f"Read the phase as {scan.encoding.name}, in an array of shape {scan.phase.shape}.{times}\n"
