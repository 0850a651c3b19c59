"""The `interpolate` and `fill` commands."""

import argparse
import contextlib
import dataclasses
import sys
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk  # noqa: N813

import voxelflow
from voxelflow.cli import images, shell
from voxelflow.cli.arguments.slices import AXES
from voxelflow.cli.images import Image
from voxelflow.cli.label_maps import (
    SEGMENTATION_SUFFIX,
    LabelMap,
    placed,
    read_label_map,
    read_layers,
    resampled,
    volume_rows,
    write_label_map,
)
from voxelflow.errors import InputError
from voxelflow.files import replacing
from voxelflow.layers import fill_layers
from voxelflow.runtime import Runtime, running
from voxelflow.slices.plan import acquired_positions, axis_of, is_even


def interpolate(arguments: argparse.Namespace) -> list[dict[str, Any]]:
    options = shell.options_of(arguments)
    if not (arguments.output or arguments.check):
        raise InputError("Give a file to write with -o, or ask for --check.")
    if bool(arguments.labels) != bool(arguments.labels_output) or (arguments.labels and not arguments.output):
        raise InputError("--labels needs both --labels-output and -o, and --labels-output needs --labels.")
    if arguments.output and arguments.output.name.lower().endswith(SEGMENTATION_SUFFIX):
        raise InputError(f"Cannot write the volume to {arguments.output}: that name is for segmentations.")
    outputs = ((path, images.SUFFIXES) for path in (arguments.output, arguments.labels_output))
    shell.check_outputs([arguments.image, arguments.labels], *outputs)
    with running(options) as runtime, shell.progress_bar(quiet=arguments.quiet) as progress:
        scan = images.three_dimensional(images.read_as_stored(arguments.image, runtime, uneven=True), arguments.image)
        if scan.HasMetaDataKey("Segment0_ID"):
            raise InputError(f"{arguments.image} holds segments, which cannot be blended; give it after --labels.")
        channels, geometry = images.components(scan), _geometry(scan, arguments)
        if arguments.image.is_dir() and np.array_equal(channels, channels.clip(-(2**15), 2**15 - 1).round()):
            channels = channels.astype(np.int16)  # DICOM is read as float, in case slices have slopes
        gaps = abs(np.diff(geometry["positions"]))
        uneven = not is_even(geometry["positions"])
        if uneven and options.factor and not options.target_spacing:
            # Files hold even grids only.
            options = options.changed(factor=0, target_spacing=gaps.min() / options.factor)
        keywords: dict[str, Any] = geometry | dataclasses.asdict(options) | {"progress": progress}
        summary: dict[str, Any] = {}
        if arguments.check:
            check = voxelflow.check_interpolation(channels, **keywords)
            if not (arguments.quiet and arguments.output):
                sys.stdout.write(f"{check}\n")
            summary["gain"] = check.gain
        if not arguments.output:
            return [summary]
        marks = _layers_to_keep(arguments.labels, arguments.labels_output, runtime) if arguments.labels else None
        if marks and not images.on_same_grid(marks.grid, scan, arguments.labels):
            if uneven:
                raise InputError(f"The slices are uneven, so {arguments.labels} must be on the image's own grid.")
            marks = placed(marks, scan, arguments.labels)
        result = voxelflow.resample_slices(channels, labels=marks.voxels if marks else None, **keywords)
        step = abs(result.positions[-1] - result.positions[0]) / (len(result.positions) - 1)
        grid = _grid(scan, result.volume.shape[1:], result.axis, step)
        with contextlib.ExitStack() as files:
            volume = result.volume[0] if len(channels) == 1 else np.moveaxis(result.volume, 0, -1)
            images.write(volume, grid, files.enter_context(replacing(arguments.output)))
            if marks and result.labels is not None:
                write_label_map(
                    result.labels, marks.segments, grid, files.enter_context(replacing(arguments.labels_output))
                )
    shell.note(result.hints)
    count, estimated = len(result.acquired), int((~result.acquired).sum())
    if not arguments.quiet:
        sys.stdout.write(f"{count} slices along {AXES[result.axis]}, {step:.4g} mm apart; {estimated} are estimates.\n")
    return [summary | {"slices": count, "estimated": estimated, "spacing_mm": step}]


