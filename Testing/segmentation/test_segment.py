import numpy as np
import pytest
from scipy import ndimage

from support.problems import dice
from support.scenes import BACKGROUND, Scene, ball, frame, two_organs
from voxelflow import Cancelled, Group, InputError, Label, LabelModel, segment


@pytest.fixture(scope="module")
def scene():
    return two_organs()


@pytest.fixture(scope="module")
def labels(scene):
    return segment(scene.image, scene.seeds).labels


def test_strokes_in_one_slice_find_both_organs(scene):
    result = segment(scene.image, scene.seeds)
    assert scene.worst_dice(result.labels) > 0.96
    assert (result.background, result.hints, result.converged) == (BACKGROUND, (), True)


def test_a_large_structure_gets_outlines_at_full_resolution():
    scene = two_organs(scale=3)
    assert scene.worst_dice(segment(scene.image, scene.seeds).labels) > 0.985


@pytest.mark.parametrize("plane", [np.s_[18], np.s_[18:19]])
def test_a_single_slice_works_as_2d_or_3d(scene, plane):
    flat = Scene(*(volume[plane] for volume in scene))
    assert flat.worst_dice(segment(flat.image, flat.seeds).labels) > 0.95


def test_thick_slices(scene):
    thick = Scene(*(volume[2::4] for volume in scene))
    assert thick.worst_dice(segment(thick.image, thick.seeds, spacing=(4, 1, 1)).labels) > 0.95


def test_a_noise_free_image_is_segmented_exactly():
    scene = two_organs(noise=0)
    assert scene.worst_dice(segment(scene.image, scene.seeds).labels) > 0.995


@pytest.mark.parametrize("radius", [1, 2.5])
def test_a_thin_vessel_survives(radius):
    k, j, i = np.indices((60, 40, 40))
    truth = np.hypot(j - 20 - 6 * np.sin(k / 9), i - 20 - 6 * np.cos(k / 12)) < radius
    seeds = np.zeros(truth.shape, np.uint8)
    for at in (2, 30, 57):
        seeds[at][truth[at]] = 1
        frame(seeds, at)
    assert dice(segment(truth + np.random.default_rng(0).normal(0, 0.1, truth.shape), seeds).labels == 1, truth) > 0.85


def test_brightness_that_drifts_through_the_slices_does_not_leak():
    """The pool ends up as bright as the tissue was where it began."""
    k, j, i = np.indices((60, 40, 40))
    truth, seeds = np.hypot(j - 20, i - 20) < 9, np.zeros(k.shape, np.uint8)
    for at in (8, 30, 52):
        seeds[at, 20, 16:25] = 1
        frame(seeds, at)
    image = 40 * truth - 2 * k + np.random.default_rng(0).normal(0, 5, k.shape)
    assert dice(segment(image, seeds).labels == 1, truth) > 0.95


@pytest.mark.parametrize(
    "change",
    [
        lambda image: image * 1000 - 7e5,
        lambda image: image * 1e-12,
        lambda image: image + 1e10,
        lambda image: image.astype(np.uint8),
        lambda image: image.astype(">i2"),
        lambda image: np.asfortranarray(image, np.float32),
        lambda image: image.astype(np.float16),
    ],
)
def test_intensity_scale_offset_and_dtype_do_not_matter(scene, labels, change):
    assert (segment(change(scene.image), scene.seeds).labels != labels).sum() <= 2


def test_label_numbers_do_not_matter(scene, labels):
    numbering = np.array([0, 70000, 3, 0, 0, 0, 0, 0, 0, 1])
    assert np.array_equal(segment(scene.image, numbering[scene.seeds].astype(float)).labels, numbering[labels])


def test_the_unit_of_length_does_not_matter(scene, labels):
    assert (segment(scene.image, scene.seeds, spacing=(0.01,) * 3).labels != labels).sum() <= 2


