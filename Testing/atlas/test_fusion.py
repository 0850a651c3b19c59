import functools
import re
import threading
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk  # noqa: N813
from scipy import ndimage, stats

from support.atlases import deformed, organs
from support.problems import dice
from voxelflow import Cancelled, Group, InputError, Label, LabelModel, fuse_atlases
from voxelflow.atlas import alignment
from voxelflow.atlas.inputs import Atlas
from voxelflow.atlas.intensity import Mixture
from voxelflow.atlas.registration import Registration
from voxelflow.atlas.volumes import UNKNOWN, Lattice, Volume

ROOT = Path(__file__).parents[2]
IMAGE, TRUTH = organs()
SPACING = (1.2, 1.0, 0.9)
ATLASES = [deformed(IMAGE, TRUTH, SPACING, np.random.default_rng(seed)) for seed in range(3)]
VOTE = {"registration": "none", "fusion": "mean", "intensity_weight": 0, "smoothness": 0}
fuse = functools.partial(fuse_atlases, spacing=SPACING)


def worst_dice(labels, truth=TRUTH):
    return min(dice(labels == value, truth == value) for value in np.unique(truth)[1:])


def shifted(array, shift):
    return np.roll(array, shift, (0, 1, 2))


@pytest.fixture(scope="module")
def fused():
    return fuse(IMAGE, ATLASES)


def test_distorted_atlases_give_back_the_labels(fused):
    assert worst_dice(fused.labels) > 0.93
    assert (fused.converged, fused.hints, fused.labels.dtype) == (True, (), np.uint16)
    assert [report.used for report in fused.atlases] == [True] * 3
    assert worst_dice(fused.labels) > worst_dice(fuse(IMAGE, ATLASES, **VOTE | {"registration": "affine"}).labels)


def test_uncertainty_lies_along_the_outlines(fused):
    near = ndimage.maximum_filter(TRUTH, 5) != ndimage.minimum_filter(TRUTH, 5)
    assert fused.uncertainty[near].sum() > 0.95 * fused.uncertainty.sum() > 0


def test_threads_change_nothing_and_inputs_are_left_alone(fused):
    for array in (IMAGE, *(array for atlas in ATLASES for array in atlas[:2])):
        array.flags.writeable = False
    for threads in (1, 3):
        np.testing.assert_array_equal(fuse(IMAGE, iter(ATLASES), threads=threads).labels, fused.labels)


def test_the_units_of_intensity_and_length_do_not_matter(fused):
    atlases = [(image, labels, np.multiply(steps, 8)) for image, labels, steps in ATLASES]
    result = fuse_atlases(IMAGE * 1e-6 - 3, atlases, spacing=np.multiply(SPACING, 8))
    assert worst_dice(result.labels, fused.labels) > 0.99


def test_plain_votes_are_the_majority():
    maps = [shifted(TRUTH, shift) for shift in np.random.default_rng(0).integers(-2, 3, (5, 3))]
    mode, count = stats.mode(np.array(maps))
    result = fuse(IMAGE, [(IMAGE, labels) for labels in maps], **VOTE)
    np.testing.assert_array_equal(result.labels[count > 2], mode[count > 2])


def test_joint_fusion_sides_with_the_one_atlas_that_matches():
    atlases = [(IMAGE, TRUTH), *[(shifted(IMAGE, (3, 0, 3)), shifted(TRUTH, (3, 0, 3)))] * 3]
    mean, joint = (fuse(IMAGE, atlases, **VOTE | {"fusion": fusion}).labels for fusion in ("mean", "joint"))
    assert worst_dice(mean) < 0.7
    assert worst_dice(joint) > 0.95


def test_a_perfect_atlas_outvotes_many_that_look_nearly_as_good():
    rng = np.random.default_rng(0)
    others = [(IMAGE + rng.normal(0, 8, IMAGE.shape), shifted(TRUTH, 2)) for _ in range(8)]
    assert worst_dice(fuse(IMAGE, [*others, (IMAGE, TRUTH)], registration="none").labels) > 0.98


def test_the_intensity_model_settles_what_the_votes_leave_open():
    atlases = [(IMAGE, shifted(TRUTH, shift)) for shift in (*np.eye(3, dtype=int) * 2, *np.eye(3, dtype=int) * -2)]
    without, using = (fuse(IMAGE, atlases, **VOTE | {"intensity_weight": weight}).labels for weight in (0, 5))
    assert (using != TRUTH).sum() < 0.8 * (without != TRUTH).sum()


