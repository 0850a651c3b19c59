"""The `segment` and `refine` commands."""

import argparse
import dataclasses
import sys
from typing import Any

import numpy as np

import voxelflow
from voxelflow import Segmentation
from voxelflow.checks import real_array
from voxelflow.cli import inputs, labelled, shell
from voxelflow.compute.runtime import running
from voxelflow.io import Segments
from voxelflow.segmentation.background import chosen_background


def run(arguments: argparse.Namespace) -> list[dict[str, Any]]:
    options = shell.options_of(argparse.Namespace(**vars(arguments) | {"background": "auto"}))
    labelled.check(arguments, arguments.labels, arguments.mask)
    model = voxelflow.load_model(arguments.model) if arguments.model else voxelflow.LabelModel()
    refining = arguments.command == "refine"
    with running(options) as runtime:
        scan = inputs.volume(arguments.image, runtime)
        image = inputs.channels(scan, arguments.channel, runtime)
        groups = [group.value for group in model.groups if group.value]
        marks = inputs.label_map(arguments.labels, scan, runtime, strokes=not refining, groups=groups)
        mask = inputs.mask(arguments.mask, scan, runtime)
        model = _with_centres_in_3d(model) if scan.flat else model
        segments = labelled.styled(marks.segments, model)
        background = chosen_background(arguments.background, {each.value: each.name for each in segments})
        options = options.changed(background=background)
        with shell.progress_bar(quiet=arguments.quiet) as progress:
            result = (voxelflow.refine if refining else voxelflow.segment)(
                image,
                marks.labels,
                spacing=scan.spacing,
                channel_axis=0,
                mask=mask,
                model=model,
                progress=progress,
                **dataclasses.asdict(options),
            )
        if not isinstance(background, str):
            segments = [each for each in segments if each.value != background]
            result.labels[result.labels == background] = 0
        found = Segments.on(scan, result.labels, segments)
        labelled.save(arguments, result, found, image[0], None if refining else marks.labels)
    if arguments.channel and np.isnan(image[scan.voxels.size // image[0].size :]).any():
        shell.note(["A channel does not cover the whole image; voxels that it lacks are left unlabelled."])
    shell.note(result.hints)
    rows = labelled.volume_rows(found)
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
