"""From trained networks to log odds on the patches."""

from collections.abc import Sequence

import numpy as np

from voxelflow.compute.runtime import Runtime
from voxelflow.cord.finding import Found
from voxelflow.cord.mdgru.network import Weights, logits_of
from voxelflow.cord.mdgru.views import depth_of, drawn, gray_bright, inputs_of, points_of, viewed
from voxelflow.cord.model import CordNetwork
from voxelflow.cord.scan import CordScan
from voxelflow.errors import InputError

SLICES_AT_ONCE = 4


def check_channels(networks: Sequence[CordNetwork], scan: CordScan) -> None:
    if others := {network.channels for network in networks} - {len(scan.channels)}:
        raise InputError(
            f"The network was trained on {others.pop()} channels and the scan has {len(scan.channels)}; "
            "give the same contrasts, in the same order."
        )


def voted_odds(
    networks: Sequence[CordNetwork], scan: CordScan, found: Found, runtime: Runtime
) -> tuple[np.ndarray, np.ndarray]:
    """The log odds of cord, with those of the search, and of gray over white."""
    patches, frames = found.patches, found.interior.frames
    points = points_of(frames)
    channels = gray_bright(patches.cut(scan.channels), found.interior.detail, patches, found.outlines)
    depth = patches.sample(depth_of(found.outlines, patches), points)
    inputs = inputs_of(viewed(channels, patches, points), depth, frames.sizes)
    voters = [network.weights for network in networks]
    votes = runtime.map_ranges(lambda start, stop: majority(voters, inputs[start:stop]), len(inputs), SLICES_AT_ONCE)
    cord, gray = (drawn(odds, frames, patches) for odds in np.concatenate(votes, 1))
    return found.odds + cord, gray


def majority(networks: Sequence[Weights], inputs: np.ndarray) -> np.ndarray:
    """The median of the networks' log odds, whose sign is their majority vote."""
    return np.median([_odds(weights, inputs) for weights in networks], 0)


def _odds(weights: Weights, inputs: np.ndarray) -> np.ndarray:
    """Averaged with the mirror image's, so that left and right are treated alike."""
    plain, mirrored = np.split(logits_of(np, weights, np.concatenate([inputs, inputs[..., ::-1]])), 2)
    outside, white, gray = (plain + mirrored[..., ::-1]).swapaxes(0, 1) / 2
    return np.array([np.logaddexp(white, gray) - outside, gray - white])
