"""The `phase` command."""

import argparse
import contextlib
import dataclasses
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import voxelflow
from voxelflow.cli import images, shell
from voxelflow.cli.label_maps import read_label_map
from voxelflow.cli.phase_files import PhaseScan, read_scan, read_stack
from voxelflow.errors import InputError
from voxelflow.files import replacing
from voxelflow.phase.options import MAPS
from voxelflow.runtime import Runtime, running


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
        shell.check_outputs(
            [*arguments.phase, *arguments.magnitude, *arguments.imaginary, arguments.mask],
            *((path, images.SUFFIXES) for path in files),
        )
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
        # Every file is complete before the first one takes its place.
        with contextlib.ExitStack() as outputs:
            for path, (name, at) in files.items():
                values = result.mask.view(np.uint8) if name == "mask" else getattr(result, name)[at]
                images.write(values, grid, outputs.enter_context(replacing(path)))
    shell.note(result.hints)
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


def _read_mask(path: Path, grid: images.Image, runtime: Runtime) -> np.ndarray:
    if images.read_as_stored(path, runtime).GetDimension() <= 3:
        return read_label_map(path, grid, runtime, binary=True).voxels
    series = read_stack([path], runtime)
    if not images.on_same_grid(series.grid, grid, path):
        raise InputError(f"{path} is a series of masks, so it must be on the grid of the phase.")
    return series.values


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
