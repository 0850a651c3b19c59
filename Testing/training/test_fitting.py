import json

import numpy as np

import filling_weights
from public_scans import for_training
from support.stacks import circling_ellipse, smooth_noise
from voxelflow.compute.runtime import running
from voxelflow.options import RunOptions
from voxelflow.slices.filling.scores import WEIGHTS


def test_no_scan_of_a_test_case_is_trained_on(tmp_path):
    sources = {"seeded/liver": {"same_scan_as": "seeded/abdomen"}, "seeded/spleen": {"same_scan_as": "seeded/abdomen"}}
    (tmp_path / "SOURCES.json").write_text(json.dumps(sources))
    (tmp_path / "test_cases.txt").write_text("liver\nbrain\n")
    assert for_training(tmp_path, [*sources, "seeded/abdomen", "volumes/brain", "seeded/heart"]) == ["seeded/heart"]


def test_the_regression_finds_the_weights_that_made_its_data():
    shapes = circling_ellipse(np.arange(13) / 4)
    images = shapes + smooth_noise(shapes.shape) / 5, 0 * shapes  # the shapes count by themselves only without a guide
    with running(RunOptions()) as runtime:
        found = [filling_weights.samples(image, shapes > 0.5, (2.5, 1, 1), runtime) for image in images]
    cues, truth = map(np.concatenate, zip(*found, strict=True))
    odds = cues @ [WEIGHTS.shape, WEIGHTS.shape * WEIGHTS.ridge, *WEIGHTS[2:]]
    assert np.mean((odds > 0) == truth) > 0.98
    np.testing.assert_allclose(filling_weights.fitted(cues, (1 + np.tanh(odds / 2)) / 2), WEIGHTS, atol=0.05)
