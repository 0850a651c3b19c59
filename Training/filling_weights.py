"""Fits the weights of filling's cues, by a logistic regression on the slices between drawn ones."""

import json

import numpy as np
from scipy import optimize, special

from public_scans import arguments, for_training, read
from voxelflow.compute.runtime import running
from voxelflow.imaging.boxes import box_around
from voxelflow.options import RunOptions
from voxelflow.slices.filling.keys import Keys
from voxelflow.slices.filling.scores import MARGIN, WEIGHTS_PATH, CueWeights, Scorer
from voxelflow.slices.processor import CPU

SCANS = [
    "abdomen_ct_3mm",
    "abdomen_mr_3mm",
    "aorta_dissection_cta",
    "brain_lesion",
    "brain_mni152",
    "cord_9418",
    "vertebra_ct",
]
GAP = 10  # mm
SAMPLES = 20_000  # of each label, so that small ones count as much as large ones


def weights_of(coefficients):
    """The ridge's weight multiplies the shape's, so its coefficient is their product."""
    shape, product, *others = coefficients
    return CueWeights(shape, product / shape, *others)


def samples(image, inside, spacing, runtime):
    """At some voxels between drawn slices: what each coefficient multiplies, and the truth. None if there is no gap."""
    box = box_around(inside, (0, MARGIN, MARGIN))
    image, inside = image[box], inside[box]
    drawn = np.arange(len(inside)) % max(3, round(GAP / spacing[0])) == 0
    drawn[-1] = True
    drawn &= inside.any((1, 2))
    if drawn.all():
        return None
    keys, contours = Keys(0, drawn, np.flatnonzero(drawn)), inside & drawn[:, None, None]

    def scores(weights):
        return Scorer(CPU, 1, runtime, weights, drops_specks=False).scores(contours, image[None], spacing, keys)[~drawn]

    near = np.flatnonzero(scores(CueWeights(0, 0, 0, 0, 0, 0)) == 0)  # all else is ruled out whatever the weights
    picked, units = np.random.default_rng(0).choice(near, SAMPLES), np.eye(len(CueWeights._fields))
    shape, *others = (scores(weights_of(np.maximum(row, units[0]))).flat[picked] for row in units)
    return np.transpose([shape, *(other - shape for other in others)]), inside[~drawn].flat[picked]


def fitted(cues, truth):
    def loss(coefficients):
        odds = cues @ coefficients
        return np.mean(np.logaddexp(0, odds) - truth * odds), (special.expit(odds) - truth) @ cues / len(truth)

    return weights_of(optimize.minimize(loss, np.ones(cues.shape[1]), jac=True, tol=1e-9).x)


def main():
    given, found = arguments(__doc__, WEIGHTS_PATH), []
    with running(RunOptions()) as runtime:
        for name in for_training(given.data, [f"seeded/{name}" for name in SCANS]):
            image, labels, spacing = read(given.data / name, "image", "labels")
            found += (samples(image, labels == value, spacing, runtime) for value in np.unique(labels[labels > 0]))
    weights = fitted(*map(np.concatenate, zip(*filter(None, found), strict=True)))
    given.output.write_text(json.dumps({name: round(weight, 1) for name, weight in weights._asdict().items()}) + "\n")


if __name__ == "__main__":
    main()
