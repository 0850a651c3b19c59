"""The intensity model: a self-organising Gaussian mixture (Yin and Allinson 2001) that all labels share."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from voxelflow.atlas.votes import Votes
from voxelflow.compute.runtime import Runtime
from voxelflow.imaging.filters import blurred, gradient_length

SCALES = (1, 2, 3)  # in the smallest voxel sides
MAP_SIDE = 8
NEIGHBOURHOODS = np.geomspace(2, 0.3, 10)  # in nodes, one for each pass
LEAST_VARIANCE = 0.01
TRAINING_VOXELS, VOXELS_PER_TASK = 20_000, 20_000
UNINFORMED = 0.1  # the share of each label's density that is everyone's, so that intensity alone forbids nothing


@dataclass(frozen=True)
class Mixture:
    """Gaussians with diagonal covariances, on the nodes of a square map."""

    means: np.ndarray
    variances: np.ndarray
    weights: np.ndarray

    @classmethod
    def fitted(cls, samples: np.ndarray) -> "Mixture":
        """Expectation maximisation in which each node also learns from its neighbours on the map, ever less."""
        nodes = np.indices((MAP_SIDE, MAP_SIDE)).reshape(2, -1).T
        spreads, axes = np.linalg.eigh(samples.T @ samples / len(samples))
        means = (nodes / (MAP_SIDE - 1) * 3 - 1.5) @ (axes * np.sqrt(abs(spreads))).T[-2:]
        mixture = cls(means, np.ones_like(means), np.ones(len(nodes)))
        distances = ((nodes[:, None] - nodes) ** 2).sum(2)
        moments = np.hstack([np.ones_like(samples[:, :1]), samples, samples**2])
        for width in NEIGHBOURHOODS:
            sums = np.exp(-0.5 * distances / width**2) @ (mixture.responsibilities(samples).T @ moments)
            weights = sums[:, 0] + 1e-6
            means, squares = np.hsplit(sums[:, 1:] / weights[:, None], 2)
            mixture = cls(means, squares - means**2 + LEAST_VARIANCE, weights)
        return mixture

    def responsibilities(self, samples: np.ndarray) -> np.ndarray:
        """(samples, nodes)"""
        constant = np.log(self.weights) - 0.5 * (self.means**2 / self.variances + np.log(self.variances)).sum(1)
        factors = np.hstack([self.means, np.full_like(self.means, -0.5)]) / np.tile(self.variances, 2)
        logs = np.hstack([samples, samples**2]) @ factors.T.astype(np.float32) + constant.astype(np.float32)
        densities = np.exp((logs - logs.max(1)[:, None]).clip(-30))
        return densities / densities.sum(1)[:, None]


def features(scan: np.ndarray, voxels: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """(voxels, features), each of unit variance: the channels, or ten from a single one."""
    columns = [channel.ravel()[voxels] for channel in scan]
    for scale in SCALES if len(scan) == 1 else ():
        smooth = blurred(scan[0], scale * steps.min(), steps)
        columns += [v.ravel()[voxels] for v in (smooth, gradient_length(smooth, steps), ndimage.laplace(smooth))]
    return np.stack([(column - column.mean()) / (column.std() + np.float32(1e-9)) for column in columns], 1)


def log_likelihoods(scan: np.ndarray, votes: Votes, steps: np.ndarray, runtime: Runtime) -> np.ndarray:
    """`ln P(I(x) | x in L)` for each candidate, up to a constant per voxel. The votes say how each label looks."""
    samples = features(scan, votes.voxels, steps)
    mixture = Mixture.fitted(samples[:: -(-len(samples) // TRAINING_VOXELS)])
    count = int(votes.labels.max()) + 1

    def visits(start: int, stop: int) -> np.ndarray:
        shares = np.zeros((stop - start, count), np.float32)
        for labels, share in zip(votes.labels[start:stop].T, votes.shares[start:stop].T, strict=True):
            shares[np.arange(stop - start), labels] += share
        return mixture.responsibilities(samples[start:stop]).T @ shares

    counts = np.sum(runtime.map_ranges(visits, len(samples), VOXELS_PER_TASK), 0)
    ratios = counts / (counts.sum(0) + 1e-9) / (counts.sum(1)[:, None] / counts.sum())

    def evaluate(start: int, stop: int) -> np.ndarray:
        densities = mixture.responsibilities(samples[start:stop]) @ ratios
        return np.log(UNINFORMED + np.take_along_axis(densities, votes.labels[start:stop], 1))

    return np.concatenate(runtime.map_ranges(evaluate, len(samples), VOXELS_PER_TASK))