def test_the_mixture_separates_clusters():
    cluster = np.arange(3000) % 3
    samples = np.array([[-1, 0], [1, 1], [1, -1]])[cluster] + np.random.default_rng(0).normal(0, 0.2, (3000, 2))
    shares = Mixture.fitted(samples).responsibilities(samples)
    np.testing.assert_allclose(shares.sum(1), 1)
    assert ((shares @ (shares.T @ np.eye(3)[cluster])).argmax(1) == cluster).mean() > 0.99


def test_sampling_agrees_with_scipy():
    rng = np.random.default_rng(0)
    grid, indices = Lattice.centred((5, 6, 7), np.array(SPACING)), rng.uniform(0, 4, (3, 200))
    points, labels = (indices.T * grid.steps + grid.origin).T, rng.integers(0, 3, grid.shape)
    shares = np.array([ndimage.map_coordinates(1.0 * (labels == n), indices, order=1) for n in range(3)])
    indicators = Volume(np.array([labels == n for n in range(3)]), grid)
    np.testing.assert_allclose(indicators.at(points), shares, atol=1e-5)
    np.testing.assert_array_equal(Volume(labels[None], grid).labels_at(points, np.eye(4)), shares.argmax(0))
    assert np.isnan(indicators.at(points + 20)).all()
    assert (Volume(labels[None], grid).labels_at(points + 20, np.eye(4)) == UNKNOWN).all()


def test_groups_and_biases_act_by_label_value():
    rng = np.random.default_rng(0)
    atlases = [(IMAGE, np.where(rng.random(TRUTH.shape) < 0.5, TRUTH, shifted(TRUTH, 2))) for _ in range(4)]

    def labels(**model):
        weights = [Label(value, smoothness=0) for value in (0, 1, 2, 300)]
        model = LabelModel(**{"labels": weights} | model)
        return fuse(IMAGE, atlases, model=model, **VOTE | {"smoothness": 1}).labels

    def outline(mask):
        return sum(np.count_nonzero(np.diff(mask, axis=axis)) for axis in range(3))

    plain, grouped = labels(), labels(groups=[Group([2, 300], 10)])
    assert outline(grouped > 1) < 0.8 * outline(plain > 1)
    assert (labels(labels=[Label(300, bias=3)]) == 300).sum() > 1.1 * (labels(labels=[]) == 300).sum()


def test_an_atlas_in_another_orientation():
    image, labels, steps = ATLASES[0]
    stored = [np.flip(array.transpose(2, 0, 1), 1) for array in (image, labels)]
    atlas = Atlas(*stored, np.take(steps, [2, 0, 1]), direction=[[0, -1, 0], [0, 0, 1], [1, 0, 0]])
    assert worst_dice(fuse(IMAGE, [atlas]).labels) > 0.9


def test_a_small_field_of_view_is_found_in_a_large_one_and_the_reverse():
    margins = ((2, 30), (40, 3), (5, 25))
    large, truth = np.pad(IMAGE, margins, "mean"), np.pad(TRUTH, margins)
    large += ndimage.gaussian_filter(np.random.default_rng(1).normal(0, 200, large.shape), 2) * (
        large == large[0, 0, 0]
    )
    assert worst_dice(fuse(large, ATLASES[:1]).labels, truth) > 0.9
    assert worst_dice(fuse(IMAGE, [(large, truth)]).labels) > 0.95


def trunk(waist, seed):
    """A CT scan: faint organs in a body that has the same outline as any other's at one level, its `waist`."""
    k, j, i = np.indices((90, 56, 64))
    body = np.hypot((j - 28) / 20, (i - 32) / 24) < 1 + (k - waist) / 250
    organ = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=k.shape), 2) > 0
    image = np.where(body, 140 * organ - 100, -1000) + np.random.default_rng(seed).normal(0, 10, k.shape)
    return image, organ & (np.hypot(j - 28, i - 32) < 16)


