"""Bringing all atlases onto the scan's grid, without those that do not match it."""

import functools
import threading
from dataclasses import dataclass

import numpy as np

from voxelflow.atlas import votes
from voxelflow.atlas.inputs import CheckedAtlas
from voxelflow.atlas.options import AtlasOptions
from voxelflow.atlas.registration import TIE, Registration, pyramid, register
from voxelflow.atlas.volumes import UNKNOWN, Lattice, Volume, local_contrast
from voxelflow.compute.runtime import Runtime
from voxelflow.errors import InputError
from voxelflow.imaging.boxes import Box
from voxelflow.imaging.intensity import standardised

MARGIN = 4  # voxels around the labels
WINDOW = 8.0  # of the local contrast that patches are compared in, in the smallest voxel sides
LEAST_SIMILARITY = 0.33
SIMILARITY_SHARE, AGREEMENT_SHARE = 0.7, 0.4  # of the median atlas's, below which one is left out
AGREEMENT_VOXELS = 200_000
VOXELS_PER_SLAB = 500_000
BYTES_PER_VOXEL = 120  # of the working region, apart from the atlases


@dataclass(frozen=True)
class AtlasReport:
    """How one atlas fared.

    Attributes
    ----------
    similarity
        The correlation of its local contrasts with the image's around the labels; NaN without registration.
    agreement
        The highest Dice of its labels with another atlas's; NaN if there is none, or its registration failed.
    ambiguous
        Whether one of the two is a thin slab that matches nearly as well at another level of the other.
    """

    name: str
    similarity: float
    agreement: float
    used: bool
    ambiguous: bool = False


@dataclass(frozen=True)
class Aligned:
    """The atlases that are used, as `votes.vote` takes them."""

    box: Box
    images: np.ndarray | None
    labels: np.ndarray
    reports: tuple[AtlasReport, ...]


def contrasts(channels: np.ndarray, known: np.ndarray, steps: np.ndarray) -> np.ndarray:
    return np.stack([local_contrast(channel, known, WINDOW * steps.min(), steps) for channel in channels])


def align(
    scan: Volume, atlases: list[CheckedAtlas], values: list[int], options: AtlasOptions, runtime: Runtime
) -> Aligned:
    if options.registration == "none":
        # They share the scan's voxels, whatever spacing they state.
        fits = [Registration(np.diag([*atlas.grid.steps / scan.grid.steps, 1])) for atlas in atlases]
        similarities, used = np.full(len(atlases), np.nan), np.ones(len(atlases), bool)
    else:
        fits = _register_all(scan, atlases, options, runtime.stage(0, 0.8))
        similarities = np.array([fit.similarity for fit in fits])
        used = (similarities >= LEAST_SIMILARITY) & ~_outliers(similarities, SIMILARITY_SHARE)
    if not used.any():
        raise InputError(
            "No atlas could be registered to the image. They must show the same anatomy in a similar contrast, "
            "with the right spacing and orientation."
        )
    ambiguous = used & [fit.ambiguous for fit in fits]
    if ambiguous.sum() <= used.sum() / 2:
        # It gives way only to atlases that match about as well: a short one from another level has no rival either.
        used &= ~(ambiguous & ((1 - TIE) * similarities <= similarities[used & ~ambiguous].max()))
    kept = np.flatnonzero(used)
    reach = np.hstack([fits[number].reach(atlases[number].labelled.corners) for number in kept])
    box = scan.grid.box_around(reach, MARGIN * scan.grid.steps)
    grid, channels = scan.grid[box], len(scan.values) * (options.fusion == "joint")
    runtime.require_memory(grid.size * (BYTES_PER_VOXEL + len(kept) * (1 + 4 * channels)))
    shape = votes.padded(np.zeros(grid.shape, bool)).shape
    images, labels = np.empty((len(kept), channels, *shape), np.float32), np.empty((len(kept), *shape), np.uint8)

    def bring(place: int) -> None:
        atlas = atlases[kept[place]]
        marked, indices = atlas.labels != 0, np.zeros(atlas.grid.shape, np.uint8)
        indices[np.isnan(atlas.image[0])] = UNKNOWN
        indices[marked] = np.searchsorted(values, atlas.labels[marked])
        image, indices = _warped(standardised(atlas.image[:channels]), indices, atlas.grid, fits[kept[place]], grid)
        labels[place] = votes.padded(indices, UNKNOWN)
        if channels:
            images[place] = votes.padded(contrasts(image, indices != UNKNOWN, grid.steps))

    runtime.map(bring, range(len(kept)))
    agreements = np.full(len(atlases), np.nan)
    agreements[kept] = _agreements(labels)
    astray = _outliers(agreements[kept], AGREEMENT_SHARE)
    labels[astray], used[kept[astray]] = UNKNOWN, False
    runtime.report(1)
    names = (atlas.name for atlas in atlases)
    reports = tuple(
        map(AtlasReport, names, *(column.tolist() for column in (similarities, agreements, used, ambiguous)))
    )
    return Aligned(box, images if channels else None, labels, reports)


def _register_all(
    scan: Volume, atlases: list[CheckedAtlas], options: AtlasOptions, runtime: Runtime
) -> list[Registration]:
    scans = pyramid(scan, scan.grid.steps.min(), max(scan.grid.shape).bit_length())

    caller = threading.current_thread()

    def one(number: int) -> Registration:
        if threading.current_thread() is caller:
            runtime.report(number / len(atlases))
        atlas = atlases[number]
        image = Volume(standardised(atlas.image[:1]), atlas.grid)
        return register(scans, image, atlas.labelled.corners, atlas.rotation, options)

    return runtime.map(one, range(len(atlases)))


def _outliers(figures: np.ndarray, share: float) -> np.ndarray:
    return figures < share * np.quantile(np.nan_to_num(figures), 0.5, method="higher")


def _agreements(labels: np.ndarray) -> np.ndarray:
    """Each pair is compared where both have data."""
    flat = labels.reshape(len(labels), -1)
    voxels = np.flatnonzero(functools.reduce(np.logical_or, ((one != 0) & (one != UNKNOWN) for one in flat)))
    sample = flat[:, voxels[:: len(voxels) // AGREEMENT_VOXELS + 1]]
    known = sample != UNKNOWN
    marked = known & (sample != 0)
    shared = np.array([((sample == one) & marked).sum(1) for one in sample])
    sizes = np.array([(known & one).sum(1) for one in marked])
    with np.errstate(invalid="ignore"):
        dice = 2 * shared / (sizes + sizes.T)
    np.fill_diagonal(dice, np.nan)
    return np.fmax.reduce(dice)


def _warped(
    image: np.ndarray, labels: np.ndarray, own: Lattice, fit: Registration, grid: Lattice
) -> tuple[np.ndarray, np.ndarray]:
    warped_image, warped_labels = np.empty((len(image), *grid.shape), np.float32), np.empty(grid.shape, np.uint8)
    depth, *plane = (slice(0, size) for size in grid.shape)
    thickness = max(1, VOXELS_PER_SLAB // warped_labels[0].size)
    for start in range(0, depth.stop, thickness):
        slab = slice(start, min(start + thickness, depth.stop))
        points = fit.displaced(grid[slab, *plane].points())
        warped_image[:, slab] = Volume(image, own).at(points, fit.affine, extend=True)
        warped_labels[slab] = Volume(labels[None], own).labels_at(points, fit.affine)
    return warped_image, warped_labels
