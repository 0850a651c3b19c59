"""The cord's outline: the inner edge of the CSF ring, with gaps in the ring closed by a shape model."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage, special

from voxelflow.cord.patches import Patches
from voxelflow.cord.ppca import Ppca

RAYS = 48
ANGLES = np.arange(RAYS) * 2 * np.pi / RAYS
DIRECTIONS = np.array([np.sin(ANGLES), np.cos(ANGLES)])
STEP = 0.15  # mm along a ray
RADII = np.arange(0.5, 68) * STEP
MODES = 12
REACHES = (1.1, 0.9, 0.7, 0.5)  # mm that each round looks from the outline so far
EDGE_PRECISION = 16  # 1/mm²
NEIGHBOUR_TRUST = 0.1
RESTART_WIDTH = 6.0  # mm
TINY = 1e-9


@dataclass(frozen=True)
class Outlines:
    """Per patch, in mm: a centre, and the distance from it to the outline along each ray."""

    centres: np.ndarray
    radii: np.ndarray

    def depth(self, patches: Patches) -> np.ndarray:
        """How far inside the outline each pixel lies, in mm along its ray."""
        y, x = np.moveaxis(patches.points - self.centres[..., None, None], 1, 0)
        edges = [np.interp(a, ANGLES, r, period=2 * np.pi) for a, r in zip(np.arctan2(y, x), self.radii, strict=True)]
        return edges - np.hypot(y, x)


def outlines_of(cord: np.ndarray, spacing: np.ndarray) -> tuple[Patches, Outlines]:
    """Of the slices in which an upright mask holds anything."""
    slices = np.flatnonzero(cord.any((1, 2)))
    centres = np.array([ndimage.center_of_mass(cord[k]) for k in slices]) * spacing[1:]
    patches = Patches.around(slices, centres, spacing)
    centres -= patches.middles * spacing[1:]
    inside = patches.sample(patches.cut(cord).astype(float), _rays(centres))
    return patches, Outlines(centres, (inside.sum(-1) * STEP).clip(STEP))


def train_outlines(radii: np.ndarray) -> Ppca:
    """Mirrored, turned and scaled copies, and modes that shift and flatten, make the model indifferent to pose."""
    both = np.concatenate([radii, np.roll(radii[:, ::-1], RAYS // 2 + 1, 1)])
    posed = [np.roll(both, turn, 1) * scale for turn in range(-2, 3) for scale in (0.85, 1, 1.1)]
    shapes = Ppca.fit(np.concatenate(posed), MODES)
    return Ppca(shapes.mean, np.vstack([shapes.modes, DIRECTIONS, 0.3 * np.sin(2 * ANGLES), 0.3 * np.cos(2 * ANGLES)]))


def fit_outlines(
    channels: np.ndarray, patches: Patches, ellipses: np.ndarray, shapes: Ppca, dark_ring: bool
) -> tuple[Outlines, np.ndarray, np.ndarray]:
    """From an ellipse at each patch's middle: the outlines, how well edges support each (0 to 1), and the CSF."""
    blurred = patches.blurred(channels, 0.35)
    width, depth, turn = ellipses.T[..., None]
    radii = 1 / np.hypot(np.cos(ANGLES - turn) / width, np.sin(ANGLES - turn) / depth)
    first, support = _refined(blurred, patches, Outlines(np.zeros((len(radii), 2)), radii), shapes, dark_ring)
    # A slice that settled on the wrong edge gets a second start, from its better supported neighbours.
    weights, origins = support[:, None] ** 8, patches.middles * patches.spacing[1:]
    centres, radii = (
        patches.averaged_along(weights * values, RESTART_WIDTH) / patches.averaged_along(weights, RESTART_WIDTH)
        for values in (first.centres + origins, first.radii)
    )
    second, second_support = _refined(
        blurred, patches, Outlines((centres - origins).clip(-3, 3), radii), shapes, dark_ring
    )
    better = (second_support > support)[:, None]
    best = Outlines(np.where(better, second.centres, first.centres), np.where(better, second.radii, first.radii))
    return best, np.maximum(support, second_support), _csf(blurred, patches, best, dark_ring)


