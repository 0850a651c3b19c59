import re
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from support.necks import BUTTERFLY, dices, neck
from voxelflow import Cancelled, InputError, segment_cord, train_cord
from voxelflow.cord.mdgru import training
from voxelflow.cord.model import DEFAULT_PATH, load_cord_model

TRIDENT = [*BUTTERFLY, ((0, 0.2), (0, -0.7), 0.6)]
NECKS = [neck(n, strokes=TRIDENT, turn=0.3 * (n - 1), gray=(120, 80)[n % 2], slices=3 + n) for n in range(4)]
CASES = [(one.image, one.truth, one.spacing) for one in NECKS]
NEW = neck(7, strokes=TRIDENT, noise=8)


def trained(cases=CASES, **options):
    return train_cord(cases, **{"method": "mdgru", "steps": 1, "width": 2, "threads": 1} | options)


def labels_by(model, image=NEW.image, **arguments):
    return segment_cord(image, spacing=NEW.spacing, model=model, **arguments).labels


@pytest.fixture(scope="module")
def network():
    return trained(steps=80, width=4, learning_rate=0.04, credit="Zoë")


def test_a_tiny_network_learns_a_shape_that_the_default_model_lacks(network):
    cord, gray = dices(labels_by(network), NEW.truth)
    assert cord > 0.95
    assert gray > max(0.85, dices(labels_by(None), NEW.truth)[1] + 0.04)
    assert network.validation_dice > 0.8


def test_it_serves_for_dark_gray_matter_other_pixels_and_turned_cords(network):
    other = neck(8, strokes=TRIDENT, gray=80, pixel=0.35, turn=0.4)
    assert dices(segment_cord(other.image, spacing=other.spacing, model=network).labels, other.truth)[1] > 0.8


def test_its_file_gives_the_same_labels_and_keeps_credit_through_more_training(network, tmp_path):
    network.save(tmp_path / "network.npz")
    assert np.array_equal(labels_by(tmp_path / "network.npz"), labels_by(network))
    assert load_cord_model(tmp_path / "network.npz").validation_dice == network.validation_dice
    further = trained(start=tmp_path / "network.npz", credit="Ours")
    assert further.credit == "Ours\n\nZoë"
    assert further.validation_dice == pytest.approx(network.validation_dice, abs=0.03)


def test_two_networks_outvote_a_third(network):
    untrained = trained()
    assert np.array_equal(labels_by([untrained, network, network]), labels_by(network))
    assert dices(labels_by([untrained, untrained, network]), NEW.truth)[1] < 0.7


def test_gray_matter_stays_inside_a_given_cord(network):
    mask = (NEW.truth > 0) & np.roll(NEW.truth > 0, -4, 1)
    labels = labels_by(network, mask=mask)
    assert np.array_equal(labels > 0, mask)
    assert (labels == 2).any()


def test_strokes_correct_the_result_and_draw_their_neighbours_along(network):
    before, seeds = labels_by(network, slice_similarity=30), np.zeros_like(NEW.truth)
    seeds[1], seeds[3], seeds[4, 0, 0] = before[1] == 2, 3 * (before[3] == 2), 2
    after = labels_by(network, seeds=seeds, slice_similarity=30)
    assert np.array_equal(after[seeds > 0], np.choose(seeds[seeds > 0], [0, 1, 2, 0]))
    assert (after[2] == 2).sum() < 0.8 * (before[2] == 2).sum()
    with pytest.raises(InputError, match="3 for outside"):
        labels_by(network, seeds=2 * seeds)


def test_a_network_takes_as_many_channels_as_it_was_trained_on(network):
    cases = [(np.stack([image, -image, image**2], -1), *rest) for image, *rest in CASES]
    three = trained(cases, channel_axis=-1)
    assert (three.channels, network.channels) == (3, 1)
    assert dices(labels_by(three, np.stack([NEW.image] * 3), channel_axis=0), NEW.truth)[0] > 0.9
    with pytest.raises(InputError, match="on 3 channels and the scan has 1"):
        labels_by([network, three])
    with pytest.raises(InputError, match="Case 1 has 3 channels and the starting model has 1"):
        trained(cases, channel_axis=-1, start=network)


