"""Matching segments across files. Slicer numbers them in the order they were added, so names come before values."""

import dataclasses
import itertools
import re

import numpy as np

from voxelflow.io import Segment, Segments
from voxelflow.names import name_key


def _own_name(segment: Segment) -> str:
    return "" if re.fullmatch(r"Segment_\d+", segment.name) else name_key(segment.name)


def matched(label_map: Segments, known: dict[int, Segment]) -> Segments:
    """The same map with the values of the `known` segments, to which new ones are added.

    A segment is the known one of its name. Failing that it is the one of its value, unless both have names.
    """
    values: dict[int, int] = {}
    for segment in filter(_own_name, label_map.segments):
        namesakes = (v for v, other in known.items() if _own_name(other) == _own_name(segment))
        if free := [value for value in namesakes if value not in values.values()]:
            values[segment.value] = free[0]
    own = {segment.value for segment in label_map.segments}
    for segment in (segment for segment in label_map.segments if segment.value not in values):
        value, holder = segment.value, known.get(segment.value)
        if holder and (value in values.values() or (_own_name(holder) and _own_name(segment))):
            value = next(value for value in itertools.count(1) if value not in known and value not in own)
        if value not in known or _own_name(segment):
            known[value] = dataclasses.replace(segment, value=value, identifier="")
        values[segment.value] = value
    voxels = label_map.voxels.astype(np.min_scalar_type(max(known, default=0)))
    for old, new in values.items():
        if old != new:
            voxels[label_map.voxels == old] = new
    return dataclasses.replace(label_map, voxels=voxels, segments=[known[values[s.value]] for s in label_map.segments])