def _refined(
    blurred: np.ndarray, patches: Patches, outlines: Outlines, shapes: Ppca, dark_ring: bool
) -> tuple[Outlines, np.ndarray]:
    for reach in REACHES:
        neighbours = ndimage.median_filter(outlines.radii, (5, 1), mode="mirror")
        radii = (outlines.radii + neighbours) / 2 if reach > 0.7 else outlines.radii
        csf = _csf(blurred, patches, outlines, dark_ring)
        evidence = _edge_evidence(patches.sample(csf, _rays(outlines.centres)), radii[..., None] - RADII)
        for _ in range(3):
            belief = special.softmax(5 * evidence - 0.5 * ((RADII - radii[..., None]) / reach) ** 2, -1)
            edges = belief @ RADII
            trust = (belief * evidence).sum(-1).clip(0.02, 1) / (1 + ((edges - radii) / reach) ** 2)
            total = trust + NEIGHBOUR_TRUST
            seen = (trust * edges + NEIGHBOUR_TRUST * neighbours) / total
            radii = shapes.posterior(seen, EDGE_PRECISION * total).clip(1.5, RADII[-1])
        shift = radii @ DIRECTIONS.T * 2 / RAYS
        outlines = Outlines(outlines.centres + shift, radii - shift @ DIRECTIONS)
    return outlines, trust.mean(1)


def _rays(centres: np.ndarray) -> np.ndarray:
    return centres[..., None, None] + DIRECTIONS[..., None] * RADII


def _csf(channels: np.ndarray, patches: Patches, outlines: Outlines, dark_ring: bool) -> np.ndarray:
    """One image from all channels, about 0 in the cord and 1 in its ring, whether CSF is bright or dark."""
    depth = outlines.depth(patches)
    inner = (depth > 0.8) & (depth < 2.5)
    channels = patches.detrended(channels, inner)
    variances = (channels**2 * inner).sum((1, 2, 3)) / (inner.sum() + TINY) + TINY
    ring = outlines.centres[..., None] + DIRECTIONS * (outlines.radii[:, None] + 0.9)
    # Bone is dark too, so unless a dark ring is expected, one that is bright in part counts as bright.
    percentile = 50 if dark_ring else 80
    levels = np.array([np.percentile(patches.sample(channel, ring), percentile, axis=1) for channel in channels])
    weights = np.median(levels, 1) / variances
    return np.tensordot(weights, channels, 1) / (abs(weights @ levels)[:, None, None] + TINY)


def _edge_evidence(profiles: np.ndarray, depth: np.ndarray) -> np.ndarray:
    """About 1 where a ray steps from the cord into CSF, less where it steps into bone, and negative after either."""

    def relative(values: np.ndarray, where: np.ndarray, least: float = 0) -> np.ndarray:
        typical = np.percentile((values * where).max(-1), 60, axis=1)
        return values / (typical[:, None, None].clip(least) + 0.01)

    slopes = np.gradient(profiles, axis=-1)
    rising = relative(slopes, abs(depth) < 1).clip(0)
    # In a gap of the ring, a film of CSF too thin to see still lies before the dark wall.
    falling = np.roll(relative(-slopes, depth < 1).clip(0), -2, -1)
    foreign = (relative(profiles, abs(depth) < 1.5) - 0.5).clip(0, 0.5)
    # Where CSF is wide or dark, no ray meets bone, and the cord's own noise must not pass for it.
    foreign += (relative(-profiles, depth < 1, least=0.5) - 0.3).clip(0, 0.5)
    crossed = np.cumsum(foreign * (depth < 1.5), -1) * STEP
    return 1.3 * np.tanh(rising) + 0.35 * np.tanh(falling) - 1.5 * crossed
