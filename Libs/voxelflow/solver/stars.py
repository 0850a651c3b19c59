"""Star shapes: a voxel may belong to the group only if its parent, one step nearer the centre, does."""

import heapq
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from voxelflow import checks
from voxelflow.compute.compiled import allocating_kernel, kernel, kernel_input
from voxelflow.errors import InputError
from voxelflow.solver.model import Group

GOLDEN_RATIO = (5**0.5 - 1) / 2


@dataclass(frozen=True)
class StarTree:
    members: np.ndarray  # bool per label
    parent: np.ndarray  # flat index per voxel; a centre is its own parent


@dataclass(frozen=True)
class StarEdges:
    """The constraints of one tree that can bind, as flat voxel indices."""

    members: np.ndarray
    child: np.ndarray
    parent: np.ndarray
    pinned: np.ndarray  # per voxel: it lies between a seed of the group and the centre
    released: int  # constraints dropped because seeds contradict them


def star_tree(
    group: Group, members: np.ndarray, shape: tuple[int, ...], spacing: tuple[float, ...], mask: np.ndarray | None
) -> StarTree:
    if group.star_center is None:
        raise InputError(f"The star-shaped group {group.labels} needs a star_center.")
    centers = star_centers(group, shape)
    shape_3d, padding = (1, *shape)[-3:], 3 - len(shape)
    centers = np.pad(centers, ((0, 0), (padding, 0)))
    parent = np.arange(np.prod(shape), dtype=np.int32).reshape(shape_3d)
    if group.star == "straight" and len(centers) == 1:
        _straight_parents(tuple(map(int, centers[0])), parent)
    else:
        metric = np.ones(shape, np.float32) if group.star_metric is None else group.star_metric
        metric = kernel_input(checks.as_3d(checks.array_of_shape("star_metric", metric, shape)), np.float32)
        if not 0 < metric.min() <= metric.max() < np.inf:
            raise InputError("star_metric must be positive and finite everywhere.")
        sources = kernel_input(np.ravel_multi_index(centers.T, shape_3d), np.int64)
        _geodesic_parents(metric, (1.0, *spacing)[-3:], sources, parent.reshape(-1))
    parent = parent.reshape(-1)
    if mask is not None:
        _skip_masked(parent, mask.ravel())
    return StarTree(members > 0, parent)


def star_centers(group: Group, shape: tuple[int, ...]) -> np.ndarray:
    centers = np.atleast_2d(np.rint(checks.real_array("star_center", group.star_center)))  # type: ignore[arg-type]
    if centers.shape[1:] != (len(shape),) or not centers.size or not ((centers >= 0) & (centers < shape)).all():
        raise InputError(f"star_center must be the array indices of a point, or of several, inside the shape {shape}.")
    return centers.astype(int)


@kernel
def _straight_parents(center: tuple[int, ...], parent: np.ndarray) -> None:
    """Step towards the centre along each axis as often as the ray's slope says.

    A fixed rounding threshold would bend all rays towards a few directions. One that varies evenly from
    shell to shell keeps them within a few voxels of straight lines.
    """
    depth, height, width = parent.shape
    for k in range(depth):
        for j in range(height):
            for i in range(width):
                dk, dj, di = k - center[0], j - center[1], i - center[2]
                shell = max(abs(dk), abs(dj), abs(di))
                threshold = shell * (shell * GOLDEN_RATIO % 1)
                step_k, step_j = (dk > threshold) - (dk < -threshold), (dj > threshold) - (dj < -threshold)
                parent[k, j, i] -= (step_k * height + step_j) * width + (di > threshold) - (di < -threshold)