@pytest.mark.parametrize("axis", range(3))
def test_flips_hardly_matter(scene, labels, axis):
    flipped = np.flip(segment(np.flip(scene.image, axis), np.flip(scene.seeds, axis)).labels, axis)
    assert min(dice(flipped == value, labels == value) for value in (1, 2)) > 0.985


def test_any_thread_count_gives_the_same_labels():
    scene = two_organs(noise=40, scale=2)
    assert np.array_equal(*(segment(scene.image, scene.seeds, threads=n).labels for n in (1, 5)))


@pytest.mark.parametrize("seed", range(16))
def test_seeds_keep_their_label_on_any_input(seed):
    rng = np.random.default_rng(seed)
    shape = tuple(rng.choice([1, 2, 3, 9, 17, 33], rng.integers(2, 4)))
    image, seeds = (
        rng.normal(size=shape) * (seed % 4),
        rng.integers(1, 2 + seed % 5, shape) * (rng.random(shape) < 0.05),
    )
    mask = rng.random(shape) < 0.8 if seed % 2 else np.ones(shape, bool)
    seeds.flat[0] = mask.flat[0] = 1
    image.flags.writeable = seeds.flags.writeable = False
    result = segment(image, seeds, mask=mask if seed % 2 else None, spacing=rng.uniform(0.3, 4, len(shape)))
    assert np.array_equal(result.labels[seeds > 0], seeds[seeds > 0])
    assert not result.labels[~mask & (seeds == 0)].any()
    assert np.isfinite(result.uncertainty).all()


@pytest.mark.parametrize("count", [2, 3, 5])
def test_each_channel_contributes_what_only_it_shows(scene, count):
    image = np.random.default_rng(0).normal(0, 0.15, (*scene.truth.shape, count))
    image[..., 0] += scene.truth == 1
    image[..., 1] = 500 * (image[..., 1] + (scene.truth == 2))
    assert scene.worst_dice(segment(image[..., 0], scene.seeds).labels) < 0.8
    assert scene.worst_dice(segment(image, scene.seeds, channel_axis=-1).labels) > 0.9


def test_nan_is_the_same_as_masked_whatever_lies_under_the_mask(scene):
    mask = np.ones(scene.image.shape, bool)
    mask[20:24, 10:30, 10:20] = False
    masked = segment(np.where(mask, scene.image, 1e30), scene.seeds, mask=mask).labels
    assert np.array_equal(masked == 0, ~mask)
    assert np.array_equal(segment(np.where(mask, scene.image, np.nan), scene.seeds, margin=99).labels, masked)
    assert dice(masked == 1, (scene.truth == 1) & mask) > 0.96


def test_touching_bones_in_an_intensity_mask_part_at_their_neck():
    """Neither label creeps over the other's surface, and small strokes reach all of the mask."""
    first, second = ball((40, 40, 76), (20, 20, 22), 17), ball((40, 40, 76), (20, 20, 52), 14)
    seeds = np.zeros(first.shape, np.uint8)
    seeds[20, 20, 18:26], seeds[20, 20, 49:56] = 1, 2
    image = 300 * (first | second) + np.random.default_rng(0).normal(0, 20, first.shape)
    labels = segment(image, seeds, mask=first | second).labels
    assert np.array_equal(labels > 0, first | second)
    assert min(dice(labels == 1, first), dice(labels == 2, second)) > 0.97


def test_one_label_needs_no_background_strokes(scene):
    result = segment(scene.image, scene.seeds == 1)
    assert dice(result.labels == 1, scene.truth == 1) > 0.95
    assert result.background == 0


@pytest.mark.parametrize("plane", [np.s_[:], np.s_[18]])
def test_one_dab_finds_a_whole_organ(scene, plane):
    dab = ball(scene.image.shape, (18, 22, 20), 1.5)
    assert dice(segment(scene.image[plane], dab[plane]).labels == 1, scene.truth[plane] == 1) > 0.93


