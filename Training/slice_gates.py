"""Fits the gates of slice interpolation, so that left-out slices are rebuilt best.

Prints each case's error over linear's, fitted on all and with its own scan left out.
"""

import json

import numpy as np
from scipy import ndimage

from public_scans import arguments, for_training, read
from support.stacks import circling_ellipse, smooth_noise
from voxelflow.slices import trust
from voxelflow.slices.blending import InMotion
from voxelflow.slices.processor import Processor
from voxelflow.slices.registration import ENDS_AND_MIDDLE, PlaneRegistration
from voxelflow.slices.stack import PlaneStack

# Each scan with the axes and factors that it is thinned by. The share-alike hippocampus is left out.
SCANS = {
    "volumes/abdomen_ct_512": [(0, 2), (0, 3)],
    "volumes/aorta_dissection_cta": [(0, 4), (1, 2)],
    "volumes/brain_flair": [(0, 4), (2, 2)],
    "volumes/brain_mni152": [(0, 4), (1, 6)],
    "seeded/abdomen_ct_3mm": [(0, 2)],
    # Twice: it is the only scan whose slices overlap enough for a plain spline to be the best.
    "seeded/abdomen_mr_3mm": [(0, 2), (0, 2), (0, 3)],
    "seeded/brain_lesion": [(0, 2)],
    "seeded/cord_9418": [(0, 2)],
    "seeded/vertebra_ct": [(0, 4)],
}
GAPS, SAMPLES, NUDGE, RIDGE = 8, 20_000, 0.1, 5e-5


def cases(data):
    for name in for_training(data, SCANS):
        image, spacing = read(data / name, "image")
        for axis, factor in SCANS[name]:
            slices = np.moveaxis(image, axis, 0)
            count = min(GAPS, (len(slices) - 1) // factor) * factor + 1
            truth = slices[(len(slices) - count) // 2 :][:count].astype(np.float32)
            yield name, truth, factor, spacing[axis] * factor / np.delete(spacing, axis)
    z, texture = np.arange(33) / 4, smooth_noise((64, 64))
    for name, truth in {
        "ellipse": circling_ellipse(z),
        "noisy ellipse": circling_ellipse(z) + 0.03 * smooth_noise((33, 80, 80), 0),
        "drift": np.stack([ndimage.shift(texture, (3 * k, 4 * np.sin(k)), mode="nearest") for k in z]),
        "smooth": smooth_noise((33, 64, 64), 4),
        "fade": (texture + 2) * (2 + np.sin(z[:, None, None])),
    }.items():
        yield name, truth, 4, (4, 4)


def logistic(odds):
    return 1 / (1 + np.exp(-odds))


def linearised(truth, factor, gap, weights):
    """At sampled pixels: the evidence, the result's slope in each gate, and the error with the gates closed."""
    processor, rng = Processor(), np.random.default_rng(0)
    stack = PlaneStack.of(truth[::factor, None], np.arange(len(truth[::factor]), dtype=float), (1, 1), processor)
    registration = PlaneRegistration(processor, list(map(float, gap)), 1.0, ENDS_AND_MIDDLE)
    motions = {k: registration.motion(stack.levelled(stack.planes(k, k + 1))) for k in range(len(stack) - 1)}
    rows, linear = [], []
    for k in motions:
        blender = InMotion(stack, k, motions, cubic=True)
        evidence = trust.evidence(processor, stack.levelled(blender.pair), stack.levelled(blender.swings), blender.path)
        evidence = processor.doubled(np.ascontiguousarray(evidence), truth.shape)
        gates = logistic(np.tensordot(weights, evidence, 1)).astype(np.float32)
        for step in range(1, factor):
            wanted, made = truth[k * factor + step] / stack.unit[0], []
            for nudge in np.eye(len(gates) + 1, len(gates), -1, np.float32):
                blender.gates = gates + NUDGE * nudge[:, None, None]
                made.append(blender.at(step / factor)[0])
            slopes = (np.array(made[1:]) - made[0]) / NUDGE
            planes = np.concatenate([evidence, slopes, [wanted - made[0] + (slopes * gates).sum(0)]])
            picked = rng.integers(wanted.size, size=SAMPLES // (len(motions) * (factor - 1)))
            rows.append(planes.reshape(len(planes), -1)[:, picked].T)
            linear.append(abs(np.average(blender.pair, 0, [factor - step, step]) - wanted).ravel()[picked])
    evidence, slopes, rest = np.split(np.concatenate(rows), [weights.shape[1], -1], 1)
    return evidence, slopes / np.mean(linear), rest[:, 0] / np.mean(linear)


def errors(samples, weights):
    evidence, slopes, rest = samples
    return rest - (slopes * logistic(evidence @ weights.T)).sum(1)


def fitted(every_case, weights):
    """Least absolute error, by reweighted Gauss-Newton steps."""
    for _ in range(6):
        matrix, side = RIDGE * np.eye(weights.size), -RIDGE * weights.ravel()
        for evidence, slopes, rest in every_case:
            gates, error = logistic(evidence @ weights.T), errors((evidence, slopes, rest), weights)
            jacobian = ((slopes * gates * (1 - gates))[:, :, None] * evidence[:, None]).reshape(len(error), -1)
            weighted = jacobian.T / (np.maximum(abs(error), 0.15) * len(error) * len(every_case))
            matrix, side = matrix + weighted @ jacobian, side + weighted @ error
        weights = weights + np.linalg.solve(matrix, side).reshape(weights.shape)
    return weights


def main():
    given = arguments(__doc__, trust.WEIGHTS_PATH)
    found, weights = list(cases(given.data)), np.zeros(trust.WEIGHTS.shape)
    for _ in range(3):
        samples = [(name, linearised(*case, weights)) for name, *case in found]
        weights = fitted([sample for _, sample in samples], weights)
    for scan in dict(samples):
        without = fitted([sample for name, sample in samples if name != scan], weights)
        for sample in (sample for name, sample in samples if name == scan):
            print(f"{scan:30}", *(f"{abs(errors(sample, w)).mean():.3f}" for w in (weights, without)))
    given.output.write_text("[\n" + ",\n".join(map(json.dumps, weights.round(2).tolist())) + "\n]\n")


if __name__ == "__main__":
    main()