@allocating_kernel
def _geodesic_parents(metric: np.ndarray, spacing: tuple[float, ...], sources: np.ndarray, parent: np.ndarray) -> None:
    """Dijkstra's shortest-path forest over 26 neighbours."""
    depth, height, width = metric.shape
    distance = np.full(metric.size, np.inf)
    queue = [(0.0, source) for source in sources]
    for source in sources:
        distance[source] = 0
    while queue:
        reached, voxel = heapq.heappop(queue)
        if reached > distance[voxel]:
            continue
        k, j, i = voxel // (height * width), voxel // width % height, voxel % width
        for nk in range(max(k - 1, 0), min(k + 2, depth)):
            for nj in range(max(j - 1, 0), min(j + 2, height)):
                for ni in range(max(i - 1, 0), min(i + 2, width)):
                    neighbour = (nk * height + nj) * width + ni
                    if distance[neighbour] > reached:
                        step = (
                            ((nk - k) * spacing[0]) ** 2 + ((nj - j) * spacing[1]) ** 2 + ((ni - i) * spacing[2]) ** 2
                        )
                        through = reached + np.sqrt(step) * (metric[k, j, i] + metric[nk, nj, ni])
                        if through < distance[neighbour]:
                            distance[neighbour], parent[neighbour] = through, voxel
                            heapq.heappush(queue, (through, neighbour))


def _skip_masked(parent: np.ndarray, inside: np.ndarray) -> None:
    """Let lines of sight cross masked voxels."""
    voxels = np.flatnonzero(~inside[parent])
    while len(voxels := voxels[~inside[parent[voxels]] & (parent[parent[voxels]] != parent[voxels])]):
        parent[voxels] = parent[parent[voxels]]
    roots = np.flatnonzero(~inside | ~inside[parent])
    parent[roots] = roots


def with_ancestors(parent: np.ndarray, chosen: np.ndarray, passable: np.ndarray | bool) -> np.ndarray:
    """The chosen voxels, and those on their way to the centre as far as it is passable."""
    chosen, passable, frontier = chosen.copy(), np.broadcast_to(passable, chosen.shape), np.flatnonzero(chosen)
    while len(frontier):
        parents = parent[frontier]
        frontier = np.unique(parents[passable[parents] & ~chosen[parents]])
        chosen[frontier] = True
    return chosen


def star_edges(tree: StarTree, may_join: np.ndarray, may_leave: np.ndarray) -> StarEdges:
    """The edges of a tree, given which voxels may be in the group and which may be outside it."""
    may_join, may_leave = may_join.ravel(), may_leave.ravel()
    pinned = with_ancestors(tree.parent, may_join & ~may_leave, may_join)
    child = np.flatnonzero(may_join)
    parent = tree.parent[child]
    contradicted = pinned[child] & ~may_join[parent]
    binding = (child != parent) & may_leave[parent] & ~contradicted
    return StarEdges(tree.members, child[binding], parent[binding], pinned, int(contradicted.sum()))


def repair(labels: np.ndarray, stars: list[StarEdges], preference: Callable[[np.ndarray], np.ndarray]) -> int:
    """Make rounded labels star-shaped, in place, and count the voxels where that is impossible.

    `preference(voxels)` is (voxels, labels), highest for the best label and -inf for forbidden ones.
    A voxel cut off from the centre leaves the group, unless a seed needs it: then its parent joins.
    """
    flat = labels.reshape(-1)
    if not stars:
        return 0
    membership = np.array([star.members for star in stars])
    stars_changed = (membership[:, :, None] != membership[:, None, :]).sum(0)
    pinned = np.array([star.pinned for star in stars])
    departures = np.zeros(flat.shape, np.uint16)  # capping these ends a tug of war between stars

    def broken(star: StarEdges) -> np.ndarray:
        return np.flatnonzero(star.members[flat[star.child]] & ~star.members[flat[star.parent]])

    def move(voxels: np.ndarray, wanted: np.ndarray) -> np.ndarray:
        keeps_pins = ~(pinned[:, voxels].T @ ~membership)
        scores = np.where(wanted & keeps_pins, preference(voxels) - 2.0 * stars_changed[flat[voxels]], -np.inf)
        possible = scores.max(1) > -np.inf
        flat[voxels[possible]] = scores.argmax(1)[possible]
        return possible

    moved = True
    while moved:
        moved = False
        for number, star in enumerate(stars):
            while len(edges := broken(star)):
                children = star.child[edges]
                left = departures[children] < 2 * len(stars)
                left[left] = move(children[left], ~star.members)
                departures[children[left]] += 1
                parents = star.parent[edges[~left]]
                joined = move(parents, star.members)
                pinned[number, parents[joined]] = True
                if not (left.any() or joined.any()):
                    break
                moved = True
    return sum(star.released + len(broken(star)) for star in stars)
