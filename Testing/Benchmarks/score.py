"""Score the product beside its peers, on the same inputs in one run.

Usage: score.py JOB --data FOLDER [--seed N] [--only TEXT] [--strokes KIND] [--test] [--peers-only]
Prints a row per case and, last, the summary as JSON. Every *_ratio is product over peer:
below 1 is better. Times follow a warm-up, so they leave compilation out.
"""

import argparse
import json
import time
from pathlib import Path

import numpy as np
import SimpleITK as sitk  # noqa: N813

import peers
import strokes

CORRECTIONS = 10


def read(folder, *names):
    """The named volumes of a case as (k, j, i) arrays, then their spacing in that order."""
    images = [sitk.ReadImage(folder / f"{name}.nii.gz") for name in names]
    return *map(sitk.GetArrayFromImage, images), tuple(images[0].GetSpacing()[::-1])


def cases(options, kind):
    found = [folder for folder in sorted((options.data / kind).iterdir()) if options.only in folder.name]
    if getattr(options, "test", False):
        return [folder for folder in found if folder.name in (options.data / "test_cases.txt").read_text().split()]
    return found


def timed(function, *arguments, **keywords):
    start = time.perf_counter()
    return function(*arguments, **keywords), time.perf_counter() - start


def dice(a, b):
    return 2 * (a & b).sum() / (a.sum() + b.sum())


def mean_dice(labels, truth):
    return np.mean([dice(labels == n, truth == n) for n in range(1, truth.max() + 1)])


def drawn(options, stored, truth, spacing):
    if options.strokes == "stored":
        return stored
    return getattr(strokes, f"{options.strokes}_strokes")(truth, spacing, np.random.default_rng(options.seed))


def seeded(options, product):
    """First result from the stored strokes, or from new ones."""
    for n, folder in enumerate(cases(options, "seeded")):
        image, seeds, truth, spacing = read(folder, "image", "seeds", "labels")
        seeds = drawn(options, seeds, truth, spacing)
        for _ in range(2 if n == 0 else 1):
            labels, seconds = timed(peers.grow_from_seeds, image, seeds, spacing=spacing)
            row = {"peer_error": 1 - mean_dice(labels, truth), "peer_time": seconds}
            if product:
                result, seconds = timed(product.segment, image, seeds, spacing=spacing)
                row |= {"error": 1 - mean_dice(result.labels, truth), "time": seconds}
        yield folder.name, row


def corrected(update, seeds, truth, spacing):
    """The last seeds, every result's error, and the time of every update."""
    labels = update(seeds)
    errors, times = [1 - mean_dice(labels, truth)], []
    for _ in range(CORRECTIONS):
        seeds = strokes.correct(seeds, labels, truth, spacing)
        labels, seconds = timed(update, seeds)
        errors.append(1 - mean_dice(labels, truth))
        times.append(seconds)
    return seeds, errors, times


def corrections(options, product):
    """Error after ten corrective strokes, the most that one of them raised it, and the time of an update."""
    for folder in cases(options, "seeded"):
        image, stored, truth, spacing = read(folder, "image", "seeds", "labels")
        first = drawn(options, stored, truth, spacing)
        _, errors, times = corrected(peers.GrowFromSeeds(image, spacing).update, first, truth, spacing)
        row = {"peer_error": errors[-1], "peer_update": np.median(times)}
        if product:
            session = product.Session(image, spacing=spacing)
            seeds, errors, times = corrected(lambda marks, s=session: s.update(marks).labels, first, truth, spacing)
            row |= {"error": errors[-1], "setback": max(0, *np.diff(errors))}
            row |= {"update": np.median(times), "worst_update": max(times)}
            result = session.update(seeds)
            fresh = product.segment(image, seeds, spacing=spacing).labels
            row["dice_with_fresh"] = min(dice(fresh == n, result.labels == n) for n in range(1, truth.max() + 1))
        yield folder.name, row


def boundary_energy(labels, costs, smoothness):
    """The Potts energy of hard labels, as design.md defines it, at unit spacing."""
    energy = (np.take_along_axis(costs, labels[None].astype(int), 0) - costs.min(0)).sum(dtype=float)
    for label in range(len(costs)):
        u = (labels == label).astype(np.float32)
        steps = [np.diff(u, axis=axis, append=np.take(u, [-1], axis)) for axis in range(u.ndim)]
        energy += smoothness * np.sqrt(sum(step**2 for step in steps)).sum(dtype=float)
    return energy


def solver(options, product):
    """Potts problems from noisy real anatomy, beside a discrete graph cut."""
    rng = np.random.default_rng(options.seed)
    truth, _ = read(options.data / "seeded/brain_mni152", "labels")
    problems = {"2_labels": (truth[30:158, 50:178, 35:163] == 2, 0.5), "3_labels": (truth[45:141, 60:156, 50:146], 0.3)}
    for name, (regions, smoothness) in problems.items():
        noisy = regions + rng.normal(0, 0.6, regions.shape)
        costs = np.stack([abs(noisy - level) for level in range(int(regions.max()) + 1)]).astype(np.float32)
        labels, seconds = timed(peers.graph_cut, costs, smoothness)
        row = {"peer_energy": boundary_energy(labels, costs, smoothness) / labels.size, "peer_time": seconds}
        if product:
            product.solve(costs[:, :40, :40, :40].copy(), smoothness)
            result, seconds = timed(product.solve, costs, smoothness, tol=1e-2)
            row |= {"energy": boundary_energy(result.labels, costs, smoothness) / labels.size, "time": seconds}
        yield name, row


def summary(rows):
    """Column means, and for each column that has a peer the ratio of the means."""
    means = {key: float(np.mean([row[key] for row in rows])) for key in rows[0]}
    ratios = {f"{key}_ratio": means[key] / means[f"peer_{key}"] for key in means if f"peer_{key}" in means}
    return {key: round(value, 4) for key, value in (means | ratios).items()}


def main(*offered):
    """Each job yields a name and a row of figures per case."""
    jobs = {job.__name__: job for job in offered}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("job", choices=jobs)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", default="", help="only cases whose name contains this")
    parser.add_argument("--strokes", choices=("stored", "first", "loose", "oblique"), default="stored")
    parser.add_argument(
        "--test", action="store_true", help="only the cases of test_cases.txt, which nothing is fitted on"
    )
    parser.add_argument("--peers-only", action="store_true")
    options = parser.parse_args()
    product = None if options.peers_only else __import__("voxelflow")
    rows = []
    for name, row in jobs[options.job](options, product):
        print(f"{name:26}", *(f"{key} {value:.3f} " for key, value in row.items()), flush=True)
        rows.append(row)
    print(json.dumps(summary(rows)))


if __name__ == "__main__":
    main(solver, seeded, corrections)
