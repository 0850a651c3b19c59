"""Star shapes for segmentation: centres from the strokes, and paths that follow the image."""

import dataclasses

import numpy as np
from scipy import ndimage

from voxelflow import checks
from voxelflow.errors import InputError
from voxelflow.imaging.boxes import bounding_box
from voxelflow.segmentation.strokes import Region
from voxelflow.segmentation.tile_costs import SeededCosts
from voxelflow.solver.model import Group
from voxelflow.solver.stars import StarTree, star_centers, star_tree, with_ancestors
from voxelflow.solver.terms import members_of


def centres_of(group: Group, shape: tuple[int, ...]) -> np.ndarray:
    """The group's given centres, as (3, n) indices into the whole volume."""
    if group.star_center is None:
        return np.zeros((3, 0), int)
    return np.pad(star_centers(group, shape), ((0, 0), (3 - len(shape), 0))).T


def centres_from_strokes(group: Group, voxels: np.ndarray, region: Region, found: np.ndarray) -> np.ndarray:
    """A geodesic star grows from all its strokes. A straight one takes their middle, if the group encloses it."""
    if group.star == "geodesic":
        return voxels
    middle = np.rint(voxels.mean(1, keepdims=True)).astype(int)
    enclosed = ndimage.binary_fill_holes(np.atleast_1d(found.squeeze())).reshape(found.shape)
    if enclosed[tuple(middle)] and (region.inside is None or region.inside[tuple(middle)]):
        return middle
    return voxels[:, [np.linalg.norm((voxels - middle).T * region.spacing, axis=1).argmin()]]


def star_in_region(
    group: Group,
    centres: np.ndarray,
    shape: tuple[int, ...],
    region: Region,
    edges: np.ndarray,
    plausible: np.ndarray,
    costs: SeededCosts,
) -> StarTree:
    """The tree, over the voxels that the group might want and those between them and the centre.

    The group is barred from all others, which spares the solver their constraints. Within them every nearby label
    becomes a candidate, so that only seeds can contradict the shape.
    """
    grid, candidates = costs.grid, costs.candidates
    if (centres < 0).any() or (grid.shape <= centres.T).any():
        raise InputError("A star's centre lies outside the mask; move it inside.")
    members = members_of(group, candidates.shape[1])
    plausible[tuple(centres)] = True
    box = bounding_box(plausible)
    low, high = np.array([(side.start, side.stop) for side in box]).T
    reached = candidates.reshape(*grid.counts, -1)[tuple(map(slice, low // grid.sides, -(-high // grid.sides)))]
    reached |= reached.any((0, 1, 2)) | (members > 0)

    metric = None
    if group.star_metric is not None:
        metric = checks.as_3d(checks.array_of_shape("star_metric", group.star_metric, shape))[region.box][box]
    elif group.star == "geodesic":
        metric = 1 / np.maximum(edges[box], 0.01) ** 2
    local = dataclasses.replace(group, star_center=centres.T - low, star_metric=metric)
    inside = None if region.inside is None else region.inside[box]
    tree = star_tree(local, members, tuple((high - low).tolist()), tuple(region.spacing.tolist()), inside)
    parent = np.arange(np.prod(grid.shape), dtype=np.int32).reshape(grid.shape)
    parent[box] = parent[box].ravel()[tree.parent].reshape(parent[box].shape)
    costs.bar(tree.members, ~with_ancestors(parent.ravel(), plausible.ravel(), True).reshape(grid.shape))
    return StarTree(tree.members, parent.ravel())
