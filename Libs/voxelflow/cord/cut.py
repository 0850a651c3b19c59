"""From costs to labels: one continuous cut through the aligned patches (Horváth 6.2)."""

import numpy as np

from voxelflow.compute.runtime import Runtime
from voxelflow.cord.options import GRAY, OUTSIDE, WHITE, CordOptions
from voxelflow.cord.patches import Patches
from voxelflow.solver.api import solve
from voxelflow.solver.model import Group, Smoothness
from voxelflow.solver.problem import Solution

CORD_SMOOTHNESS, GRAY_SMOOTHNESS, SLICE_SIMILARITY = 0.5, 0.2, 0.25  # log odds times mm
ANISOTROPY = 0.7
DECIDED = 50  # log odds


def costs_of(cord_odds: np.ndarray, gray_odds: np.ndarray) -> np.ndarray:
    """Of outside, white and gray. Log odds of infinity decide a pixel."""
    outside, inside = cord_odds.clip(0), (-cord_odds).clip(0)
    return np.array([outside, inside + gray_odds.clip(0), inside + (-gray_odds).clip(0)], np.float32)


def seeded(costs: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    """The costs, with each seed deciding its pixel."""
    others = np.array([seeds != label for label in (OUTSIDE, WHITE, GRAY)])
    return np.where(seeds == 0, costs, np.where(others, np.float32(np.inf), 0))


def cut(costs: np.ndarray, patches: Patches, options: CordOptions, runtime: Runtime) -> Solution:
    """Outlines are cheap where they run along the level lines of the costs: around the ring, and along the horns."""
    adjacent = np.diff(patches.slices, append=patches.slices[-1]) == 1
    similarity = np.broadcast_to(SLICE_SIMILARITY * options.slice_similarity * adjacent[:, None, None], costs.shape[1:])
    outside, white, gray = costs.clip(None, DECIDED)
    groups = [
        Group(labels, Smoothness(weight * options.smoothness, matrix=_metric(guide, patches), through_slice=similarity))
        for labels, weight, guide in (
            ([WHITE, GRAY], CORD_SMOOTHNESS, outside - np.minimum(white, gray)),
            ([GRAY], GRAY_SMOOTHNESS, white - gray),
        )
    ]
    run = {name: getattr(options, name) for name in ("device", "threads", "memory_limit")}
    return solve(
        costs, groups=groups, spacing=patches.spacing.tolist(), progress=runtime.report, cancel=runtime.cancel, **run
    )


def _metric(guide: np.ndarray, patches: Patches) -> np.ndarray:
    slopes = np.stack(np.gradient(patches.blurred(guide, 0.3), *patches.spacing[1:], axis=(1, 2)), -1)
    normals = np.pad(slopes / np.sqrt((slopes**2).sum(-1, keepdims=True) + 1), ((0, 0),) * 3 + ((1, 0),))
    return np.eye(3) - ANISOTROPY * normals[..., None] * normals[..., None, :]
