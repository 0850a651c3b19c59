"""Contrast-to-noise ratios of combined inversion-recovery images, on noise that the weights were not fitted to."""

import numpy as np

import score
from support.inversion import CSF, GRAY, NOISE, SIGNALS, WHITE, inversion_series


def inversion(options, product):
    channels, labels = inversion_series(options.seed)
    for name, pair in {"gray_white": (GRAY, WHITE), "csf_white": (CSF, WHITE)}.items():
        contrast = SIGNALS[:, pair[0]] - SIGNALS[:, pair[1]]
        weights = {"uniform": np.ones(len(channels)), "ideal": contrast}
        for method in ("energy", "max-cnr"):
            weights[method] = product.combine_channels(channels, labels, tissues=pair, method=method).weights
        yield name, {key: abs(w @ contrast) / np.linalg.norm(w) / NOISE for key, w in weights.items()}


if __name__ == "__main__":
    score.main(inversion)
