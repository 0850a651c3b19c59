"""Finding the cord: outlining each candidate track, and keeping the stretch that looks most like a cord."""

from dataclasses import dataclass

import numpy as np

from voxelflow.cord.gray import Interior, interior_of
from voxelflow.cord.model import CordModel
from voxelflow.cord.outline import Outlines, fit_outlines, outlines_of
from voxelflow.cord.patches import Patches
from voxelflow.cord.scan import Scan
from voxelflow.cord.search import Track, find_tracks
from voxelflow.runtime import Runtime

# A slice's confidence is about 5 for a clear cord and -1 for the best of other anatomy.
CONVINCING, BEARABLE, HOPELESS = 0.5, -0.7, -5.0
BEARABLE_SCORE, SCORE_WEIGHT = -4.0, 0.25
GOOD_FIT = 4.0  # what a clear outline and clear gray matter add; a track that would lose even so is skipped
BUTTERFLY = (-0.2, 0.4, 0.7), (-2.0, 0.4, 3.4)  # the confidence that each likeness of the gray matter adds
SHORTEST = 15.0  # mm of cord, unless the scan is shorter
NEAR_END = 8.0  # mm


@dataclass(frozen=True)
class Found:
    """The cord on aligned patches. `odds` are each pixel's log odds of being cord.

    `confidence` is per slice, and infinite for a cord that was given.
    """

    patches: Patches
    outlines: Outlines
    interior: Interior
    odds: np.ndarray
    confidence: np.ndarray


def find_cord(scan: Scan, click: np.ndarray | None, model: CordModel, runtime: Runtime) -> Found | None:
    """With a `click`, the result includes its slice, however unconvincing."""
    anchor = None if click is None else round(click[0])
    every, gap = np.arange(scan.channels.shape[1]), scan.spacing[0]
    tracks = find_tracks(scan, click, runtime)
    best, best_total = None, -np.inf
    for n, track in enumerate(tracks):
        runtime.report((n + len(tracks)) / (2 * len(tracks)))
        slices = _best_stretch(track.scores - BEARABLE_SCORE, every == anchor, gap)
        if (SCORE_WEIGHT * track.scores[slices] + GOOD_FIT).clip(0).sum() < best_total:
            continue
        found = _outlined(scan, track, slices, model)
        kept = _best_stretch(found.confidence - BEARABLE, slices == anchor, gap)
        kept = kept[(found.confidence[kept] > HOPELESS) | (slices[kept] == anchor)]
        confidence = found.confidence[kept]
        # Other anatomy resembles a cord for a slice or two, and for some short stretch of any long scan.
        bar = CONVINCING + 2.5 / max(len(kept), 1) + 2 * (1 - len(kept) / len(every))
        convincing = len(kept) >= min(SHORTEST / gap, 0.6 * len(every)) and confidence.mean() > bar
        if (convincing or anchor is not None) and confidence.sum() > best_total:
            best = found if len(kept) == len(slices) else _outlined(scan, track, slices[kept], model)
            best_total = confidence.sum()
    return best


def given_cord(scan: Scan, mask: np.ndarray, model: CordModel) -> Found:
    patches, outlines = outlines_of(mask, scan.spacing)
    interior = interior_of(patches.cut(scan.channels), patches, outlines, model.gray)
    odds = np.where(patches.cut(mask), np.inf, -np.inf)
    return Found(patches, outlines, interior, odds, np.full(len(odds), np.inf))


def _outlined(scan: Scan, track: Track, slices: np.ndarray, model: CordModel) -> Found:
    patches = Patches.around(slices, track.centres[slices], scan.spacing)
    channels = patches.cut(scan.channels)
    outlines, support, csf = fit_outlines(channels, patches, track.ellipses[slices], model.outline, track.dark_ring)
    interior = interior_of(channels, patches, outlines, model.gray)
    confidence = SCORE_WEIGHT * track.scores[slices] + 10 * (support - 0.58) + np.interp(interior.likeness, *BUTTERFLY)
    odds = 8 * outlines.depth(patches).clip(-2, 2) - 3 * (csf - 0.4).clip(0, 1)
    return Found(patches, outlines, interior, odds, confidence)


def _best_stretch(values: np.ndarray, required: np.ndarray, gap: float) -> np.ndarray:
    """The consecutive indices with the greatest sum. A stretch that nearly reaches an end runs on to it."""
    sums = np.concatenate([[0], np.cumsum(values.clip(-2) + 1e6 * required)])
    stop = int(np.argmax(sums[1:] - np.minimum.accumulate(sums[:-1]))) + 1
    start = int(np.argmin(sums[:stop]))
    return np.arange(
        start if start * gap > NEAR_END else 0, stop if (len(values) - stop) * gap > NEAR_END else len(values)
    )
