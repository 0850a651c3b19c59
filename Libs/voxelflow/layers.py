"""Segments that may overlap, as a stack of label maps in which each segment has one layer and a value of its own."""

import dataclasses
from collections.abc import Collection, Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike

import voxelflow
from voxelflow.hints import Hint
from voxelflow.imaging.boxes import Box

if TYPE_CHECKING:
    from voxelflow.compute.runtime import Progress
    from voxelflow.slices.filling.api import Filling

Marks = tuple[Box, np.ndarray, np.ndarray]  # a box, which voxels in it are marked, and their values


def renumbered(box: Box, stored: np.ndarray, values: Mapping[int, int]) -> Marks:
    """A stored layer with new `values` for its own. Those not listed become 0."""
    where = stored != 0
    marked = stored[where]
    found = np.zeros(marked.shape, np.min_scalar_type(max(values.values())))
    for old, new in values.items():
        found[marked == old] = new
    return box, where, found


def packed(stored: Iterable[Marks], shape: tuple[int, ...], highest_value: int) -> np.ndarray:
    """Each segment goes into the first layer where it overlaps no other."""
    layers = [np.zeros(shape, np.min_scalar_type(highest_value))]
    for place, (box, where, found) in enumerate(stored):
        if not place:  # nothing is in its way
            layers[0][box][where] = found
            continue
        number = 0
        while found.any():
            if number == len(layers):
                layers.append(np.zeros_like(layers[0]))
            earlier = layers[number][box][where]
            fitting = np.where(np.isin(found, np.unique(found[earlier != 0])), 0, found)
            layers[number][box][where] = earlier | fitting
            found[fitting != 0] = 0
            number += 1
    return np.stack(layers) if len(layers) > 1 else layers[0][None]


def flattened(stored: Iterable[Marks], shape: tuple[int, ...], dtype: DTypeLike, below: Collection[int]) -> np.ndarray:
    """One label map. Where segments overlap the smaller wins, and the values in `below` lose to all others."""
    layers, labels = list(stored), np.zeros(shape, dtype)
    if len(layers) > 1:
        marked = np.concatenate([np.zeros(1, dtype), *(found for _, _, found in layers)])
        values, sizes = np.unique(marked, return_counts=True)
        sizes = np.where(values == 0, np.inf, sizes + np.isin(values, list(below)) * sizes.sum())
    for number, (box, where, found) in enumerate(layers):
        earlier = labels[box][where]
        wins = sizes[values.searchsorted(found)] <= sizes[values.searchsorted(earlier)] if number else True
        labels[box][where] = np.where(wins, found, earlier)
    return labels


def layer_numbers(layers: np.ndarray) -> dict[int, int]:
    """The layer of each label value that has voxels."""
    return {value: number for number, layer in enumerate(layers) for value in np.unique(layer[layer != 0]).tolist()}


def fill_layers(
    layers: np.ndarray, image: Any, *, progress: "Progress", only: Collection[int] | None = None, **keywords: Any
) -> "Filling":
    """`fill_segments` of each layer by itself, so that a segment leaves no hole in one that it overlaps."""
    filled, numbers = np.empty_like(layers), layer_numbers(layers) if only else {}
    hints, converged = list[Hint](), True
    for number, layer in enumerate(layers):
        keywords["only"] = only and [value for value in only if numbers.get(value, 0) == number]
        keywords["progress"] = lambda fraction, done=number: progress((done + fraction) / len(layers))
        result = voxelflow.fill_segments(layer, image, **keywords)
        filled[number], converged = result.labels, converged and result.converged
        hints += result.hints
    return dataclasses.replace(result, labels=filled, hints=tuple(hints), converged=converged)