def test_a_slab_is_placed_by_its_organs_and_not_by_its_skin():
    (image, truth), slab = trunk(65, 1), slice(60, 72)
    assert dice(fuse(image[slab], [trunk(45, 2)]).labels > 0, truth[slab]) > 0.9
    whole, labels = trunk(45, 2)
    assert dice(fuse(whole, [(image[slab], truth[slab])]).labels[slab] > 0, labels[slab]) > 0.85


@pytest.mark.parametrize("slab_is_atlas", [False, True])
def test_a_tilted_slab_finds_its_level(slab_is_atlas):
    k, j, i = np.indices((5, 56, 64))
    points = [60 + k + 0.18 * (i - 32) + 0.15 * (j - 28), j - 0.15 * k, i - 0.18 * k]
    image, truth = trunk(65, 1)
    slab = ndimage.map_coordinates(image, points, order=1), ndimage.map_coordinates(truth, points, order=0)
    if slab_is_atlas:
        result = fuse(trunk(45, 2)[0], [slab])
        found = ndimage.map_coordinates(result.labels, points, order=0)
    else:
        result = fuse(slab[0], [trunk(45, 2)])
        found = result.labels
    assert dice(found > 0, slab[1]) > 0.75
    assert not result.atlases[0].ambiguous


def test_a_slab_that_fits_at_two_levels_is_reported_or_left_out():
    image, truth = (array[50:80, 8:48, 8:56] for array in trunk(65, 1))
    twice = np.vstack([image, image]), np.vstack([0 * truth, truth])
    alone = fuse(image[12:18], [twice])
    assert (alone.atlases[0].ambiguous, "wrong level" in alone.hints[0]) == (True, True)
    assert dice(alone.labels > 0, truth[12:18]) > 0.9
    both = fuse(image[12:18], [twice, (image, truth)])
    assert ([report.used for report in both.atlases], "several levels" in both.hints[0]) == ([False, True], True)
    assert dice(both.labels > 0, truth[12:18]) > 0.9


def test_an_ambiguous_atlas_does_not_give_way_to_worse_ones(monkeypatch):
    fits = [Registration(np.eye(4), matches=((1, match),), ambiguous=match > 0.7) for match in (0.9, 0.5, 0.6)]
    monkeypatch.setattr(alignment, "_register_all", lambda *_: fits)
    result = fuse(IMAGE, [(IMAGE, TRUTH), *[(shifted(IMAGE, 3), shifted(TRUTH, 3))] * 2])
    assert (result.atlases[0].used, "wrong level" in result.hints[0]) == (True, True)
    assert worst_dice(result.labels) > 0.9


def test_a_noiseless_phantom_and_a_single_slice():
    flat = np.minimum(TRUTH, 3)
    assert worst_dice(fuse(flat, [(shifted(flat, 3), shifted(TRUTH, 3))]).labels) > 0.97
    one = slice(16, 17)
    assert worst_dice(fuse(IMAGE[one], [(shifted(IMAGE[one], 3), shifted(TRUTH[one], 3))]).labels, TRUTH[one]) > 0.97


def test_pictures_with_channels():
    image, truth = ndimage.zoom(IMAGE[16], 2, order=1), ndimage.zoom(TRUTH[16], 2, order=0)
    atlases = [deformed(image, truth, (1, 1), np.random.default_rng(seed)) for seed in range(3)]
    atlases = [(np.dstack([own, -own]), *rest) for own, *rest in atlases]
    result = fuse_atlases(np.dstack([image, -image]), atlases, channel_axis=-1)
    assert worst_dice(result.labels, truth) > 0.93
    assert result.uncertainty.shape == truth.shape


def test_failed_and_mislabelled_atlases_are_left_out_and_reported(fused):
    noise = Atlas(np.random.default_rng(1).normal(size=IMAGE.shape), TRUTH, name="noise")
    result = fuse(IMAGE, [noise, *ATLASES, (0 * IMAGE, TRUTH), (IMAGE, np.where(TRUTH == 1, 2, TRUTH > 0))])
    assert [report.used for report in result.atlases] == [False, True, True, True, False, False]
    assert [hint.split()[1] for hint in result.hints] == ["noise", "5", "6"]
    assert worst_dice(result.labels, fused.labels) > 0.98
    with pytest.raises(InputError, match="No atlas could be registered"):
        fuse(IMAGE, [noise])


