"""What the commands that make a label map share."""

import argparse
import dataclasses
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from voxelflow import Segmentation
from voxelflow.cli import outputs
from voxelflow.cli.preview import save_preview
from voxelflow.io import Segment, Segments, write_image, write_segments
from voxelflow.io.folders import SUFFIXES
from voxelflow.solver.model import LabelModel


def check(arguments: argparse.Namespace, *inputs: Path | None) -> None:
    wanted = (arguments.output, SUFFIXES), (arguments.uncertainty, SUFFIXES), (arguments.preview, (".png",))
    outputs.check([arguments.image, arguments.model, *arguments.channel, *inputs], *wanted)


def save(
    arguments: argparse.Namespace, result: Segmentation, found: Segments, image: np.ndarray, strokes: np.ndarray | None
) -> None:
    outputs.save(
        (arguments.output, partial(write_segments, found)),
        (arguments.uncertainty, lambda path: write_image(found.holding(result.uncertainty), path)),
        (arguments.preview, partial(save_preview, image, result, strokes, found)),
    )


def styled(segments: Sequence[Segment], model: LabelModel) -> list[Segment]:
    """The segments of the result, with the model's names and colours. Strokes on groups leave none."""
    group_values = {group.value for group in model.groups}
    labels = ((segment, model.label(segment.value)) for segment in segments if segment.value not in group_values)
    return [dataclasses.replace(s, name=label.name or s.name, color=label.color or s.color) for s, label in labels]


def volume_rows(found: Segments) -> list[dict[str, Any]]:
    labelled, millilitres = found.voxels[found.voxels != 0], float(abs(np.linalg.det(found.affine))) / 1000
    return [
        {"label": s.value, "name": s.name, "volume_ml": int(np.count_nonzero(labelled == s.value)) * millilitres}
        for s in found.segments
    ]
