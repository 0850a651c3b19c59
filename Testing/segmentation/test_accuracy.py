"""Hasty strokes on generated scans with lobed organs, look-alike neighbours, blur, shading and noise."""

import numpy as np
import pytest
from scipy import ndimage

from support.problems import dice
from voxelflow import Session, segment

SHAPE, SPACING, SCANS = (32, 72, 72), np.array([2.0, 1, 1]), 8


def scan(seed):
    rng = np.random.default_rng(seed)

    def waves(length):
        field = ndimage.gaussian_filter(rng.normal(size=SHAPE), length / SPACING, mode="wrap")
        return field / field.std()

    def distance(centre):
        return np.linalg.norm(np.indices(SHAPE).T * SPACING - centre, axis=-1).T

    organ = distance((32, 36, 30)) + 2.5 * waves(6) < rng.uniform(12, 18)
    twin = (distance((32, 36, 62)) < 9) & ~ndimage.binary_dilation(organ, iterations=3)
    tissue = np.where(organ | twin, 1.0, 0.45 * (waves(5) > 0.4) - 0.6 * (waves(4) > 1))
    image = ndimage.gaussian_filter(tissue, 0.9 / SPACING) + 0.08 * waves(20) + rng.normal(0, 0.15, SHAPE)
    return rng.choice([-1, 1]) * image, organ


def painted(organ, hand):
    depth = ndimage.distance_transform_edt(organ, SPACING)
    k, j, i = np.unravel_index(depth.argmax(), SHAPE)
    seeds = np.zeros(SHAPE, np.uint8)
    if hand == "click":
        seeds[k, j, i] = 1
    elif hand == "slice":
        seeds[k] = 2 - organ[k]
    else:
        seeds[k, j, depth[k, j] > 3], seeds[k, 4, 10:60] = 1, 2
    if hand == "slipped":
        seeds[k, j : np.flatnonzero(organ[k, :, i])[-1] + 5, i] = 1
    return seeds


@pytest.fixture(scope="module")
def scans():
    return [scan(seed) for seed in range(SCANS)]


@pytest.mark.parametrize(("hand", "least"), [("swipe", 0.95), ("slipped", 0.95), ("slice", 0.95), ("click", 0.95)])
def test_accuracy_has_not_dropped(scans, hand, least):
    found = [dice(segment(image, painted(organ, hand), spacing=SPACING).labels == 1, organ) for image, organ in scans]
    assert np.mean(found) > least, np.round(found, 3)


def test_a_correct_stroke_leaves_the_rest_alone(scans):
    for image, organ in scans[:4]:
        session, seeds = Session(image, spacing=SPACING), painted(organ, "swipe")
        before = dice(session.update(seeds).labels == 1, organ)
        seeds[16, 32:40, 62] = 2  # on the look-alike
        assert dice(session.update(seeds).labels == 1, organ) > before - 0.015


def test_a_stray_voxel_keeps_its_label_but_does_not_spread(scans):
    image, organ = scans[0]
    seeds = painted(organ, "swipe")
    seeds[3, 66, 5] = 1
    found = segment(image, seeds, spacing=SPACING).labels == 1
    assert found[3, 66, 5]
    assert found[:7, 60:, :12].sum() < 30
    assert dice(found, organ) > 0.93
