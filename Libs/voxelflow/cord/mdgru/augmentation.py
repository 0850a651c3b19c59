"""Training batches: labelled slices, each deformed as in Horváth 8.4.1 and degraded as another scanner might."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from voxelflow.cord.frames import Frames
from voxelflow.cord.mdgru.network import CLASSES
from voxelflow.cord.mdgru.views import GRID, SIDE, high_pass, inputs_of, points_of, viewed
from voxelflow.cord.patches import Patches

SCALE, TURN = 1.25, np.radians(10)
DEFORMATION = 0.035  # of the cord's radius
SHIFT, STRETCH, OUTLINE_ERROR = 0.12, 0.025, 0.15  # how far a found cord may be off: in mm, as a share, in mm
# Cubic weights from four supporting points to the pixels of a side.
SUPPORTS = ndimage.zoom(np.eye(4), (SIDE / 4, 1), mode="nearest")


@dataclass(frozen=True)
class Slice:
    """One labelled patch. Its arrays keep a slice axis of length 1."""

    channels: np.ndarray
    depth: np.ndarray
    labels: np.ndarray
    frames: Frames
    patches: Patches

    def seen(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """At `points`: the channels, the depth below the outline, and each class's share."""
        shares = np.stack([self.patches.sample(self.labels == label, points) for label in range(CLASSES)], 1)
        return viewed(self.channels, self.patches, points), self.patches.sample(self.depth, points), shares


def batch_of(slices: Sequence[Slice], size: int, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The network's inputs, and the truth."""
    chosen = [slices[index] for index in random.integers(len(slices), size=size)]
    seen = (one.seen(_deformed(one.frames, random)) for one in chosen)
    views, depth, truth = map(np.concatenate, zip(*seen, strict=True))
    views = _degraded(views, depth, truth[:, :1], random)
    # A view is scaled to its cord, so another size shows only in the millimetres.
    scales = SCALE ** random.triangular(-1, 0, 1, (size, 1))
    depth = scales[..., None] * depth + OUTLINE_ERROR * _smooth_fields((size,), random)
    sizes = scales * np.concatenate([one.frames.sizes for one in chosen])
    return inputs_of(views, depth, sizes), truth.astype(np.float32)


def _smooth_fields(shape: tuple[int, ...], random: np.random.Generator) -> np.ndarray:
    return SUPPORTS @ random.normal(size=(*shape, 4, 4)).clip(-3, 3) @ SUPPORTS.T


def _deformed(true: Frames, random: np.random.Generator) -> np.ndarray:
    frames = Frames(
        random.normal(true.centres, SHIFT),
        true.turns + random.triangular(-TURN, 0, TURN),
        true.sizes * random.lognormal(0, STRETCH, 2) * (1, random.choice([-1, 1])),
    )
    return points_of(frames, GRID + DEFORMATION * _smooth_fields((2,), random))


def _degraded(views: np.ndarray, depth: np.ndarray, outside: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """With other surroundings, shading, a lesion, coarser pixels and noise, each to a random degree."""
    detail, spread, _ = high_pass(views, depth)
    each = (len(views), 1, 1, 1)
    # CSF may be bright, dark or missing, and published slices are often masked.
    contrast = random.uniform(-1, 1, each) + 0.4 * _smooth_fields(each[:2], random)
    views = views + (random.random(each) < 0.7) * (contrast - 1) * detail * (2 * outside).clip(0, 1)
    distance = np.linalg.norm(GRID - random.uniform(-0.8, 0.8, (len(views), 2, 1, 1)), axis=1, keepdims=True)
    lesion = (random.random(each) < 0.15) * np.exp(-((distance / random.uniform(0.1, 0.35, each)) ** 4))
    shading = random.uniform(0, 0.7, each) * _smooth_fields(views.shape[:2], random)
    views += spread * (random.uniform(-2, 4, each) * lesion + shading)
    for view, level in zip(views, spread, strict=True):
        blur = random.uniform(0.3, 1.3) * np.array([0, 1, 0.7])
        noise = ndimage.gaussian_filter(random.normal(size=view.shape), blur)
        view[:] = ndimage.gaussian_filter(view, blur * random.random())
        view[:] += random.triangular(0, 0.3, 1.6) * level * noise / noise.std()
    return views
