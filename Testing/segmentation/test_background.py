import numpy as np
import pytest

from support.scenes import BACKGROUND, ball, two_organs
from voxelflow import Group, InputError, Label, LabelModel, Session, segment


@pytest.fixture(scope="module")
def scene():
    return two_organs(noise=20)


def test_a_guess_is_reported_and_a_value_or_name_overrules_it(scene):
    guessed = segment(scene.image, scene.seeds)
    assert (guessed.background, guessed.background_guessed) == (BACKGROUND, True)
    for keywords in ({"background": 2}, {"model": LabelModel(labels=[Label(2, name=" BackGround")])}):
        named = segment(scene.image, scene.seeds, **keywords)
        assert (named.background, named.background_guessed) == (2, False)


def test_a_group_cannot_be_the_background(scene):
    with pytest.raises(InputError, match="is a group"):
        segment(scene.image, scene.seeds, groups=[Group([1, 2], value=5)], background=5)


def test_the_guess_does_not_flip_with_one_more_stroke(scene):
    session, rng = Session(scene.image), np.random.default_rng(0)
    for value in (1, 2, BACKGROUND) * 2:
        seeds, own = scene.seeds.copy(), scene.truth == value % BACKGROUND
        k, j, _ = rng.choice(np.argwhere(own))
        seeds[k, j, own[k, j]] = value
        assert session.update(seeds).background == BACKGROUND


def test_unmarked_tissue_is_background_when_no_stroke_is(scene):
    result = segment(scene.image, scene.seeds * (scene.seeds != BACKGROUND))
    assert result.background == 0
    assert scene.worst_dice(result.labels) > 0.95


@pytest.mark.parametrize(("shell", "background"), [(1, 0), (0, 2)])
def test_a_ring_of_strokes_is_the_background_only_if_no_edge_encloses_it(shell, background):
    core, inner, outer, whole = (ball((60, 72, 72), (30, 36, 36), radius) for radius in (9, 14, 16, 22))
    seeds = np.zeros(core.shape, np.uint8)
    seeds[30, 35:38, 32:41], seeds[30, (outer & ~inner)[30]] = 1, 2
    image = core + shell * whole + np.random.default_rng(0).normal(0, 0.1, core.shape)
    assert segment(image, seeds).background == background


@pytest.mark.parametrize("stroke", [np.s_[18, 2, 5:60], np.s_[0, 43, 55:64], np.s_[5:30, 40, 2]])
def test_background_on_one_side_or_far_away_does_no_harm(scene, stroke):
    seeds = scene.seeds * (scene.seeds != BACKGROUND)
    seeds[stroke] = BACKGROUND
    assert scene.worst_dice(segment(scene.image, seeds, background=BACKGROUND).labels) > 0.95
    assert scene.worst_dice(segment(scene.image, seeds).labels) > 0.95


def test_without_a_background_the_labels_share_the_region(scene):
    result = segment(scene.image, scene.seeds, background="none")
    assert result.background is None
    assert result.labels[result.region].all()
    assert scene.worst_dice(result.labels) > 0.95