def test_one_label_fills_a_mask_that_holds_no_edge(scene):
    mask = scene.truth == 1
    assert np.array_equal(segment(np.ones(mask.shape), scene.seeds == 1, mask=mask).labels, mask)


def test_one_label_in_a_snug_mask_stops_at_its_own_edge(scene):
    mask = ndimage.binary_dilation(scene.truth == 1, iterations=3)
    mask[:12] = False
    assert dice(segment(scene.image, scene.seeds == 1, mask=mask).labels == 1, mask & (scene.truth == 1)) > 0.96


def test_a_large_mask_costs_no_detail_and_is_covered(scene):
    image, seeds = np.pad(scene.image, 50, constant_values=100), np.pad(scene.seeds, 50)
    mask = np.indices(image.shape)[0] > 3
    labels, unmasked = segment(image, seeds, mask=mask).labels, segment(image, seeds).labels
    assert np.array_equal(labels, np.where(unmasked, unmasked, BACKGROUND) * mask)


def test_no_box_cuts_off_a_long_structure():
    k, j, i = np.indices((400, 44, 44))
    tube, seeds = np.hypot(j - 22, i - 22) < 8, np.zeros(k.shape, np.uint8)
    seeds[20, 22, 18:27] = 1
    frame(seeds, 20)
    assert dice(segment(tube + np.random.default_rng(0).normal(0, 0.05, k.shape), seeds).labels == 1, tube) > 0.9


def test_a_gray_image_saved_as_rgb_gives_the_same_labels(scene, labels):
    rgba = np.stack([scene.image] * 3 + [np.full_like(scene.image, 255)], -1)
    assert np.array_equal(segment(rgba, scene.seeds, channel_axis=-1).labels, labels)


def test_a_slip_gets_a_hint_with_its_place_but_a_finished_outline_does_not(scene):
    seeds = scene.seeds.copy()
    seeds[18, 40, 32] = 1
    (hint,) = segment(scene.image, seeds).hints
    assert (hint.code, tuple(hint.voxel)) == ("stroke-slipped", (18, 40, 32))
    seeds[18] = ndimage.binary_dilation(scene.truth[18] == 1)
    assert not segment(scene.image, seeds).hints


def test_strokes_that_cannot_take_part_get_a_hint(scene):
    assert "strokes of 2 all lie outside the mask" in segment(scene.image, scene.seeds, mask=scene.truth != 2).hints[0]


@pytest.mark.parametrize("extreme", [-3.4e38, 1e9, -(2.0**31)])
def test_extreme_voxels_and_padding_do_no_harm(scene, extreme):
    image = scene.image.astype(np.float32)
    image[:3], image[-1, -1, -1] = extreme, -extreme
    assert scene.worst_dice(segment(image, scene.seeds, margin=99).labels) > 0.95


def test_the_working_region_is_exposed_and_can_be_widened(scene):
    image, seeds = (
        np.pad(scene.image, ((0, 0), (0, 0), (60, 0)), "reflect"),
        np.pad(scene.seeds, ((0, 0), (0, 0), (60, 0))),
    )
    result = segment(image, seeds)
    assert result.labels[result.region].all()
    assert np.count_nonzero(result.labels) == result.labels[result.region].size < image.size
    assert segment(image, seeds, margin=60).labels.all()


def outline(region):
    return np.count_nonzero(region ^ ndimage.binary_erosion(region))


def test_smoothness_shortens_outlines_overall_and_per_label():
    scene = two_organs(noise=60)
    rough, usual, smooth = (segment(scene.image, scene.seeds, smoothness=s).labels for s in (0, 1, 5))
    assert outline(rough == 1) > outline(usual == 1) > outline(smooth == 1)
    one_smooth = segment(scene.image, scene.seeds, model=LabelModel(labels=[Label(1, smoothness=10)])).labels
    assert outline(one_smooth == 1) < outline(usual == 1)
    assert dice(one_smooth == 2, usual == 2) > 0.98
    grouped = segment(scene.image, scene.seeds, groups=[Group([1, 2], 5)]).labels
    loosely = segment(scene.image, scene.seeds, groups=[Group([1, 2], 0)]).labels
    assert outline(np.isin(grouped, [1, 2])) < outline(np.isin(loosely, [1, 2]))


