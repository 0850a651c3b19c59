"""Gray matter, from one probabilistic PCA of the cord's appearance, its size and its gray matter map together."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from voxelflow.cord.frames import CORE, DISC, Frames
from voxelflow.cord.outline import ANGLES, TINY, Outlines
from voxelflow.cord.patches import Patches
from voxelflow.cord.ppca import Ppca

PIXELS = int(CORE.sum())
OBSERVED = PIXELS + 2
SAMPLE_LENGTH = OBSERVED + int(DISC.sum())
USUAL_SIZE, SIZE_WEIGHT = np.array([4.0, 6.0]), 30
RIM = 0.6  # mm next to the outline, where CSF shines in
TREND_WIDTH, SLICE_WIDTH, TURN_WIDTH = 1.5, 2.0, 10.0  # mm over which brightness, appearance and turn are averaged
PIXEL_PRECISION = 0.8


@dataclass(frozen=True)
class Interior:
    """Per patch: the cord's frame, its detail with gray matter bright, and how that correlates with the usual."""

    frames: Frames
    detail: np.ndarray
    likeness: np.ndarray


def interior_of(channels: np.ndarray, patches: Patches, outlines: Outlines, appearance: Ppca) -> Interior:
    pattern = appearance.mean[:PIXELS].astype(float)
    details = details_of(channels, patches, outlines)
    frames = Frames.of(outlines, _turns(details, patches, outlines, pattern))
    detail = combined(details, np.array([frames.read(one, patches, CORE) for one in details]), pattern)
    return Interior(frames, detail, _correlation(frames.read(detail, patches, CORE), pattern))


def gray_odds(interior: Interior, patches: Patches, appearance: Ppca) -> np.ndarray:
    """The log odds of gray over white: the posterior gray matter map, and each pixel's own brightness."""
    frames = interior.frames
    rows = frames.read(interior.detail, patches, CORE, order=3)
    observed = observations(patches.averaged_along(rows, SLICE_WIDTH), frames)
    # Where no gray matter shows, the pixels are noise and only the cord's size tells its shape.
    visible = np.interp(patches.averaged_along(interior.likeness, TURN_WIDTH), (0.1, 0.3), (0.02, 1))[:, None]
    precision = PIXEL_PRECISION * np.where(np.arange(OBSERVED) < PIXELS, visible, 1)
    first = appearance.posterior(observed, precision)
    # Pixels that the model cannot explain, such as lesions and vessels, are trusted less.
    trust = precision / (1 + ((first[:, :OBSERVED] - observed) / 2) ** 2)
    prior = frames.draw(appearance.posterior(observed, trust)[:, OBSERVED:], patches)
    return 10 * (prior - 0.39 + 0.12 * visible[..., None] * (interior.detail - 0.7) * (4 * prior).clip(0, 1))


def details_of(channels: np.ndarray, patches: Patches, outlines: Outlines) -> np.ndarray:
    """Each channel's detail inside the cord, in standard deviations; 0 outside."""
    inside = ((outlines.depth(patches) - RIM) / 0.4 + 0.5).clip(0, 1)
    detail = patches.detrended(channels, inside)
    detail -= patches.blurred(detail * inside, TREND_WIDTH) / (patches.blurred(inside, TREND_WIDTH) + TINY)
    spread = np.sqrt((detail**2 * inside).sum((2, 3)) / (inside.sum((1, 2)) + TINY))
    return (detail / (spread[..., None, None] + 1e-6)).clip(-2.5, 2.5) * inside


def combined(details: np.ndarray, rows: np.ndarray, pattern: np.ndarray) -> np.ndarray:
    """One image with bright gray matter: channels count by how well their `rows` match the pattern (Horváth 6.1)."""
    match = _correlation(rows, pattern).mean(1)
    mixture = np.tensordot(match / (1.01 - match**2), details, 1)
    return mixture * np.sqrt(np.mean(details**2, (2, 3)).max(0) / (np.mean(mixture**2, (1, 2)) + TINY))[:, None, None]


def observations(rows: np.ndarray, frames: Frames) -> np.ndarray:
    return np.hstack([rows, SIZE_WEIGHT * np.log(frames.sizes / USUAL_SIZE)])


def _correlation(rows: np.ndarray, pattern: np.ndarray) -> np.ndarray:
    rows, pattern = (values - values.mean(-1, keepdims=True) for values in (rows, pattern))
    return (rows * pattern).sum(-1) / (np.linalg.norm(rows, axis=-1) * np.linalg.norm(pattern, axis=-1) + TINY)


def _turns(details: np.ndarray, patches: Patches, outlines: Outlines, pattern: np.ndarray) -> np.ndarray:
    """Where the pattern matches and the cord lies flat. The scan's own orientation settles ties."""
    merits = []
    for turn in ANGLES:
        frames = Frames.of(outlines, turn)
        match = np.array([_correlation(frames.read(detail, patches, CORE), pattern) for detail in details])
        flatness = np.log(frames.sizes[:, 1] / frames.sizes[:, 0])
        merits.append((match**2).max(0) + flatness + 0.03 * np.cos(turn))
    merit = patches.averaged_along(np.transpose(merits), TURN_WIDTH)
    merit[:, np.cos(ANGLES - ANGLES[merit.mean(0).argmax()]) < 0.7] = -np.inf
    return np.angle(special.softmax(100 * merit, 1) @ np.exp(1j * ANGLES))