def test_atlases_do_not_vote_where_they_have_no_data():
    half = np.arange(IMAGE.shape[2]) < 20
    partial = (np.where(half, IMAGE, np.nan), TRUTH * half)
    result = fuse(IMAGE, [partial, partial, (IMAGE, TRUTH)], registration="none")
    assert worst_dice(result.labels) > 0.97
    assert "cut off" in " ".join(fuse(IMAGE, [partial], registration="none").hints)


def test_missing_voxels_stay_unlabelled():
    image = IMAGE.copy()
    image[15:17, 18:20, 14:16], image[0, 0, 0] = np.nan, np.inf
    result = fuse(image, ATLASES[:1])
    assert not result.labels[np.isnan(image)].any()
    assert worst_dice(result.labels) > 0.9
    assert "no finite value" in result.hints[0]


def test_progress_comes_from_the_calling_thread_and_cancelling_works():
    seen = []
    fuse(IMAGE, ATLASES, progress=lambda done: seen.append((done, threading.get_ident())))
    assert (seen == sorted(seen), seen[-1], len({thread for _, thread in seen})) == (
        True,
        (1, threading.get_ident()),
        1,
    )
    with pytest.raises(Cancelled):
        fuse(IMAGE, ATLASES, cancel=lambda: True)


@pytest.mark.parametrize(
    ("atlases", "keywords", "message"),
    [
        ([], {}, "1 to 200 atlases"),
        (ATLASES[0], {}, "Atlas 1 must be"),
        ([(IMAGE, TRUTH), (IMAGE, TRUTH[1:])], {}, "Atlas 2: labels has shape"),
        ([(TRUTH, IMAGE)], {}, "rather than a label map"),
        ([(IMAGE, 0 * TRUTH)], {}, "0 everywhere"),
        ([(IMAGE[16], TRUTH[16])], {}, "it is 2-D"),
        ([(IMAGE, TRUTH, (1, 0, 1))], {}, "spacing"),
        ([(IMAGE, TRUTH, (1e-3,) * 3)], {}, "No atlas could be registered"),
        ([(IMAGE, TRUTH, (1e3,) * 3)], {}, "No atlas could be registered"),
        ([(IMAGE, TRUTH, None, np.ones((3, 3)))], {}, "direction"),
        (ATLASES, {"registration": "none"}, "needs registration"),
        (ATLASES, {"groups": [Group([1, 7], 1)]}, "label 7"),
        (ATLASES, {"groups": [Group([1], star="straight")]}, "star shape"),
        (ATLASES, {"memory_limit": 1e-5}, "Too little memory"),
    ],
)
def test_bad_input_is_named(atlases, keywords, message):
    with pytest.raises(InputError, match=message):
        fuse(IMAGE, atlases, **keywords)


def test_the_manuals_examples_run():
    names = {"image": IMAGE, "atlases": ATLASES}
    for example in re.findall(r"```python\n(.*?)```", (ROOT / "docs/atlas.md").read_text("utf-8"), re.DOTALL):
        exec(example, names)
    assert worst_dice(names["result"].labels) > 0.9


def test_a_real_hippocampus():
    folders = sorted((ROOT.parent / "shared/data").glob("atlases/*"))
    if not folders:
        pytest.skip("../shared/data is absent")
    (image, truth), *atlases = (
        [sitk.GetArrayFromImage(sitk.ReadImage(folder / f"{name}.nii.gz")) for name in ("image", "labels")]
        for folder in folders[3:12]
    )
    assert worst_dice(fuse_atlases(image, atlases).labels, truth) > 0.85


def test_a_real_slab_finds_its_level_in_another_subject():
    folder = ROOT.parent / "shared/data/seeded"
    if not folder.exists():
        pytest.skip("../shared/data is absent")

    def liver(case, value, step):
        image, labels = (
            sitk.DICOMOrient(sitk.ReadImage(folder / case / f"{name}.nii.gz"))[::step, ::step, :]
            for name in ("image", "labels")
        )
        return sitk.GetArrayFromImage(image), sitk.GetArrayFromImage(labels) == value, image.GetSpacing()[::-1]

    image, truth, spacing = liver("abdomen_ct_512", 2, 3)
    assert dice(fuse_atlases(image, [liver("abdomen_ct_3mm", 5, 1)], spacing=spacing).labels > 0, truth) > 0.7
