"""Strokes in many hands: on any axis, with any brush, and with background near, far, on one side or absent."""

import itertools

import numpy as np
from scipy import ndimage
from skimage.morphology import skeletonize

from stroke_prior.anatomy import log_uniform

# Per hand: how often it is drawn, and the strokes that it makes inside and outside a structure.
HANDS = {
    "click": (0.19, ["dab"], ["none"] * 5 + ["dabs", "far"]),
    "quick": (
        0.36,
        ["swipe", "ridge", "ridge", "scribble", "dab"],
        ["dabs"] * 4 + ["lines", "lines", "arc", "far", "none"],
    ),
    "several": (0.14, ["swipe", "swipe", "scribble", "ridge", "dab"], ["dabs", "lines", "lines", "arc", "far", "none"]),
    "careful": (0.16, ["ridge", "ridge", "scribble"], ["arc", "arc", "arc", "lines"]),
    "outline": (0.12, ["all"], ["all"] * 5 + ["none"]),
    "core": (0.03, [], []),
}


def depth_of(region, spacing):
    return ndimage.distance_transform_edt(np.pad(region, 1), spacing)[1:-1, 1:-1]


def brushed(points, radius, shape, spacing):
    """Within `radius` of any of the (n, 2) points."""
    marks = np.zeros(shape, bool)
    marks[tuple(np.rint(points).astype(int).clip(0, np.subtract(shape, 1)).T)] = True
    return marks if radius < spacing.min() else ndimage.distance_transform_edt(~marks, spacing) <= radius


def _swell(rng, shape):
    """From 0 to 1, changing slowly across a slice."""
    y, x = np.ogrid[: shape[0], : shape[1]]
    rates = rng.normal(0, 5, (3, 2)) / max(shape)
    total = sum(np.cos(a * y + b * x + rng.uniform(0, 7)) for a, b in rates)
    return (total - total.min()) / (np.ptp(total) + 1e-9)


def inner(rng, kind, region, spacing):
    """A stroke within a 2-D region."""
    if kind == "all":
        return region
    depth = depth_of(region, spacing)
    deep = np.argwhere(depth >= rng.uniform(0.4, 0.85) * depth.max())
    radius = log_uniform(rng, 0.06, 0.65 if kind == "dab" else 0.45) * depth.max()
    points = deep[rng.integers(len(deep), size={"dab": 1, "swipe": 2}.get(kind, rng.integers(3, 7)))]
    if kind == "ridge":
        kept = depth > rng.uniform(0.3, 0.7) * depth.max() * _swell(rng, region.shape)
        stroke = skeletonize(kept) & (depth_of(kept, spacing) >= rng.uniform(0.2, 0.55) * depth[kept].max())
        if rng.random() < 0.5:
            stroke = ndimage.binary_dilation(stroke, iterations=rng.integers(1, 3)) & (depth > spacing.min()) | stroke
        if rng.random() < 0.4 or not stroke.any():
            stroke |= brushed(points[:1], radius, region.shape, spacing)
        return stroke & region
    if len(points) > 1:
        points = np.vstack([np.linspace(a, b, 2 + abs(a - b).max()) for a, b in itertools.pairwise(points)])
    stroke = brushed(points, radius, region.shape, spacing)
    return stroke & (depth >= min(rng.uniform(0, 0.3) * depth.max(), depth[stroke].max())) & region


def outer(rng, kind, region, spacing):
    """Background strokes beside a 2-D region."""
    if kind in ("none", "all"):
        return ~region & (kind == "all")
    away = ndimage.distance_transform_edt(~region, spacing)
    size = np.sqrt(region.sum() * spacing.prod() / np.pi)
    gap = max(size * log_uniform(rng, *((1, 4) if kind == "far" else (0.12, 0.8))), 1.5 * spacing.max())
    gap = min(gap, 0.7 * away.max())
    if kind == "arc" or (kind == "far" and rng.random() < 0.4):
        within = away <= np.maximum(gap * (0.4 + 1.6 * _swell(rng, region.shape)), 1.5 * spacing.max())
        rim = within & ~ndimage.binary_erosion(within, iterations=rng.choice([1, 1, 2]), border_value=rng.integers(2))
        return rim & (_swell(rng, region.shape) > rng.choice([0, 0.15, 0.15, 0.5])) & ~region
    places = np.argwhere((away >= gap) & (away <= 3 * gap) & ~region)
    if not len(places):
        return np.zeros_like(region)
    middle = np.argwhere(region).mean(0)
    places = np.roll(places[np.argsort(np.arctan2(*(places - middle).T))], rng.integers(len(places)), 0)
    sectors = [each for each in np.array_split(places, rng.choice([3, 4, 4, 5, 6])) if len(each)]
    points = []
    for sector in sectors[: None if rng.random() < 0.6 else rng.integers(1, 3)]:
        point = sector[rng.integers(len(sector))]
        along = np.array([[0, 1], [-1, 0]]) @ (point - middle) + rng.normal(0, 0.5, 2)
        reach = 0 if kind == "dabs" else rng.uniform(0.2, 1) * along
        points.append(np.linspace(point - reach, point + reach, 1 + int(2 * np.max(abs(reach)))))
    radius = gap * (rng.uniform(0.2, 0.7) if kind == "dabs" else log_uniform(rng, 0.05, 0.4))
    return brushed(np.vstack(points), radius, region.shape, spacing) & (away >= 0.3 * gap) & ~region


