import itertools
import re
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk  # noqa: N813
from scipy import ndimage

from support.necks import dices, neck
from voxelflow import Cancelled, InputError, segment_cord

ROOT = Path(__file__).parents[2]
SCANS = ROOT.parent / "shared/data/cord"
NECK = neck()
GOOD = (0.93, 0.83)


def run(image=NECK.image, **keywords):
    return segment_cord(image, **{"spacing": NECK.spacing} | keywords)


@pytest.fixture(scope="module")
def plain():
    return run()


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"gray": 80},
        {"csf": 30},
        {"csf": 120},
        {"csf": 300, "room": 2},
        {"csf": 10, "gray": 80, "bone": 185, "gap": True},
        {"csf": 40, "gray": 80, "bone": 60, "noise": 7},
        {"gap": True},
        {"turn": 0.5},
        {"slope": 0.5},
        {"pixel": 0.3},
        {"slices": 1},
    ],
    ids=str,
)
def test_the_cord_and_its_gray_matter_are_found(changes):
    scene = neck(1, **changes)
    result = run(scene.image, spacing=scene.spacing)
    assert (dices(result.labels, scene.truth) > GOOD).all()
    assert result.hints == ()


@pytest.mark.parametrize(("scale", "offset"), [(1e-12, 0), (1e30, 0), (1, -1e9)])
def test_intensity_scale_and_offset_change_nothing(scale, offset, plain):
    assert np.array_equal(run(NECK.image * scale + offset).labels, plain.labels)


@pytest.mark.parametrize("axes", list(itertools.permutations(range(3))))
def test_any_orientation_gives_the_same_labels_and_areas(axes, plain):
    flipped = [axis for axis in range(3) if (sum(axes[:2]) + axes[0]) >> axis & 1]

    def turned(volume):
        return np.flip(volume, flipped).transpose(axes)

    result = run(
        turned(NECK.image),
        spacing=np.take(NECK.spacing, axes),
        orientation="".join(("SAR", "IPL")[axis in flipped][axis] for axis in axes),
        click=np.argwhere(turned(NECK.truth) == 2)[0],
    )
    assert np.array_equal(result.labels, turned(plain.labels))
    assert result.axis == axes.index(0)
    expected = [row["gray_mm2"] for row in plain.areas]
    assert [row["gray_mm2"] for row in result.areas] == pytest.approx(expected[:: -1 if 0 in flipped else 1])


def test_a_2d_slice_is_a_volume_of_one_slice():
    flat = run(NECK.image[0].T, spacing=NECK.spacing[1:], orientation="RA")
    assert np.array_equal(flat.labels.T, run(NECK.image[:1]).labels[0])


def test_a_wrong_orientation_is_survived_and_reported():
    result = run(orientation="SPR")
    assert (dices(result.labels, NECK.truth) > GOOD).all()
    assert "orientation" in result.hints[0]


def test_channels_supply_what_each_other_lack():
    channels = [
        neck(gray=100).image,
        neck(gray=80, csf=100).image,
        np.random.default_rng(0).normal(size=NECK.truth.shape),
    ]
    assert (dices(run(np.stack(channels, -1), channel_axis=-1).labels, NECK.truth) > GOOD).all()
    assert "little gray matter" in run(channels[0]).hints[-1]


@pytest.mark.parametrize("side", [0, 1])
def test_a_click_chooses_between_two_cords(side):
    other = neck(2, csf=125)
    truth = np.concatenate([NECK.truth * (1 - side), other.truth * side], 2)
    result = run(np.concatenate([NECK.image, other.image], 2), click=ndimage.center_of_mass(truth))
    assert (dices(result.labels, truth) > GOOD).all()


def test_a_click_anywhere_in_an_unconvincing_cord_gives_all_of_it():
    scene = neck(slices=9, gray=100, csf=108, bone=200, room=2)
    assert run(scene.image).areas == []
    for click in np.random.default_rng(0).choice(np.argwhere(scene.truth), 4):
        result = run(scene.image, click=click)
        assert result.labels[*click]
        assert len(result.areas) == 9
        assert dices(result.labels, scene.truth)[0] > 0.85


def test_a_click_beside_the_cord_is_obeyed_and_doubted():
    click = np.rint(np.add(ndimage.center_of_mass(NECK.truth), (0, 14, 0))).astype(int)
    result = run(click=click)
    assert result.labels[*click]
    assert next(row["doubt"] for row in result.areas if row["slice"] == click[0])


def test_coarse_pixels_get_a_hint():
    scene = neck(pixel=1.25)
    assert any("1.25 mm" in hint for hint in run(scene.image, spacing=scene.spacing).hints)


def test_gray_plus_white_is_exactly_the_given_mask():
    mask = NECK.truth > 0
    mask[2], mask[0, 0, 0], mask[4] = False, True, False
    mask[4, 40, 40] = True
    result = run(mask=mask, smoothness=3)
    assert np.array_equal(result.labels > 0, mask)
    assert dices(result.labels[[1, 3]], NECK.truth[[1, 3]])[1] > 0.75
    assert list(result.doubts) == [0, 4]


def test_a_soft_mask_counts_from_one_half():
    soft = ndimage.gaussian_filter((NECK.truth > 0).astype(float), (0, 1, 1))
    soft[0, 0, 0] = np.nan
    assert np.array_equal(run(mask=soft).labels > 0, soft >= 0.5)


