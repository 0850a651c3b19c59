import numpy as np
import pytest

from support.scenes import BACKGROUND, ball, two_organs
from voxelflow import Cancelled, Group, InputError, Label, LabelModel, Session, segment
from voxelflow.segmentation.prior import network


@pytest.fixture(scope="module")
def scene():
    return two_organs(noise=35)


def test_adding_erasing_and_undoing_strokes_gives_the_fresh_result(scene):
    session, history = Session(scene.image), [scene.seeds]
    for where, value in [
        (np.s_[10, 22, 15:25], 1),
        (np.s_[2:9, 3, 30], BACKGROUND),
        (np.s_[25, 5, 5:9], 4),
        (np.s_[18, 18:26, 45], 0),
    ]:
        history.append(history[-1].copy())
        history[-1][where] = value
    for seeds in history + history[::-1]:
        assert np.array_equal(session.update(seeds).labels, segment(scene.image, seeds).labels)


def test_every_setting_takes_effect_and_stays(scene):
    changes = {
        "smoothness": 4,
        "edge_sensitivity": 2,
        "edge_floor": 0.9,
        "groups": [Group([1, 2], 3)],
        "model": LabelModel(labels=[Label(1, bias=2)]),
        "mask": ball(scene.image.shape, (18, 22, 32), 31),
        "background": "none",
        "data_term": "histogram",
    }
    session, settings = Session(scene.image), {}
    before = session.update(scene.seeds).labels
    for name, value in changes.items():
        settings[name] = value
        after = session.update(scene.seeds, **{name: value}).labels
        assert np.array_equal(after, segment(scene.image, scene.seeds, **settings).labels), name
        assert not np.array_equal(after, before), name
        before = after
    assert session.update(scene.seeds, mask=None).labels[18, 0, 0]


def test_a_stroke_costs_only_the_looks_that_can_see_it(scene, monkeypatch):
    image, seeds = (np.pad(volume, ((0, 0), (0, 0), (0, 300)), "edge") for volume in scene[:2])
    session, looks, answer = Session(image, background=BACKGROUND), [], network.answer
    monkeypatch.setattr(network, "answer", lambda features: looks.append(1) or answer(features))
    session.update(seeds)
    fresh = len(looks)
    seeds[18, 5, 350:360] = BACKGROUND
    session.update(seeds)
    assert len(looks) == fresh > 0


def test_a_failed_or_cancelled_update_leaves_the_session_as_it_was(scene):
    session, expected = Session(scene.image), segment(scene.image, scene.seeds).labels
    with pytest.raises(InputError):
        session.update(0 * scene.seeds, smoothness=9)
    asked = []
    session.update(scene.seeds)
    session.update(scene.seeds, cancel=lambda: asked.append(1))
    for patience in range(0, len(asked) - 1, 3):
        polls = iter(range(patience))
        with pytest.raises(Cancelled):
            session.update(scene.seeds, smoothness=9, cancel=lambda polls=polls: next(polls, None) is None)
    assert np.array_equal(session.update(scene.seeds).labels, expected)


def test_uncertainty_marks_the_slices_where_the_image_gives_no_answer():
    k, j, i = np.indices((60, 40, 40))
    tube, seeds = np.hypot(j - 20, i - 20) < 8, np.zeros(k.shape, np.uint8)
    seeds[[5, 55], 20, 16:25], seeds[[5, 55], 3, 3:37], seeds[[5, 55], 36, 3:37] = 1, BACKGROUND, BACKGROUND
    contrast = np.clip(abs(k - 35) / 12 - 0.3, 0, 1)
    result = segment(tube * contrast + np.random.default_rng(0).normal(0, 0.1, k.shape), seeds)
    assert not result.uncertainty[seeds > 0].any()
    assert 0.9 < result.uncertainty.max() <= 1.001
    slices = result.uncertain_slices(3)
    assert contrast[slices[0][0], 0, 0] < 0.7
    assert all(len(along) == 3 and np.diff(sorted(along)).min() > 2 for along in slices)
