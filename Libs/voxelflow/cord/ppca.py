"""Probabilistic PCA, and the posterior reconstruction from trusted entries (Horváth 6.3 to 6.6)."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import linalg


@dataclass(frozen=True, eq=False)
class Ppca:
    """Samples are `mean + latent @ modes` plus noise, with standard normal `latent`."""

    mean: np.ndarray
    modes: np.ndarray

    @classmethod
    def fit(cls, samples: np.ndarray, count: int) -> Self:
        mean = samples.mean(0)
        centred = samples - mean
        size = len(mean)
        variances, axes = linalg.eigh(centred.T @ centred / len(samples), subset_by_index=(size - count, size - 1))
        return cls(mean, (axes * np.sqrt(variances.clip(0))).T[::-1])

    def posterior(self, observed: np.ndarray, precision: np.ndarray) -> np.ndarray:
        """The likeliest whole sample for each row, given its first entries. A precision of 0 distrusts an entry."""
        mean, modes = self.mean.astype(float), self.modes.astype(float)
        seen = modes[:, : observed.shape[1]]
        latents = []
        for deviation, weights in zip(observed - mean[: observed.shape[1]], precision, strict=True):
            weighted = seen * weights
            latents.append(np.linalg.solve(weighted @ seen.T + np.eye(len(modes)), weighted @ deviation))
        return mean + latents @ modes
