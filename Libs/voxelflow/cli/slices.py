"""The `interpolate` and `fill` commands."""

import argparse
import dataclasses
import sys
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import voxelflow
from voxelflow.cli import inputs, outputs, shell
from voxelflow.cli.arguments.slices import AXES
from voxelflow.cli.labelled import volume_rows
from voxelflow.compute.runtime import Runtime, running
from voxelflow.errors import InputError
from voxelflow.imaging.axes import axis_of
from voxelflow.io import Image, Segments, images, placing, read_segments, write_image, write_segments
from voxelflow.io.folders import SUFFIXES
from voxelflow.io.segments import SEGMENTATION_SUFFIX, placed, require_room
from voxelflow.layers import fill_layers
from voxelflow.slices.plan import acquired_positions, is_even


def interpolate(arguments: argparse.Namespace) -> list[dict[str, Any]]:
    options = shell.options_of(arguments)
    if not (arguments.output or arguments.check):
        raise InputError("Give a file to write with -o, or ask for --check.")
    if bool(arguments.labels) != bool(arguments.labels_output) or (arguments.labels and not arguments.output):
        raise InputError("--labels needs both --labels-output and -o, and --labels-output needs --labels.")
    if arguments.output and arguments.output.name.lower().endswith(SEGMENTATION_SUFFIX):
        raise InputError(f"Cannot write the volume to {arguments.output}: that name is for segmentations.")
    outputs.check(
        [arguments.image, arguments.labels], (arguments.output, SUFFIXES), (arguments.labels_output, SUFFIXES)
    )
    with running(options) as runtime, shell.progress_bar(quiet=arguments.quiet) as progress:
        scan = inputs.volume(arguments.image, runtime, uneven=True)
        if "Segment0_ID" in scan.fields:
            raise InputError(f"{arguments.image} holds segments, which cannot be blended; give it after --labels.")
        channels, geometry = inputs.channels(scan, (), runtime), _geometry(scan, arguments)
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
        if marks and uneven and not placing.on_same_grid(marks, scan, arguments.labels):
            raise InputError(f"The slices are uneven, so {arguments.labels} must be on the image's own grid.")
        marks = marks and placed(marks, scan, arguments.labels)
        result = voxelflow.resample_slices(channels, labels=marks.voxels if marks else None, **keywords)
        step = abs(result.positions[-1] - result.positions[0]) / (len(result.positions) - 1)
        affine = scan.affine.copy()
        affine[:, 2 - result.axis] *= step / scan.spacing[result.axis]
        grid = scan.holding(result.volume if scan.channels else result.volume[0], affine, channels=scan.channels)
        files = [(arguments.output, partial(write_image, grid))]
        if marks and result.labels is not None:
            files += [
                (arguments.labels_output, partial(write_segments, Segments.on(grid, result.labels, marks.segments)))
            ]
        outputs.save(*files)
    shell.note([*dict.fromkeys(marks.hints if marks else ()), *result.hints])
    count, estimated = len(result.acquired), int((~result.acquired).sum())
    if not arguments.quiet:
        sys.stdout.write(f"{count} slices along {AXES[result.axis]}, {step:.4g} mm apart; {estimated} are estimates.\n")
    return [summary | {"slices": count, "estimated": estimated, "spacing_mm": step}]


def _geometry(scan: Image, arguments: argparse.Namespace) -> dict[str, Any]:
    spacing, sizes, positions = scan.spacing, scan.shape, arguments.positions
    axis = (
        AXES.index(arguments.axis)
        if arguments.axis
        else axis_of(None, np.where(np.array(sizes) > 1, spacing, 1e-9).tolist())
    )
    if positions is None and scan.positions is not None:
        if arguments.axis and axis:
            raise InputError(f"The slices in {arguments.image} are unevenly spaced; interpolate along k first.")
        axis, positions = 0, scan.positions
    positions = acquired_positions(positions, sizes[axis], spacing[axis])
    return {"spacing": spacing, "axis": axis, "positions": positions, "channel_axis": 0}


def fill(arguments: argparse.Namespace) -> list[dict[str, Any]]:
    options = shell.options_of(arguments)
    scans = [path for path in (arguments.image, *arguments.channel) if path]
    outputs.check([arguments.labels, arguments.mask, *scans], (arguments.output, SUFFIXES))
    with running(options) as runtime, shell.progress_bar(quiet=arguments.quiet) as progress:
        marks, image = _layers_to_keep(arguments.labels, arguments.output, runtime), None
        if scans:
            scan = inputs.volume(scans[0], runtime)
            marks = placed(marks, scan, arguments.labels) if _is_part(marks, scan) else marks
            image = inputs.channels(images.placed(scan, marks, scans[0]), scans[1:], runtime)
        result = fill_layers(
            marks.voxels,
            image,
            spacing=marks.spacing,
            axis=arguments.axis and AXES.index(arguments.axis),
            mask=inputs.mask(arguments.mask, marks, runtime),
            only=arguments.only,
            names={segment.value: repr(segment.name) for segment in marks.segments},
            channel_axis=0,
            progress=progress,
            **dataclasses.asdict(options),
        )
        write_segments(found := Segments.on(marks, result.labels, marks.segments), arguments.output)
    shell.note([*marks.hints, *result.hints])
    drawn, filled = volume_rows(marks), volume_rows(found)
    rows = [after | {"drawn_ml": before["volume_ml"]} for before, after in zip(drawn, filled, strict=True)]
    if not arguments.quiet:
        sys.stdout.writelines(
            "{label:5}  {drawn_ml:10.2f} -> {volume_ml:10.2f} mL  {name}\n".format(**row) for row in rows
        )
    return rows


def _layers_to_keep(path: Path, output: Path, runtime: Runtime) -> Segments:
    require_room(marks := read_segments(path, runtime=runtime), output)
    return marks


def _is_part(marks: Segments, scan: Image) -> bool:
    """Whether they are on the scan's voxels, perhaps cropped. Resampling any others would change what was drawn."""
    if marks.shape == scan.shape and (not marks.located or placing.lost_geometry(marks, scan)):
        return True
    matrix, (start, stop) = placing.index_map(marks, scan), placing.extent(marks, scan)
    aligned = np.allclose(matrix[:3], np.c_[np.eye(3), start], atol=1e-3)
    return bool(aligned and (start >= 0).all() and (stop <= scan.shape[::-1]).all())
