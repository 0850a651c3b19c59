"""The MD-GRU beside the default model, on subjects that it has not seen. Usage: mdgru.py JOB --data FOLDER

dictionary  a network trained on cord_training alone
left_out    for each volume, that network trained further with the other subjects' volumes
changed     the networks of left_out, on altered copies of the volumes

Training takes some minutes. Its checkpoints in build/mdgru serve the next run.
"""

import json
from pathlib import Path

import numpy as np

import cord
import cord_changes
import score

CHECKPOINTS = Path(__file__).parents[2] / "build/mdgru"
REPEATS = 5  # so that the few whole scans weigh about as much as the dictionary


def dictionary_cases(options):
    image, labels, spacing = score.read(options.data / "cord_training", "image", "labels")
    sources = json.loads((options.data / "SOURCES.json").read_bytes())
    subjects = np.array(sources["cord_training"]["inferred_subject_per_slice"])
    return [(image[subjects == subject], labels[subjects == subject], spacing) for subject in np.unique(subjects)]


def trained(product, name, cases, **options):
    CHECKPOINTS.mkdir(parents=True, exist_ok=True)
    return product.train_cord(cases, method="mdgru", checkpoint=CHECKPOINTS / f"{name}.npz", threads=1, **options)


def base_network(options, product):
    return trained(product, "dictionary", dictionary_cases(options), validation=0.1)


def tuned_network(options, product, name, base, volumes):
    cases = dictionary_cases(options) + REPEATS * volumes
    return trained(product, name, cases, start=base, steps=500, learning_rate=0.004, validation=0)


def left_out_networks(options, product):
    volumes, base = cord.volumes(options), base_network(options, product)
    subjects = {name: name.split("Ses")[0] for name in volumes}
    for name, subject in subjects.items():
        others = [volume for key, volume in volumes.items() if subjects[key] != subject]
        yield name, volumes[name], tuned_network(options, product, f"without_{subject}", base, others)


def compared(product, case, network):
    default = cord.scored(product, *case)
    row = cord.scored(product, *case, network) | {f"peer_{key}": value for key, value in default.items()}
    return {key: value for key, value in row.items() if "doubtful" not in key}


def dictionary(options, product):
    network, volumes = base_network(options, product), cord.volumes(options)
    compared(product, next(iter(volumes.values())), network)
    for name, case in volumes.items():
        yield name, compared(product, case, network)


def left_out(options, product):
    folds = list(left_out_networks(options, product))
    compared(product, *folds[0][1:])
    for name, case, network in folds:
        yield name, compared(product, case, network)


def changed(options, product):
    folds, random = list(left_out_networks(options, product)), np.random.default_rng(options.seed)
    for change in cord_changes.CHANGES:
        rows = [
            compared(product, change(image.astype(np.float32), *rest, random), network)
            for _, (image, *rest), network in folds
        ]
        yield change.__name__, {key: np.mean([row[key] for row in rows]) for key in rows[0] if "dice" in key}


if __name__ == "__main__":
    score.main(dictionary, left_out, changed)
