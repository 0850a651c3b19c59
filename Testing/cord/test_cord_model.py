import numpy as np
import pytest

from support.necks import BAR, dices, neck
from voxelflow import InputError, segment_cord, train_cord
from voxelflow.cord.model import DEFAULT_PATH, default_model, load_cord_model
from voxelflow.cord.ppca import Ppca

NECK = neck()


def test_the_posterior_is_the_gaussian_conditional_mean():
    random = np.random.default_rng(0)
    model = Ppca(random.normal(size=9), random.normal(size=(3, 9)))
    observed, precision = random.normal(size=6), np.array([2, 0, 1, 0.5, 0, 3])
    trusted, covariance = np.flatnonzero(precision), model.modes.T @ model.modes
    noisy = covariance[np.ix_(trusted, trusted)] + np.diag(1 / precision[trusted])
    expected = model.mean + covariance[:, trusted] @ np.linalg.solve(noisy, observed[trusted] - model.mean[trusted])
    assert model.posterior(observed[None], precision[None])[0] == pytest.approx(expected)


def test_all_modes_together_give_the_samples_covariance():
    samples = np.random.default_rng(0).normal(size=(40, 5)) * [1, 2, 3, 4, 5]
    modes = Ppca.fit(samples, 5).modes
    assert modes.T @ modes == pytest.approx(np.cov(samples.T, bias=True))


def test_a_model_learns_another_shape_from_turned_scans_of_either_contrast_and_survives_its_file(tmp_path):
    scenes = [neck(n, strokes=BAR, turn=0.3 * (n - 1), gray=(120, 80)[n % 2], slices=10) for n in range(3)]
    model = train_cord([(s.image[::-1].T, s.truth[::-1].T, s.spacing[::-1], "RAI") for s in scenes], credit="Zoë")
    model.save(tmp_path / "model.npz")
    assert (load_cord_model(tmp_path / "model.npz").credit, model.slice_count) == ("Zoë", 30)
    new = neck(7, strokes=BAR, noise=8)
    own, stored, shipped = (
        segment_cord(new.image, spacing=new.spacing, model=one).labels for one in (model, tmp_path / "model.npz", None)
    )
    assert np.array_equal(own, stored)
    assert dices(own, new.truth)[1] > max(0.85, dices(shipped, new.truth)[1] + 0.1)


def test_the_shipped_model_is_small_and_credited():
    assert DEFAULT_PATH.stat().st_size < 500_000
    assert "NeuroPoly" in default_model().credit
    assert "Permission is hereby granted" in default_model().credit


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        (NECK.truth * 2, "value 4"),
        (NECK.truth > 0, "both"),
        (np.choose(NECK.truth, [0, 2, 1]), "in that order"),
        (NECK.truth[1:], "same grid"),
        (NECK.truth.clip(1), "cord alone"),
    ],
)
def test_bad_labels_name_their_case_and_cause(labels, cause):
    with pytest.raises(InputError, match=f"Case 2: .*{cause}"):
        train_cord([(NECK.image[:1], NECK.truth[:1], NECK.spacing), (NECK.image, labels, NECK.spacing)])


def test_too_few_slices_are_refused():
    with pytest.raises(InputError, match="0 slices"):
        train_cord([])


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"version": 2}, "update VoxelFlow"),
        ({"kind": "other"}, "kind 'other'"),
        ({"format": "other"}, "not a cord model"),
        ({"gray": np.zeros((3, 3))}, "damaged"),
        ({"outline": np.full((3, 48), np.nan)}, "damaged"),
        ({"credit": np.array([{}], object)}, "damaged"),
        ({"extra": np.zeros(30_000_000, np.uint8)}, "unpacks"),
    ],
)
def test_foreign_files_are_refused(changes, cause, tmp_path):
    with np.load(DEFAULT_PATH) as stored:
        np.savez_compressed(tmp_path / "model.npz", **dict(stored) | changes)
    with pytest.raises(InputError, match=cause):
        load_cord_model(tmp_path / "model.npz")


@pytest.mark.parametrize("field", [6, 8, 10], ids=["version", "encryption", "compression"])
def test_damaged_zip_headers_are_refused(field, tmp_path):
    content = bytearray(DEFAULT_PATH.read_bytes())
    content[content.rfind(b"PK\1\2") + field] ^= 0x41
    (tmp_path / "model.npz").write_bytes(content)
    with pytest.raises(InputError, match="damaged"):
        load_cord_model(tmp_path / "model.npz")


def test_missing_and_cut_files_are_refused(tmp_path):
    with pytest.raises(InputError, match="Cannot read"):
        load_cord_model(tmp_path / "model.npz")
    (tmp_path / "model.npz").write_bytes(DEFAULT_PATH.read_bytes()[:9000])
    with pytest.raises(InputError, match="damaged"):
        load_cord_model(tmp_path / "model.npz")
