"""The best-contrast combination of volumes in the scene."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from MaxFlowSegLib.automatic.cases import checked_volumes, require_readable
from MaxFlowSegLib.automatic.report import Report
from MaxFlowSegLib.automatic.settings import CombineSettings
from voxelflow.errors import InputError
from VoxelFlowSlicer.i18n import tr as _
from VoxelFlowSlicer.oneshot import OneShot
from VoxelFlowSlicer.scene import segments, sequences
from VoxelFlowSlicer.scene.grid import Grid, Node
from VoxelFlowSlicer.scene.tables import add_table
from VoxelFlowSlicer.scene.volumes import add_volume, read_channels
from VoxelFlowSlicer.worker.client import Worker
from VoxelFlowSlicer.worker.parcels import Parcel

WARM_UP = "measures.warm"


def combine(worker: Worker, given: Any, segmentation: Node, settings: CombineSettings) -> OneShot[Report]:
    """On the first volume's grid. Every component of a vector volume, and every item of a sequence, is a channel."""
    volumes, options = checked_volumes(given), settings.all_options()
    require_readable(segmentation)
    grid = Grid(volumes[0])
    parts = [_channels(volume, grid) for volume in volumes]
    names = [
        f"{sequences.whole(volume).GetName()} {number}" if len(part) > 1 else volume.GetName()
        for volume, part in zip(volumes, parts, strict=True)
        for number in range(1, len(part) + 1)
    ]
    if len(names) < 2:
        raise InputError(_("There is only one channel; add extra channels to combine."))
    ids = _painted(segmentation, settings)
    labels = segments.read_labels(segmentation, {each: value for value, each in enumerate(ids, 1)}, grid)
    for value, each in enumerate(ids, 1):
        if np.count_nonzero(labels == value) <= len(names):
            message = _("Paint more voxels of '{name}' than there are channels, within the volume.")
            raise InputError(message.format(name=segments.segment_of(segmentation, each).GetName()))
    request = {"image": np.concatenate(parts), "labels": labels, "tissues": [1, 2], "noise": 3 if ids[2:] else None}
    job = worker.submit("measures.combine", request | options)
    return OneShot(job, [*volumes, segmentation], lambda reply: _write(reply, names, volumes[0], grid))


def _painted(segmentation: Node, settings: CombineSettings) -> list[str]:
    """Bright, dark and perhaps noise. Tissues that were not chosen are the other visible segments, if no more."""
    present = segments.segment_ids(segmentation)
    bright, dark, noise = (each if each in present else "" for each in (settings.bright, settings.dark, settings.noise))
    others = [each for each in segments.visible_ids(segmentation) if each not in (bright, dark, noise)]
    if len(others) == [bright, dark].count(""):
        bright, dark = bright or others.pop(0), dark or others.pop(0)
    if not (bright and dark) or len({bright, dark, noise}) < 3:
        raise InputError(_("Paint two tissues, and choose which is to be bright and which dark. Noise needs a third."))
    return [each for each in (bright, dark, noise) if each]


def _channels(volume: Node, grid: Grid) -> np.ndarray:
    whole = sequences.whole(volume)
    return read_channels([volume] if whole is volume else sequences.items_of(whole), grid, proxy=volume)


def _write(reply: Parcel, names: Sequence[str], first: Node, grid: Grid) -> Report:
    known, notes = np.isfinite(reply["image"]), list(reply["hints"])
    if not known.all():
        notes.append(_("The combined volume is 0 where a channel has no data."))
    name = _("{name} combined").format(name=sequences.whole(first).GetName())
    volume = add_volume(np.where(known, reply["image"], 0), grid, name)
    lines = [
        *zip(names, reply["weights"].tolist(), reply["channel_cnrs"].tolist(), strict=True),
        (_("Uniform average"), math.nan, reply["uniform_cnr"]),
        (_("Combined"), math.nan, reply["cnr"]),
    ]
    titles = {"channel": _("Channel"), "weight": _("Weight"), "cnr": _("CNR")}
    rows = [dict(zip(titles, line, strict=True)) for line in lines]
    table = add_table(rows, titles, _("{name} weights").format(name=volume.GetName()))
    summary = _("CNR {cnr:.3g}; the uniform average has {uniform_cnr:.3g}.").format(**reply)
    return Report(table, rows, [summary, *notes], volume=volume)