@pytest.mark.parametrize("data_term", ["adaptive", "histogram"])
def test_bias_grows_or_shrinks_a_label(data_term):
    scene = two_organs(noise=30)
    models = (LabelModel(labels=[Label(2, bias=bias)]) for bias in (-0.5, 0, 0.5))
    less, usual, more = (
        (segment(scene.image, scene.seeds, model=m, data_term=data_term).labels == 2).sum() for m in models
    )
    assert less < usual < more


def test_baxters_terms_label_by_brightness_alone(scene):
    far_away = ball(scene.image.shape, (8, 10, 55), 5)
    result = segment(scene.image + 60 * far_away, scene.seeds, data_term="histogram", edge_term="exponential")
    assert dice(result.labels == 1, (scene.truth == 1) | far_away) > 0.98


@pytest.mark.parametrize("count", [10, 254])
def test_many_labels_do_as_well_as_few(count):
    j, i = np.indices((12 * (count // 16 + 1), 192))
    truth = (1 + j // 12 * 16 + i // 12).clip(0, count)
    squares = truth < count
    image = (j // 12 % 2 * 2 + i // 12 % 2) + np.random.default_rng(0).normal(0, 0.1, truth.shape)
    seeds = truth * (j % 12 == 6) * (abs(i % 12 - 6) < 3)
    assert (segment(image, seeds).labels == truth)[squares].mean() > 0.97


def test_progress_rises_to_one_and_cancel_stops(scene):
    seen = []
    segment(scene.image, scene.seeds, progress=seen.append)
    assert seen == sorted(seen)
    assert (seen[0], seen[-1]) == (0, 1)
    with pytest.raises(Cancelled):
        segment(scene.image, scene.seeds, cancel=lambda: True)


IMAGE, SEEDS = np.arange(20.0).reshape(4, 5), np.eye(4, 5) * [1, 2, 1, 2, 1]


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"seeds": 0 * SEEDS}, "no seeds"),
        ({"seeds": SEEDS.T}, "same grid"),
        ({"seeds": -SEEDS}, "label values from 1"),
        ({"seeds": SEEDS / 2}, "whole numbers"),
        ({"seeds": SEEDS * np.nan}, "whole numbers"),
        ({"image": np.ones((20, 20)), "seeds": np.arange(400).reshape(20, 20)}, "rather than a label map"),
        ({"image": IMAGE * np.nan}, "outside the mask or on NaN"),
        ({"mask": SEEDS == 0}, "outside the mask"),
        ({"image": np.ones((2, 4, 5, 3))}, "channel_axis"),
        ({"channel_axis": 3}, "channel_axis"),
        ({"image": np.broadcast_to(0, (2000, 2000, 2000))}, "limit"),
        (
            {"image": np.ones((99, 99, 99)), "seeds": np.eye(99)[None] * np.ones((99, 1, 1)), "memory_limit": 0.01},
            "memory",
        ),
        ({"smoothness": -1}, "smoothness"),
        ({"groups": [Group([1, 2], -1)]}, "smoothness"),
        ({"groups": [Group([5], value=2)]}, "none of its members"),
        ({"groups": [Group([1], value=3), Group([3, 2])]}, "names a group"),
        ({"groups": [Group([1], star_center=(9, 9))]}, "inside the shape"),
    ],
)
def test_bad_input_names_its_cause(keywords, cause):
    with pytest.raises(InputError, match=cause):
        segment(**{"image": IMAGE, "seeds": SEEDS} | keywords)
