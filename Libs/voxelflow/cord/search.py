"""Candidates for the cord: smooth tracks of even ellipses, each inside the canal's dark wall."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import fft, ndimage

from voxelflow.compute.runtime import Runtime
from voxelflow.cord.scan import CordScan

# Half-width and half-depth in mm, and turn in radians: from the thoracic cord to the cervical enlargement.
ELLIPSES = np.array(
    [(3.6, 2.9, 0), (4.5, 3.0, 0), (4.6, 4.1, 0), (5.4, 4.6, 0), (6.3, 5.1, 0), (7.6, 4.4, 0)]
    + [(width, depth, turn) for width, depth in ((5.5, 3.7), (6.4, 3.3), (6.8, 4.1)) for turn in (-0.4, 0, 0.4)]
)
# The search works on pixels of 1 mm.
REACH, TRACKS_APART = 15, 6
CLICK_REACHES = (7.5, 4, 1.5)  # from a click to the centre; narrowing
MAX_SLOPE, SLOPE_COST = 1.0, 4.0
TRACKS_PER_RING, LOWEST_GAIN = 3, -8


@dataclass(frozen=True)
class Track:
    """Per slice: the centre in mm from the first pixel, the best of `ELLIPSES`, and roughly the log odds of a cord."""

    centres: np.ndarray
    ellipses: np.ndarray
    scores: np.ndarray
    dark_ring: bool


def find_tracks(scan: CordScan, click: np.ndarray | None, runtime: Runtime) -> list[Track]:
    """The best few with a bright ring and with a dark one. With a `click`, the best within each reach of it."""
    slices = np.arange(scan.channels.shape[1])
    found = runtime.map(lambda k: _best_channel(scan.channels[:, k], scan.spacing[1:]), slices.tolist())
    tracks = []
    for ring in range(2):
        scores, ellipses = (np.array([maps[part][ring] for maps in found]) for part in range(2))
        gains = scores.clip(LOWEST_GAIN)
        for centres in (
            _paths_apart(gains, scan.spacing[0]) if click is None else _paths_near(click, gains, scan.spacing)
        ):
            runtime.check_cancelled()
            tracks.append(Track(centres, ELLIPSES[ellipses[slices, *centres.T]], scores[slices, *centres.T], ring == 1))
    return tracks


def _paths_apart(gains: np.ndarray, gap: float) -> Iterator[np.ndarray]:
    for _ in range(TRACKS_PER_RING):
        yield (centres := _best_path(gains.copy(), gap))
        for plane, centre in zip(gains, centres, strict=True):
            plane[tuple(slice(max(at - TRACKS_APART, 0), at + TRACKS_APART + 1) for at in centre)] = LOWEST_GAIN


def _paths_near(click: np.ndarray, gains: np.ndarray, spacing: np.ndarray) -> Iterator[np.ndarray]:
    away = np.hypot(*(np.indices(gains.shape[1:]) - (click * spacing)[1:, None, None]))
    for reach in CLICK_REACHES:
        gains[round(click[0]), away > reach] = -np.inf
        yield _best_path(gains.copy(), spacing[0])


def _best_channel(planes: np.ndarray, spacing: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    scores, ellipses = map(np.array, zip(*(_scores(plane, spacing) for plane in planes), strict=True))
    return scores.max(0), np.take_along_axis(ellipses, scores.argmax(0)[None], 0)[0]


def _scores(plane: np.ndarray, spacing: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For a bright ring and for a dark one: each pixel's score, and the ellipse that fits best there."""
    size = tuple(((np.array(plane.shape) - 1) * spacing).astype(int) + 1)
    plane = ndimage.gaussian_filter(plane, 0.55 / spacing)
    plane = ndimage.affine_transform(plane, np.diag(1 / spacing), output_shape=size, order=1, mode="nearest")
    slopes = np.array(np.gradient(plane))
    steepness = np.hypot(*slopes)
    floor = 0.1 * steepness.mean() + 1e-6
    usual = ndimage.uniform_filter(steepness, 17) + floor
    # A geometric mean follows the noise rather than the strongest edges, so a faint ring still counts in full.
    quiet = np.exp(ndimage.uniform_filter(np.log(steepness + 0.1 * floor), 11))
    directions = slopes / np.hypot(steepness, 0.35 * quiet)
    padded = tuple(fft.next_fast_len(length + 2 * REACH, real=True) for length in size)
    aligned, outward, wall, core, surround = _filters(padded)

    def averaged(filters: np.ndarray, *fields: np.ndarray) -> np.ndarray:
        spectrum = (filters * fft.rfft2(np.array(fields), padded)).sum(-3)
        return fft.irfft2(spectrum, padded)[..., REACH : REACH + size[0], REACH : REACH + size[1]]

    edges, rises = averaged(aligned, *_doubled(*directions)), averaged(outward, *directions)
    # Every vessel has a dark ring, so that counts for less.
    fits = np.array([edges + 0.6 * rises.clip(None, 0), edges - 0.6 * rises.clip(0) - 0.2])
    roughness = averaged(core, steepness).clip(0) / usual
    darkest = ndimage.uniform_filter(ndimage.minimum_filter(plane, 27), 5)
    span = ndimage.uniform_filter(ndimage.maximum_filter(plane, 17), 5) - darkest + floor
    level = averaged(core, plane)
    in_view = averaged(surround, np.ones_like(plane))
    around = averaged(surround, plane) / (in_view + 1e-3)
    contrast, walled = ((level - around) / span).clip(-0.3, 0.15), averaged(wall, *directions)
    # Dark bone nearby speaks for a cord, but wide CSF or a crop hides it, and beyond dark CSF the wall may be brighter.
    canals = np.array([20 * contrast - 5 * walled, 20 * contrast.clip(0) + 3 * abs(walled)])
    # Air and flowing blood are darker than all around them. So is the cord, if a crop leaves only its CSF.
    hollow = (0.35 - (level - darkest) / span).clip(0) * in_view
    scores = 18 * (fits.max(1) - hollow) + canals.clip(-2) - 2.5 * np.log(roughness + 0.1) - 15
    return scores, fits.argmax(1).astype(np.uint8)


