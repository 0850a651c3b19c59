import csv
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk  # noqa: N813
import slicerio

from support.necks import dices, neck
from voxelflow import segment_cord
from voxelflow.cli import cord
from voxelflow.cli.main import main, parser
from voxelflow.cord.model import load_cord_model

NECK = neck()


def save(array, name, orientation="RAS"):
    image = sitk.GetImageFromArray(array)
    image.SetSpacing(NECK.spacing[::-1])
    image.SetDirection(np.diag([-1.0, -1, 1]).ravel().tolist())
    sitk.WriteImage(sitk.DICOMOrient(image, orientation), name)


def load(name):
    return sitk.GetArrayFromImage(sitk.DICOMOrient(sitk.ReadImage(name), "RAS"))


def run(line):
    return main(line.split())


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(NECK.image, "image.nrrd", "PIL")
    save(NECK.truth, "labels.nrrd")


def test_the_files_and_the_summary_hold_the_librarys_result(capsys):
    expected = segment_cord(NECK.image, spacing=NECK.spacing)
    (summary,) = cord.run(parser().parse_args(["cord", "image.nrrd", "-o", "out.seg.nrrd", "--table", "areas.csv"]))
    assert np.array_equal(load("out.seg.nrrd"), expected.labels)
    assert slicerio.segment_names(slicerio.read_segmentation("out.seg.nrrd")) == ["White matter", "Gray matter"]
    gray = [row["gray_mm2"] for row in expected.areas]
    rows = csv.DictReader(Path("areas.csv").read_text("utf-8-sig").splitlines())
    assert [float(row["gray_mm2"]) for row in rows] == pytest.approx(gray[::-1])
    assert (summary["slices"], summary["gray_mm2"]) == (5, pytest.approx(np.mean(gray)))
    assert f"{summary['gray_mm2']:.5g}" in capsys.readouterr().out


def test_a_click_is_in_the_files_voxel_indices():
    other = neck(2, csf=125)
    truth = np.concatenate([0 * NECK.truth, other.truth], 2)
    save(np.concatenate([NECK.image, other.image], 2), "two.nrrd")
    k, j, i = np.argwhere(truth == 2)[0]
    assert run(f"cord two.nrrd -o out.nii.gz --click {i} {j} {k}") == 0
    assert dices(load("out.nii.gz"), truth)[0] > 0.95


def test_a_trained_model_a_mask_and_a_channel_are_used():
    save(neck(gray=100).image, "flat.nrrd")
    assert run("train-cord -o own.npz --case flat.nrrd image.nrrd labels.nrrd --components 20 --credit Us") == 0
    assert load_cord_model("own.npz").credit == "Us"
    assert run("cord flat.nrrd --channel image.nrrd --mask labels.nrrd --model own.npz -o out.nrrd") == 0
    assert (dices(load("out.nrrd"), NECK.truth) >= (1, 0.9)).all()


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("cord blank.nrrd -o out.nrrd --table out.csv", "No spinal cord"),
        ("cord image.nrrd -o out.nrrd --click 1 1 999", "--click"),
        ("cord image.nrrd -o out.nrrd --model labels.nrrd", "not a cord model"),
        ("cord image.nrrd -o out.nrrd --table out.txt", ".csv"),
        ("cord image.nrrd -o image.nrrd", "also an input"),
        ("train-cord -o out.npz --case image.nrrd", "two files"),
        ("train-cord -o out.npz --case labels.nrrd image.nrrd", "image.nrrd"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(line, cause, capsys):
    save(np.zeros_like(NECK.image), "blank.nrrd")
    assert run(line) == 1
    assert cause in capsys.readouterr().err
    assert not list(Path().glob("out*"))
