"""Mean and joint label fusion (Wang et al. 2013) of registered atlases, at the voxels where they leave any doubt."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from voxelflow.atlas.volumes import UNKNOWN
from voxelflow.compute.compiled import kernel, kernel_input
from voxelflow.compute.runtime import Runtime

CANDIDATES = 4  # labels kept per voxel
PATCH_RADIUS, SEARCH_RADIUS = 2, 1  # in the smallest voxel sides
BORDER = 2 * PATCH_RADIUS + SEARCH_RADIUS
SHARPNESS, RIDGE = 2, 0.05
OUTSTANDING = 0.2  # of the mean atlas's error
LEAST_WEIGHT = 1e-3  # breaks ties, and lets an atlas that alone covers a voxel decide it
PATCH_VALUES_PER_TASK, VOXELS_PER_TASK = 1_000_000, 20_000


@dataclass(frozen=True)
class Votes:
    """`P(x in L)`: certain outside `voxels`, and shared among a few candidates at each of them."""

    settled: np.ndarray  # label indices; UNKNOWN where no atlas reaches
    voxels: np.ndarray  # flat indices
    labels: np.ndarray  # (voxels, CANDIDATES), the likeliest first
    shares: np.ndarray  # the same; 0 marks an unused place


def padded(volume: np.ndarray, value: int = 0) -> np.ndarray:
    """With a border in which patches and searches need no bounds checks."""
    return np.pad(volume, [(0, 0)] * (volume.ndim - 3) + _border(volume.shape[-3:]), constant_values=value)


def _border(shape: tuple[int, ...]) -> list[tuple[int, int]]:
    return [(BORDER, BORDER) if size > 1 else (0, 0) for size in shape]


def vote(scan: np.ndarray, images: np.ndarray | None, labels: np.ndarray, steps: np.ndarray, runtime: Runtime) -> Votes:
    """`scan` holds local contrasts (channels, k, j, i). The atlases' `images` and `labels` are `padded` and stacked.

    Without `images`, all atlases count the same.
    """
    shape, count = labels.shape[1:], len(labels)
    inner = tuple(slice(before, size - before) for size, (before, _) in zip(shape, _border(shape), strict=True))
    scale = (np.array(shape) > 1) * steps.min() / steps
    patch_radii, search_radii = (np.floor(radius * scale + 0.6).astype(int) for radius in (PATCH_RADIUS, SEARCH_RADIUS))
    patch, search = _offsets(patch_radii, shape), _offsets(search_radii, shape)

    settled, highest = labels.min(0), np.zeros(shape, np.uint8)
    for one in labels:
        np.maximum(highest, one + np.uint8(1), out=highest)  # UNKNOWN wraps around to 0
    reach = 2 * search_radii + 1
    doubtful = ndimage.maximum_filter(highest, reach) - np.uint8(1) != ndimage.minimum_filter(settled, reach)
    doubtful &= settled != UNKNOWN

    # Each patch votes for all its voxels, so every other centre is enough.
    lattice = np.zeros(shape, bool)
    lattice[inner][tuple(slice(None, None, 2 if radius else 1) for radius in patch_radii)] = True
    centres = np.flatnonzero(lattice & ndimage.maximum_filter(doubtful, 2 * patch_radii + 1))
    weights, shifts = np.ones((len(centres), count), np.float32), np.zeros((len(centres), count), np.int32)
    if images is not None:
        fixed, moving = kernel_input(padded(scan), np.float32).ravel(), kernel_input(images, np.float32)
        entries = (patch + settled.size * np.arange(len(scan))[:, None]).ravel()

        def weigh(start: int, stop: int) -> None:
            errors = np.empty((stop - start, count, len(entries)), np.float32)
            _match(fixed, moving.reshape(count, -1), centres[start:stop], entries, search, shifts[start:stop], errors)
            weights[start:stop] = _joint_weights(errors, labels.reshape(count, -1)[:, centres[start:stop]].T == UNKNOWN)

        runtime.map_ranges(weigh, len(centres), PATCH_VALUES_PER_TASK // (count * len(entries)))
    runtime.report(0.7)

    centre_at, voxels = np.full(settled.size, -1, np.int32), np.flatnonzero(doubtful)
    centre_at[centres] = np.arange(len(centres))
    chosen, shares = np.zeros((len(voxels), CANDIDATES), np.uint8), np.zeros((len(voxels), CANDIDATES), np.float32)
    flat = kernel_input(labels, np.uint8).reshape(count, -1)

    def tally(start: int, stop: int) -> None:
        part, totals = slice(start, stop), np.zeros(UNKNOWN + 1, np.float32)
        _tally(flat, voxels[part], patch, centre_at, weights, shifts, totals, chosen[part], shares[part])

    runtime.map_ranges(tally, len(voxels), VOXELS_PER_TASK)
    decided = shares[:, 0] > 0
    shares = shares[decided]
    return Votes(
        settled[inner], np.flatnonzero(doubtful[inner])[decided], chosen[decided], shares / shares.sum(1)[:, None]
    )


def _offsets(radii: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Flat offsets of a box's voxels, in increasing order."""
    return (np.indices(2 * radii + 1).reshape(3, -1).T - radii) @ np.array([shape[1] * shape[2], shape[2], 1])