@pytest.mark.parametrize("kind", ["noise", "constant", "missing", "tissue"])
def test_a_scan_with_no_cord_says_so(kind):
    noise = np.random.default_rng(0).normal(size=NECK.truth.shape)
    images = {
        "noise": noise,
        "constant": 0 * noise,
        "missing": np.nan * noise,
        "tissue": ndimage.gaussian_filter(noise, 3),
    }
    result = run(images[kind])
    assert not result.labels.any()
    assert result.areas == []
    assert "No spinal cord" in result.hints[0]


def test_a_click_in_a_blank_scan_gives_only_a_doubtful_guess():
    result = run(np.zeros(NECK.truth.shape), click=(2, 0, 0))
    assert list(result.doubts) == [row["slice"] for row in result.areas] == [2]


def test_slices_without_cord_stay_empty_and_spoiled_ones_are_flagged():
    scene = neck(slices=12)
    image = scene.image.copy()
    image[9:], image[1] = 0, np.nan
    image[4][scene.truth[4] > 0] = 100
    result = run(image)
    assert [row["slice"] for row in result.areas] == [0, 2, 3, 4, 5, 6, 7, 8]
    assert "1, 9 to 11" in result.hints[0]
    assert {row["slice"]: row["doubt"] for row in result.areas if row["doubt"]} == result.doubts
    assert list(result.doubts) == [4]


def test_a_cord_cut_by_the_edge_is_flagged():
    result = run(NECK.image[..., : np.nonzero(NECK.truth)[2].max() - 1])
    assert "edge" in result.doubts[2]


def test_extreme_voxels_are_harmless_and_the_input_is_kept():
    image = NECK.image.copy()
    image[0, 0, :6] = np.inf, -np.inf, np.nan, 1e300, -1e300, 0
    image.flags.writeable = False
    assert (dices(run(image).labels, NECK.truth) > GOOD).all()


def test_the_options_smooth_within_and_between_slices(plain):
    def changes(labels, axis):
        return np.count_nonzero(np.diff(labels, axis=axis))

    assert changes(run(smoothness=8).labels, 2) < changes(plain.labels, 2)
    assert changes(run(slice_similarity=50).labels, 0) < 0.5 * changes(plain.labels, 0)


def test_progress_rises_to_one_and_cancel_stops():
    seen = []
    run(progress=seen.append)
    assert seen == sorted(seen)
    assert seen[-1] == 1
    with pytest.raises(Cancelled):
        run(cancel=lambda: True)


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"orientation": "SAP"}, "orientation"),
        ({"orientation": "SARL"}, "orientation"),
        ({"orientation": "RAS"}, "axial pixels"),
        ({"spacing": (3e-3, 5e-4, 5e-4)}, "axial pixels"),
        ({"image": NECK.image[:, :5]}, "cannot hold"),
        ({"click": (0, 500, 0)}, "click"),
        ({"click": (0, np.nan, 0)}, "click"),
        ({"click": (1, 2)}, "click"),
        ({"mask": NECK.truth[1:]}, "same grid"),
        ({"mask": 0 * NECK.truth}, "empty"),
        ({"mask": 1 + NECK.truth}, "cord alone"),
        ({"model": 3}, "train_cord"),
        ({"smoothness": -1}, "smoothness"),
        ({"memory_limit": 1e-6}, "memory"),
    ],
)
def test_bad_input_names_its_cause(keywords, cause):
    with pytest.raises(InputError, match=cause):
        run(**keywords)


def test_the_manuals_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"image": NECK.image, "labels": NECK.truth}
    for example in re.findall(r"```python\n(.*?)```", (ROOT / "docs/cord.md").read_text("utf-8"), re.DOTALL):
        exec(example, names)
        assert (dices(names["result"].labels, NECK.truth) > GOOD).all()
    assert "model" in names


@pytest.mark.skipif(not SCANS.exists(), reason="the real scans in ../shared/data are absent")
@pytest.mark.parametrize("name", ["gmchallenge_9418", "gmchallenge_9584", "gmchallenge_9709Ses2"])
@pytest.mark.parametrize("sign", [1, -1])
def test_real_scans_as_stored_and_with_dark_csf(name, sign):
    scan, truth = (sitk.ReadImage(SCANS / name / f"{file}.nii.gz") for file in ("image", "labels"))
    result = run(float(sign) * sitk.GetArrayFromImage(scan), spacing=scan.GetSpacing()[::-1], orientation="SAL")
    assert (dices(result.labels, sitk.GetArrayFromImage(truth)) > GOOD).all()


@pytest.mark.skipif(not SCANS.exists(), reason="the real scans in ../shared/data are absent")
@pytest.mark.parametrize(("margin", "scale"), [(2, 1), (60, 1.2)])
def test_a_real_cord_in_wide_csf_needs_no_bone_nearby(margin, scale):
    scan, labels = (sitk.ReadImage(SCANS / f"gmchallenge_9584/{file}.nii.gz") for file in ("image", "labels"))
    image, truth = (sitk.GetArrayFromImage(one)[-5:] for one in (scan, labels))
    (box,) = ndimage.find_objects(ndimage.maximum_filter(truth > 0, 2 * margin + 1).astype(int))
    result = run(image[box], spacing=np.multiply(scan.GetSpacing()[::-1], scale), orientation="SAL")
    assert (dices(result.labels, truth[box]) > GOOD).all()
