"""Comparing segmentations, and combining channels."""

import itertools
from typing import Any

import numpy as np

import voxelflow
from VoxelFlowSlicer.worker.parcels import Parcel
from VoxelFlowSlicer.worker.tasks import Context


def warm(_context: Context) -> Parcel:
    """There is nothing to compile, but SciPy is slow to import."""
    voxelflow.compare(np.eye(2, dtype=int), np.eye(2, dtype=int))
    return {}


def combine(context: Context, **keywords: Any) -> Parcel:
    result = voxelflow.combine_channels(**keywords, **context.hooks)
    names = ("image", "weights", "cnr", "uniform_cnr", "channel_cnrs", "hints")
    return {name: getattr(result, name) for name in names}


def compare(
    context: Context, *, ours: np.ndarray, theirs: np.ndarray, places: list[list[int]], spacing: list[float]
) -> Parcel:
    """The maps have an axis of layers. Each of `places` is a segment's layer in ours, in theirs, and its value."""
    rows: list[tuple[int, Parcel]] = []
    for (layer, their_layer), group in itertools.groupby(sorted(places), lambda place: place[:2]):
        values = [place[2] for place in group]
        pair = (np.where(np.isin(labels, values), labels, 0) for labels in (ours[layer], theirs[their_layer]))
        found = voxelflow.compare(*pair, spacing=spacing, cancel=context.cancel).labels
        rows += ((value, figures.columns) for value, figures in found.items())
        context.progress(len(rows) / len(places))
    return {"rows": sorted(rows, key=lambda row: row[0])}
