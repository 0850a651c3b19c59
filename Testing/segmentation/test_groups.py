import numpy as np
import pytest
from scipy import ndimage

from support.problems import dice
from support.scenes import BACKGROUND, ball, frame, two_organs
from voxelflow import Group, Label, LabelModel, segment


def test_a_stroke_on_a_group_means_one_of_its_members():
    scene, group = two_organs(), Group([1, 2], value=5)
    seeds, stroke = scene.seeds.copy(), np.s_[20, 22, 15:50]
    seeds[stroke] = 5
    result = segment(scene.image, seeds, groups=[group])
    inside = scene.truth[stroke] > 0
    assert np.isin(result.labels[stroke], [1, 2]).all()
    assert np.array_equal(result.labels[stroke][inside], scene.truth[stroke][inside])
    assert np.array_equal(result.group_mask(group), (result.labels == 1) | (result.labels == 2))


def test_a_stroke_on_a_group_recovers_a_missed_piece():
    scene = two_organs()
    piece = ball(scene.image.shape, (8, 9, 52), 6)
    image, seeds = scene.image + 60 * piece, scene.seeds.copy()
    seeds[8, 9, 49:56] = 5
    assert (segment(image, seeds, groups=[Group([1, 2], value=5)]).labels[piece] == 1).mean() > 0.85


def test_members_without_strokes_are_left_out_with_a_hint():
    scene = two_organs()
    result = segment(scene.image, scene.seeds, groups=[Group([1, 7], 1, name="Heart")])
    assert scene.worst_dice(result.labels) > 0.95
    assert "'Heart' has no strokes on its member 7" in result.hints[0]
    named = LabelModel([Group([1, 7])], [Label(7, name="Atrium")])
    assert "member Atrium" in segment(scene.image, scene.seeds, model=named).hints[0]


@pytest.fixture(scope="module")
def lesion():
    """A ring-enhancing lesion whose core looks like the background and was not painted."""
    shape, centre = (31, 41, 41), (15, 20, 20)
    whole, seeds = ball(shape, centre, 12), np.zeros(shape, np.uint8)
    seeds[15][(ball(shape, centre, 10) & ~ball(shape, centre, 9))[15]] = 1
    frame(seeds, 15)
    return (whole & ~ball(shape, centre, 6)) + np.random.default_rng(0).normal(0, 0.1, shape), seeds, whole


@pytest.mark.parametrize("data_term", ["adaptive", "histogram"])
def test_a_straight_star_fills_a_core_from_a_given_centre_or_from_the_strokes(lesion, data_term):
    image, seeds, whole = lesion
    assert segment(image, seeds, data_term="histogram").labels[15, 20, 20] == BACKGROUND
    for group in (Group([1], star_center=(15, 20, 20)), Group([1], star="straight")):
        result = segment(image, seeds, groups=[group], data_term=data_term)
        assert dice(result.labels == 1, whole) > 0.96
        assert result.labels[ball(whole.shape, (15, 20, 20), 7)].max() == 1
        assert not result.hints


def test_strokes_that_contradict_a_star_win_and_the_result_says_so(lesion):
    image, seeds, _ = lesion
    seeds = np.where(ball(seeds.shape, (15, 20, 20), 3), BACKGROUND, seeds)
    result = segment(image, seeds, groups=[Group([1], star_center=(15, 20, 20))])
    assert np.array_equal(result.labels[seeds > 0], seeds[seeds > 0])
    assert "contradict a star" in result.hints[0]


def test_a_geodesic_star_keeps_a_bend_and_drops_islands():
    j, i = np.indices((70, 70)) - 35
    horseshoe, island = (abs(np.hypot(j, i) - 22) < 4) & (j < 12), np.hypot(j - 5, i) < 4
    seeds = np.zeros((1, 70, 70), np.uint8)
    seeds[0, 13, 30:40] = 1
    frame(seeds, 0)
    image = (horseshoe | island) + np.random.default_rng(0).normal(0, 0.1, j.shape)
    plain, star = (
        segment(image, seeds[0], data_term="histogram", groups=g).labels for g in ([], [Group([1], star="geodesic")])
    )
    assert (ndimage.label(plain == 1)[1], ndimage.label(star == 1, np.ones((3, 3)))[1]) == (2, 1)
    assert dice(star == 1, horseshoe) > 0.93