def _joint_weights(errors: np.ndarray, absent: np.ndarray) -> np.ndarray:
    """Those of least expected error, given that atlases whose patches err alike also mislabel alike."""
    count = errors.shape[1]
    together = (errors @ errors.swapaxes(1, 2) / errors.shape[2]).astype(float) ** SHARPNESS
    # The ridge evens out the weights, so it must fade where one atlas is far better than the rest.
    own = together.diagonal(axis1=1, axis2=2)
    typical = (own * ~absent).sum(1) / (~absent).sum(1).clip(1)
    fading = ((own + absent).min(1) + 1e-9) / (OUTSTANDING * typical + 1e-9)
    together += np.eye(count) * (RIDGE * fading.clip(0.01, 1)[:, None] ** 2 + 1e4 * absent)[:, None]
    weights = np.linalg.solve(together, np.ones((count, 1)))[..., 0]
    return weights / weights.sum(1)[:, None] + LEAST_WEIGHT


@kernel
def _match(
    scan: np.ndarray,
    images: np.ndarray,
    centres: np.ndarray,
    patch: np.ndarray,
    search: np.ndarray,
    shifts: np.ndarray,
    errors: np.ndarray,
) -> None:
    """Per centre and atlas: the shift of the closest patch, and its absolute errors."""
    for atlas in range(len(images)):
        image = images[atlas]
        for c in range(len(centres)):
            row, best, least = errors[c, atlas], 0, np.float32(np.inf)
            for p in range(len(patch)):
                row[p] = scan[np.uint64(centres[c] + patch[p])]
            for shift in search:
                total, at = np.float32(0), centres[c] + shift
                for p in range(len(patch)):
                    difference = row[p] - image[np.uint64(at + patch[p])]
                    total += difference * difference
                if total < least or (total == least and shift == 0):
                    best, least = shift, total
            shifts[c, atlas] = best
            for p in range(len(patch)):
                row[p] = abs(row[p] - image[np.uint64(centres[c] + best + patch[p])])


@kernel
def _tally(
    labels: np.ndarray,
    voxels: np.ndarray,
    patch: np.ndarray,
    centre_at: np.ndarray,
    weights: np.ndarray,
    shifts: np.ndarray,
    totals: np.ndarray,
    chosen: np.ndarray,
    shares: np.ndarray,
) -> None:
    for v in range(len(voxels)):
        top = 0
        for offset in patch:
            c = centre_at[voxels[v] + offset]
            for atlas in range(len(labels) if c >= 0 else 0):
                label = labels[atlas, voxels[v] + shifts[c, atlas]]
                if label != UNKNOWN:
                    totals[label] += weights[c, atlas]
                    top = max(top, int(label))
        for place in range(chosen.shape[1]):
            for label in range(top + 1):
                if totals[label] > shares[v, place]:
                    chosen[v, place], shares[v, place] = label, totals[label]
            totals[chosen[v, place]] = 0
        for label in range(top + 1):
            totals[label] = 0
