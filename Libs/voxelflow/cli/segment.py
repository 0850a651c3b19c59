"""The `segment` and `refine` commands."""

import argparse
import contextlib
import dataclasses
import sys
from typing import Any

import numpy as np

import voxelflow
from voxelflow.checks import real_array
from voxelflow.cli import images, shell
from voxelflow.cli.label_maps import read_label_map, styled, volume_rows, write_label_map
from voxelflow.cli.preview import save_preview
from voxelflow.files import replacing
from voxelflow.runtime import running
from voxelflow.segmentation.background import chosen_background
from voxelflow.segmentation.result import Segmentation


def run(arguments: argparse.Namespace) -> list[dict[str, Any]]:
    options = shell.options_of(argparse.Namespace(**vars(arguments) | {"background": "auto"}))
    shell.check_outputs(
        [arguments.image, arguments.labels, arguments.mask, arguments.model, *arguments.channel],
        (arguments.output, images.SUFFIXES),
        (arguments.uncertainty, images.SUFFIXES),
        (arguments.preview, (".png",)),
    )
    model = voxelflow.load_model(arguments.model) if arguments.model else voxelflow.LabelModel()
    refining = arguments.command == "refine"
    with running(options) as runtime:
        scan = images.read(arguments.image, runtime)
        channels = [scan, *(images.read_onto(path, scan, runtime) for path in arguments.channel)]
        image = images.stacked(channels)
        marks = read_label_map(arguments.labels, scan, runtime, keep_thin_strokes=not refining)
        mask = read_label_map(arguments.mask, scan, runtime, binary=True).voxels != 0 if arguments.mask else None
        if scan.HasMetaDataKey(images.WAS_2D):
            model = _with_centres_in_3d(model)
        spacing, segments = scan.GetSpacing()[::-1], styled(marks.segments, model)
        background = chosen_background(arguments.background, {each.value: each.name for each in segments})
        options = options.changed(background=background)
        with shell.progress_bar(quiet=arguments.quiet) as progress:
            result = (voxelflow.refine if refining else voxelflow.segment)(
                image,
                marks.voxels,
                spacing=spacing,
                channel_axis=0,
                mask=mask,
                model=model,
                progress=progress,
                **dataclasses.asdict(options),
            )
        if not isinstance(background, str):
            segments = [each for each in segments if each.value != background]
            result.labels[result.labels == background] = 0
        # Every file is complete before the first one takes its place.
        with contextlib.ExitStack() as outputs:
            write_label_map(result.labels, segments, scan, outputs.enter_context(replacing(arguments.output)))
            if arguments.uncertainty:
                images.write(result.uncertainty, scan, outputs.enter_context(replacing(arguments.uncertainty)))
            if arguments.preview:
                strokes = None if refining else marks.voxels
                save_preview(
                    image[0], result, strokes, segments, scan, outputs.enter_context(replacing(arguments.preview))
                )
    if arguments.channel and np.isnan(image[len(images.components(scan)) :]).any():
        marks.hints.append("A channel does not cover the whole image; voxels that it lacks are left unlabelled.")
    shell.note([*marks.hints, *result.hints])
    rows = volume_rows(result.labels, segments, scan)
    if not arguments.quiet:
        sys.stdout.write(_summary(result, rows, with_slices=bool(arguments.uncertainty)))
    return rows


def _with_centres_in_3d(model: voxelflow.LabelModel) -> voxelflow.LabelModel:
    def lifted(group: voxelflow.Group) -> voxelflow.Group:
        if group.star_center is None or (centres := np.atleast_2d(real_array("star_center", group.star_center))).shape[
            1:
        ] != (2,):
            return group
        return dataclasses.replace(group, star_center=np.pad(centres, ((0, 0), (1, 0))))

    return dataclasses.replace(model, groups=[lifted(group) for group in model.groups])


def _summary(result: Segmentation, rows: list[dict[str, Any]], *, with_slices: bool) -> str:
    lines = [
        "{label:5}  {volume_ml:10.2f} mL  {name}".format(**row)
        + " (background, guessed)" * (row["label"] == result.background)
        for row in rows
    ]
    if with_slices:
        slices = (
            f"{axis} = {', '.join(map(str, found))}"
            for axis, found in zip("kji", result.uncertain_slices(), strict=True)
        )
        lines.append(f"Most uncertain slices: {'; '.join(slices)}")
    lines.append(
        f"Gap {result.gap:.2%} after {result.iterations} iterations on {result.device} ({result.device_reason})."
    )
    return "\n".join(lines) + "\n"
