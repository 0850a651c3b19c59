"""What the features beyond plain strokes add on real cases, as 1 - mean Dice.

Usage: guidance.py --data FOLDER [JOB ...]
"""

import argparse
from pathlib import Path

import numpy as np
from scipy import ndimage

import score
import strokes
import voxelflow
from score import mean_dice, read
from voxelflow import Group

TERMS = ({}, {"data_term": "histogram", "max_iterations": 150})  # stars converge slowly on the histogram term
STAR = {"straight star": [Group([1], star="straight")]}
SHAPES = {
    "cord_9418": {"cord as a group": [Group([1, 2])]},
    "aorta_dissection_cta": {"aorta as a group": [Group([1, 2])]},
    "vertebra_ct": {"spine as a group": [Group([1, 2, 3])]},
    "brain_lesion": STAR,
    "breast_lesion": STAR,
    "lung_tumour_1": STAR,
}
DRAWS = 3


def shapes(cases):
    """Groups and star shapes with loose strokes, on the default data term and on the thesis's."""
    for folder in (folder for folder in cases if folder.name in SHAPES):
        image, truth, spacing = read(folder, "image", "labels")
        draws = [strokes.loose_strokes(truth, spacing, np.random.default_rng(seed)) for seed in range(DRAWS)]
        for name, groups in {"plain": [], **SHAPES[folder.name]}.items():
            errors = []
            for options in TERMS:
                session = voxelflow.Session(image, spacing=spacing, groups=groups, **options)
                errors.append(np.mean([1 - mean_dice(session.update(seeds).labels, truth) for seeds in draws]))
            print(f"{folder.name:22} {name:30}", *(f"{error:.3f}" for error in errors), flush=True)


def uncertainty(cases):
    """The gain from one corrective stroke on the suggested slice, and on a random slice through the structures."""
    rng, gains = np.random.default_rng(0), []
    for folder in cases:
        image, seeds, truth, spacing = read(folder, "image", "seeds", "labels")
        session, axis = voxelflow.Session(image, spacing=spacing), int(np.argmax(np.round(spacing, 2)))
        first, found = session.update(seeds), []
        occupied = np.flatnonzero(np.moveaxis(truth, axis, 0).any((1, 2)))
        for at in (first.uncertain_slices(1)[axis][0], *rng.choice(occupied, 8)):
            # The corrector sees this slice's errors only.
            seen, plane = truth.copy(), (slice(None),) * axis + (at,)
            seen[plane] = first.labels[plane]
            labels = session.update(strokes.correct(seeds, seen, truth, spacing)).labels
            found.append(mean_dice(labels, truth) - mean_dice(first.labels, truth))
        gains.append((found[0], np.mean(found[1:])))
        print(f"{folder.name:22} suggested {gains[-1][0]:+.4f}  random {gains[-1][1]:+.4f}", flush=True)
    print("mean", np.mean(gains, 0).round(4))


def refinement(cases):
    """Reference labels warped by a smooth random field of 1.5 mm, or from two thirds to four voxels, then refined."""
    rng, errors = np.random.default_rng(0), []
    for folder in cases:
        image, truth, spacing = read(folder, "image", "labels")
        size, positions = np.clip(1.5, min(spacing) / 1.5, 4 * min(spacing)), np.indices(truth.shape, np.float32)
        for axis, step in enumerate(spacing):
            field = ndimage.gaussian_filter(
                rng.standard_normal(truth.shape, np.float32), 4 * size / np.array(spacing), mode="wrap"
            )
            positions[axis] += field / field.std() * size / step
        rough = ndimage.map_coordinates(truth, positions, order=0, mode="nearest")
        refined = voxelflow.refine(image, rough, spacing=spacing, distance=2 * size).labels
        errors.append([1 - mean_dice(labels, truth) for labels in (rough, refined)])
        print(f"{folder.name:22} before {errors[-1][0]:.3f}  after {errors[-1][1]:.3f}", flush=True)
    print("mean", np.mean(errors, 0).round(3))


def one_label(cases):
    """Each structure by itself, from its own strokes and no others."""
    errors = []
    for folder in cases:
        image, seeds, truth, spacing = read(folder, "image", "seeds", "labels")
        labels = range(1, truth.max() + 1)
        errors.append(
            [
                1 - mean_dice(voxelflow.segment(image, seeds == n, spacing=spacing).labels, 1 * (truth == n))
                for n in labels
            ]
        )
        print(f"{folder.name:22}", np.round(errors[-1], 3), flush=True)
    print("mean", np.mean([np.mean(case) for case in errors]).round(3))


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (shapes, uncertainty, refinement, one_label)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--test", action="store_true", help="only the cases that nothing is fitted on")
    parser.add_argument("jobs", nargs="*", help=", ".join(jobs))
    parser.set_defaults(only="")
    arguments = parser.parse_args()
    for name in arguments.jobs or jobs:
        print(jobs[name].__doc__)
        jobs[name](score.cases(arguments, "seeded"))