def _doubled(y: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Vectors at twice the angle, so that an edge counts whether CSF or bone lies beyond it."""
    return np.array([y * y - x * x, 2 * y * x])


@functools.lru_cache(maxsize=1)
def _filters(shape: tuple[int, int]) -> tuple[np.ndarray, ...]:
    """Spectra that average on each ellipse (twice), on the canal's wall, over the core, and around the canal."""
    y, x = np.mgrid[REACH : -REACH - 1 : -1, REACH : -REACH - 1 : -1]

    def band(width: float, depth: float, turn: float, thickness: float) -> tuple[np.ndarray, np.ndarray]:
        radius = np.hypot((x * np.cos(turn) + y * np.sin(turn)) / width, (y * np.cos(turn) - x * np.sin(turn)) / depth)
        outward = -np.array(np.gradient(radius))
        length = np.hypot(*outward) + 1e-9
        weights = np.exp(-0.5 * ((radius - 1) / length / thickness) ** 2)
        return outward / length, weights / weights.sum()

    bands = [band(width, depth, turn, 0.5) for width, depth, turn in ELLIPSES]
    core = np.hypot(x / 3.2, y / 2.2) <= 1
    kernels = (
        [_doubled(*normals) * weights for normals, weights in bands],
        [normals * weights for normals, weights in bands],
        np.multiply(*band(11, 7.5, 0, 1.5)),
        [core / core.sum()],
        [band(13, 10, 0, 1)[1]],
    )
    return tuple(fft.rfft2(np.array(kernel, np.float32), shape) for kernel in kernels)


def _best_path(gains: np.ndarray, gap: float) -> np.ndarray:
    """The pixel of each slice, so that the gains less the squared slopes are greatest (Viterbi). Overwrites `gains`."""
    reach = min(int(MAX_SLOPE * gap) + 2, 2 * REACH)
    cost = SLOPE_COST * (np.arange(-reach, reach + 1) / max(gap, 1.5)) ** 2
    for k in range(1, len(gains)):
        carried = gains[k - 1]
        for structure in (-cost[None], -cost[:, None]):
            carried = ndimage.grey_dilation(carried, structure=structure, mode="constant", cval=-np.inf)
        gains[k] += carried
    path = [np.array(np.unravel_index(gains[-1].argmax(), gains.shape[1:]))]
    for totals in gains[-2::-1]:
        y, x = path[-1]
        near = np.pad(totals, reach, constant_values=-np.inf)[y : y + len(cost), x : x + len(cost)]
        path.append(path[-1] - reach + np.unravel_index((near - cost - cost[:, None]).argmax(), near.shape))
    return np.array(path[::-1])