def _planes(rng, hand, where, main):
    """The slices to draw on, as (axis, index)."""
    if hand == "careful":
        wanted = [(main, q) for q in np.linspace(0.15, 0.85, rng.integers(2, 5))]
        wanted += [(axis, 0.5) for axis in range(3) if axis != main and rng.random() < 0.8]
    elif hand == "several" or (hand == "outline" and rng.random() < 0.2):
        wanted = [
            (main if rng.random() < 0.5 else rng.integers(3), rng.uniform(0.1, 0.9)) for _ in range(rng.integers(2, 4))
        ]
    else:
        wanted = [(main, 0.5 + rng.normal(0, 0.12))]
    planes = []
    for axis, quantile in wanted:
        counts = np.cumsum(where.sum(tuple({0, 1, 2} - {axis})))
        if np.delete(where.shape, axis).min() > 2:
            planes.append(
                (axis, int(np.searchsorted(counts, np.clip(quantile + rng.normal(0, 0.05), 0.02, 0.98) * counts[-1])))
            )
    return planes


def draw(rng, labels, marked, spacing, hand=None):
    """Seeds for the `marked` labels. All else is background, which gets the value 255."""
    hand = hand or rng.choice(list(HANDS), p=[share for share, *_ in HANDS.values()])
    seeds, anything = np.zeros(labels.shape, np.uint8), np.isin(labels, marked, kind="table")
    if hand == "core":
        return _cores(rng, labels * anything, spacing)
    inside, outside = (rng.choice(kinds) for kinds in HANDS[hand][1:])
    usual = np.argmax(spacing) if spacing.max() > 1.4 * spacing.min() else rng.integers(3)
    main = 0 if len(labels) < 3 else usual if rng.random() < 0.85 else rng.integers(3)
    slips = hand in ("quick", "several") and rng.random() < 0.35
    for label in marked:
        where = labels == label
        for axis, at in _planes(rng, hand, where, main):
            plane, steps = (slice(None),) * axis + (at,), np.delete(spacing, axis)
            region, target = where[plane], seeds[plane]
            if hand == "outline" and outside == "all":
                target[...] = np.where(anything[plane], labels[plane], 255)
                continue
            stroke = inner(rng, inside, region, steps)
            target[outer(rng, outside, region, steps) & ~anything[plane]] = 255
            target[stroke] = label
            if slips:
                target[_slipped(rng, stroke, region) & (target == 0)] = label
    if rng.random() < 0.04 and (seeds == marked[0]).sum() > 12:
        seeds[tuple(rng.integers(labels.shape))] = marked[0]
    return seeds


def _slipped(rng, stroke, region):
    """The brush drags on, sideways or from the stroke's end, until part of what it painted is outside."""
    points, heading = np.argwhere(stroke), rng.normal(size=2)
    heading /= np.linalg.norm(heading)
    if rng.random() < 0.4:
        points = points[points @ heading >= (points @ heading).max() - 2]
    dragged, share = stroke.copy(), rng.uniform(0.03, 0.22)
    for reach in range(1, 35):
        dragged[tuple(np.rint(points + reach * heading).astype(int).clip(0, np.subtract(stroke.shape, 1)).T)] = True
        if (dragged & ~region).sum() >= share * dragged.sum():
            break
    return dragged


def _cores(rng, labels, spacing):
    """What `refine` starts from: all but a band round each outline."""
    size = 1 + 2 * np.maximum(np.rint(rng.uniform(1, 4) * spacing.min() / spacing), rng.integers(2)).astype(int)
    moved = ndimage.shift(labels, rng.integers(-1, 2, 3) * (size > 3), order=0, mode="nearest")
    even = ndimage.maximum_filter(moved, size) == ndimage.minimum_filter(moved, size)
    return np.where(moved, moved, np.uint8(255)) * even


def correct(rng, seeds, label, truth, found, spacing):
    """Add a stroke where `found` is most wrong."""
    missed, extra = truth & ~found & (seeds == 0), found & ~truth & (seeds == 0)
    wrong, value = (missed, label) if rng.random() * (missed.sum() + extra.sum()) < missed.sum() else (extra, 255)
    axis = 0 if len(truth) < 3 else np.argmax(spacing) if rng.random() < 0.7 else rng.integers(3)
    counts = wrong.sum(tuple({0, 1, 2} - {axis}))
    if counts.any():
        plane = (slice(None),) * axis + (int(np.argmax(counts * rng.uniform(0.5, 1, len(counts)))),)
        pieces = ndimage.label(wrong[plane])[0]
        region = pieces == 1 + np.bincount(pieces.ravel())[1:].argmax()
        seeds[plane][inner(rng, rng.choice(["ridge", "ridge", "swipe", "dab"]), region, np.delete(spacing, axis))] = (
            value
        )
        wrong = found[plane]
        wrong[region] = value == label