def test_validation_takes_whole_subjects():
    counts = {trained(subjects="abab", validation=0.5, seed=seed).slice_count for seed in range(4)}
    assert counts == {3 + 5, 4 + 6}
    alone = trained(subjects="aaaa", validation=0.5)
    assert (alone.slice_count, alone.validation_dice) == (18, None)


def test_a_cancelled_run_goes_on_to_the_same_weights(tmp_path, monkeypatch):
    monkeypatch.setattr(training, "CHECKPOINT_STEPS", 2)
    path, first, second, threads = tmp_path / "run.npz", [], [], torch.get_num_threads()
    with pytest.raises(Cancelled):
        trained(steps=5, checkpoint=path, progress=first.append, cancel=lambda: len(first) == 2)
    other_pixels = [(image, labels, (3, 0.505, 0.505)) for image, labels, _ in CASES]
    for changes in ({"steps": 6}, {"width": 3}, {"cases": CASES[1:]}, {"cases": other_pixels}):
        with pytest.raises(InputError, match="these cases and settings"):
            trained(checkpoint=path, **{"steps": 5} | changes)
    with pytest.raises(InputError, match="is a checkpoint"):
        labels_by(path)
    resumed, unbroken = trained(steps=5, checkpoint=path, progress=second.append), trained(steps=5)
    assert first + second == [0.2, 0.4, 0.6, 0.8, 1]
    assert all(np.array_equal(resumed.weights[name], weight) for name, weight in unbroken.weights.items())
    assert torch.get_num_threads() == threads


def test_a_damaged_checkpoint_is_refused(tmp_path):
    trained(CASES[2:3], checkpoint=(path := tmp_path / "run.npz"))
    with np.load(path) as stored:
        whole = dict(stored)
    for changes in ({"dense0": whole["dense0"] * np.nan}, {"dense0": whole["dense0"][:1]}, {"done": "many"}):
        np.savez(path, **whole | changes)
        with pytest.raises(InputError, match="damaged"):
            trained(CASES[2:3], checkpoint=path)


def test_another_file_is_never_overwritten_as_a_checkpoint(tmp_path):
    for content in (b"notes", DEFAULT_PATH.read_bytes()):
        (tmp_path / "run.npz").write_bytes(content)
        with pytest.raises(InputError, match=r"run\.npz"):
            trained(checkpoint=tmp_path / "run.npz")
        assert (tmp_path / "run.npz").read_bytes() == content


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"subjects": "ab"}, "4 cases and 2 subjects"),
        ({"start": DEFAULT_PATH}, "not a network"),
        ({"method": "ppca", "subjects": "abcd"}, "for the method mdgru"),
        ({"width": 64, "memory_limit": 0.3}, "memory"),
    ],
)
def test_bad_arguments_name_their_cause(arguments, cause):
    with pytest.raises(InputError, match=cause):
        trained(**arguments)


def test_a_shape_model_cannot_vote(network):
    with pytest.raises(InputError, match="Only networks"):
        labels_by([network, DEFAULT_PATH])


@pytest.mark.parametrize(
    "changes",
    [
        {"state1": np.zeros((4, 12, 9))},
        {"residual0": np.zeros((4, 6))},
        {"residual0": np.zeros(4)},
        {"dense0": np.full((4, 4), np.nan)},
        {"dense0": np.full((4, 4), {})},
    ],
)
def test_damaged_weights_are_refused(network, changes, tmp_path):
    network.save(path := tmp_path / "network.npz")
    with np.load(path) as stored:
        np.savez(path, **dict(stored) | changes)
    with pytest.raises(InputError, match="damaged"):
        load_cord_model(path)


def test_without_torch_training_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(InputError, match="mdgru extra"):
        trained()


def test_it_trains_with_a_torch_built_for_numpy_1(monkeypatch):
    expected = trained(CASES[2:3])
    monkeypatch.delattr(torch, "from_numpy")
    assert np.array_equal(trained(CASES[2:3]).weights["dense0"], expected.weights["dense0"])


def test_the_manuals_example_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = (Path(__file__).parents[2] / "docs/mdgru.md").read_text("utf-8")
    names = {"cases": CASES[2:3], "steps": 1, "image": NEW.image}
    exec(*re.findall(r"```python\n(.*?)```", page, re.DOTALL), names)
    assert dices(names["result"].labels, NEW.truth)[0] > 0.9