def _geometry(scan: Image, arguments: argparse.Namespace) -> dict[str, Any]:
    spacing, sizes, positions = scan.GetSpacing()[::-1], scan.GetSize()[::-1], arguments.positions
    axis = (
        AXES.index(arguments.axis)
        if arguments.axis
        else axis_of(None, np.where(np.array(sizes) > 1, spacing, 1e-9).tolist())
    )
    if positions is None and scan.HasMetaDataKey(images.POSITIONS):
        stored = np.array(scan.GetMetaData(images.POSITIONS).split(), float)
        if len(stored) > 1 and not is_even(stored):
            if arguments.axis and axis:
                raise InputError(f"The slices in {arguments.image} are unevenly spaced; interpolate along k first.")
            axis, positions = 0, stored
    positions = acquired_positions(positions, sizes[axis], spacing[axis])
    return {"spacing": spacing, "axis": axis, "positions": positions, "channel_axis": 0}


def _grid(scan: Image, shape: tuple[int, ...], axis: int, step: float) -> Image:
    grid = sitk.Image(shape[::-1], sitk.sitkUInt8)
    grid.SetOrigin(scan.GetOrigin())
    grid.SetDirection(scan.GetDirection())
    grid.SetSpacing([float(step) if 2 - n == axis else old for n, old in enumerate(scan.GetSpacing())])
    if scan.HasMetaDataKey(images.WAS_2D):
        grid.SetMetaData(images.WAS_2D, "")
    return grid


def fill(arguments: argparse.Namespace) -> list[dict[str, Any]]:
    options = shell.options_of(arguments)
    scans = [path for path in (arguments.image, *arguments.channel) if path]
    shell.check_outputs([arguments.labels, arguments.mask, *scans], (arguments.output, images.SUFFIXES))
    with running(options) as runtime, shell.progress_bar(quiet=arguments.quiet) as progress:
        marks, channels = _layers_to_keep(arguments.labels, arguments.output, runtime), []
        if scans:
            scan = images.read(scans[0], runtime)
            marks = _uncropped(marks, scan, scans[0])
            channels = [
                images.onto(scan, marks.grid, scans[0]),
                *(images.read_onto(path, marks.grid, runtime) for path in scans[1:]),
            ]
        spacing = marks.grid.GetSpacing()[::-1]
        result = fill_layers(
            marks.voxels,
            images.stacked(channels) if channels else None,
            spacing=spacing,
            axis=arguments.axis and AXES.index(arguments.axis),
            mask=read_label_map(arguments.mask, marks.grid, runtime, binary=True).voxels if arguments.mask else None,
            only=arguments.only,
            names={segment.value: repr(segment.name) for segment in marks.segments},
            channel_axis=0,
            progress=progress,
            **dataclasses.asdict(options),
        )
        with replacing(arguments.output) as output:
            write_label_map(result.labels, marks.segments, marks.grid, output)
    shell.note(result.hints)
    drawn, filled = (volume_rows(voxels, marks.segments, marks.grid) for voxels in (marks.voxels, result.labels))
    rows = [after | {"drawn_ml": before["volume_ml"]} for before, after in zip(drawn, filled, strict=True)]
    if not arguments.quiet:
        sys.stdout.writelines(
            "{label:5}  {drawn_ml:10.2f} -> {volume_ml:10.2f} mL  {name}\n".format(**row) for row in rows
        )
    return rows


def _layers_to_keep(path: Path, output: Path, runtime: Runtime) -> LabelMap:
    marks = read_layers(path, runtime)
    if len(marks.voxels) > 1 and not output.name.lower().endswith(SEGMENTATION_SUFFIX):
        raise InputError(f"Segments overlap in {path}, which {output} cannot hold; write a {SEGMENTATION_SUFFIX} file.")
    return marks


def _uncropped(marks: LabelMap, scan: Image, path: Path) -> LabelMap:
    """On the scan's grid if they were cropped from it. Any other grid stays: resampling would change what was drawn."""
    to_scan = np.linalg.solve(images.index_to_world(scan), images.index_to_world(marks.grid))
    corner = np.rint(to_scan[:3, 3])
    aligned = np.allclose(to_scan[:3], np.c_[np.eye(3), corner], atol=1e-3)
    covered = (corner >= 0).all() and (corner + marks.grid.GetSize() <= scan.GetSize()).all()
    if not (aligned and covered) or images.on_same_grid(marks.grid, scan, path):
        return marks
    return dataclasses.replace(
        marks, voxels=resampled(marks.voxels, marks.grid, scan, keep_thin_strokes=False), grid=scan
    )
