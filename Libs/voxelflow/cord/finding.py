"""Finding the cord: outlining each candidate track, and keeping the stretch that looks most like a cord."""

from dataclasses import dataclass

import numpy as np

from voxelflow.compute.runtime import Runtime
from voxelflow.cord.gray import Interior, interior_of
from voxelflow.cord.model import CordModel
from voxelflow.cord.outline import Outlines, fit_outlines, outlines_of
from voxelflow.cord.patches import Patches
from voxelflow.cord.scan import CordScan
from voxelflow.cord.search import Track, find_tracks

# A slice's confidence is about 5 for a clear cord and -1 for the best of other anatomy.
CONVINCING, BEARABLE, HOPELESS = 0.5, -0.7, -5.0
BEARABLE_SCORE, SCORE_WEIGHT = -6.0, 0.25
GOOD_FIT = 4.0  # what a clear outline and clear gray matter add; a track that would lose even so is skipped
BUTTERFLY = (-0.2, 0.4, 0.7), (-2.0, 0.4, 3.4)  # the confidence that each likeness of the gray matter adds
SIZE = (15, 35, 125, 150), (-2, 0, 0, -2)  # and each area in mm²
SHORTEST = 15.0  # mm of cord, unless the scan is shorter
NEAR_END, NEAR_CLICK = 8.0, 12.0  # mm
CLICK_SLACK = 0.5  # mm by which a click may miss the outline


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


def find_cord(scan: CordScan, click: np.ndarray | None, model: CordModel, runtime: Runtime) -> Found | None:
    """With a `click`, in array indices, the result is what lies there, however unconvincing."""
    tracks = find_tracks(scan, click, runtime)
    runtime.report(0.5)
    if click is None:
        return _most_convincing(scan, tracks, model, runtime.stage(0.5, 1))
    return _clicked(click, scan, tracks, model, runtime.stage(0.5, 1))


def _most_convincing(scan: CordScan, tracks: list[Track], model: CordModel, runtime: Runtime) -> Found | None:
    count, gap = scan.channels.shape[1], scan.spacing[0]
    best, best_total = None, -np.inf
    for n, track in enumerate(tracks):
        runtime.report(n / len(tracks))
        slices = _best_stretch(track.scores - BEARABLE_SCORE, gap)
        if (SCORE_WEIGHT * track.scores[slices] + GOOD_FIT).clip(0).sum() < best_total:
            continue
        found = _outlined(scan, track, slices, model)
        kept = _best_stretch(found.confidence - BEARABLE, gap)
        kept = kept[found.confidence[kept] > HOPELESS]
        confidence = found.confidence[kept]
        # Other anatomy resembles a cord for a slice or two, and for some short stretch of any long scan.
        bar = CONVINCING + 2.7 / max(len(kept), 1) + 2 * (1 - len(kept) / count)
        convincing = len(kept) >= min(SHORTEST / gap, 0.6 * count) and confidence.mean() > bar
        if convincing and confidence.sum() > best_total:
            best = found if len(kept) == len(slices) else _outlined(scan, track, slices[kept], model)
            best_total = confidence.sum()
    return best


def _clicked(click: np.ndarray, scan: CordScan, tracks: list[Track], model: CordModel, runtime: Runtime) -> Found:
    """The best track whose outline holds the click, for as long as it looks not much worse than it does there."""
    every, anchor, gap = np.arange(scan.channels.shape[1]), round(click[0]), scan.spacing[0]
    near = every[abs(every - anchor) * gap <= NEAR_CLICK]
    clicked = np.zeros(scan.channels.shape[1:], bool)
    clicked[*np.rint(click).astype(int)] = True
    best, best_merit, usual = tracks[0], -np.inf, 0.0
    for n, track in enumerate(tracks):
        runtime.report(n / len(tracks))
        found = _outlined(scan, track, near, model)
        depth = found.outlines.depth(found.patches)[found.patches.cut(clicked)].max()
        merit = found.confidence.mean() + 100 * min(depth + CLICK_SLACK, 0)
        # The freest track comes first and wins near ties, so a click that agrees with the search changes nothing.
        if merit > best_merit + 0.3:
            best, best_merit, usual = track, merit, found.confidence.mean()
    found = _outlined(scan, best, every, model)
    kept = _best_stretch(found.confidence - min(BEARABLE, usual - 2) + 1e6 * (every == anchor), gap)
    kept = kept[(found.confidence[kept] > HOPELESS) | (kept == anchor)]
    found = found if len(kept) == len(every) else _outlined(scan, best, kept, model)
    found.odds[found.patches.cut(clicked) & (found.odds < 1)] = np.inf  # at the rim, or just beyond it
    return found


def given_cord(scan: CordScan, mask: np.ndarray, model: CordModel) -> Found:
    patches, outlines = outlines_of(mask, scan.spacing)
    interior = interior_of(patches.cut(scan.channels), patches, outlines, model.gray)
    odds = np.where(patches.cut(mask), np.inf, -np.inf)
    return Found(patches, outlines, interior, odds, np.full(len(odds), np.inf))


def _outlined(scan: CordScan, track: Track, slices: np.ndarray, model: CordModel) -> Found:
    patches = Patches.around(slices, track.centres[slices], scan.spacing)
    channels = patches.cut(scan.channels)
    outlines, support, csf = fit_outlines(channels, patches, track.ellipses[slices], model.outline, track.dark_ring)
    interior = interior_of(channels, patches, outlines, model.gray)
    confidence = SCORE_WEIGHT * track.scores[slices] + 10 * (support - 0.58) + np.interp(interior.likeness, *BUTTERFLY)
    confidence += np.interp(np.pi * (outlines.radii**2).mean(1), *SIZE)
    odds = 8 * outlines.depth(patches).clip(-2, 2) - 3 * (csf - 0.4).clip(0, 1)
    return Found(patches, outlines, interior, odds, confidence)


def _best_stretch(values: np.ndarray, gap: float) -> np.ndarray:
    """The consecutive indices with the greatest sum. A stretch that nearly reaches an end runs on to it."""
    sums = np.concatenate([[0], np.cumsum(values.clip(-2))])
    stop = int(np.argmax(sums[1:] - np.minimum.accumulate(sums[:-1]))) + 1
    start = int(np.argmin(sums[:stop]))
    return np.arange(
        start if start * gap > NEAR_END else 0, stop if (len(values) - stop) * gap > NEAR_END else len(values)
    )
