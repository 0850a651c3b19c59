import csv
import os
import subprocess
import sys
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


def test_a_killed_training_goes_on_and_its_network_runs_without_torch(capsys):
    def in_a_new_process(preparation, line):
        program = f"import os, sys; from voxelflow.cli import main, shell; {preparation}; sys.exit(main.main())"
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
        return subprocess.run([sys.executable, "-c", program, *line.split()], env=environment, check=False).returncode

    cases = "".join(f" --case image.nrrd labels.nrrd --subject {name}" for name in "aab")
    line = f"train-cord --method mdgru --steps 3 --width 2 --validation 0.5 --threads 1 -o net.npz{cases}"
    assert in_a_new_process("shell.tqdm.update = lambda *_: os._exit(9)", line) == 9
    assert [path.name for path in Path().glob("*.npz")] == ["net.checkpoint.npz"]
    assert run(line) == 0
    assert [path.name for path in Path().glob("*.npz")] == ["net.npz"]
    printed = capsys.readouterr()
    assert "goes on" in printed.err
    assert f"kept out: {load_cord_model('net.npz').validation_dice:.3f}" in printed.out

    seeds = NECK.truth * (NECK.truth == 2)
    save(seeds, "seeds.nrrd", "LPS")
    expected = segment_cord(NECK.image, spacing=NECK.spacing, model="net.npz", seeds=seeds).labels
    line = "cord image.nrrd -o out.nrrd --seeds seeds.nrrd --model net.npz --model net.npz"
    assert in_a_new_process("sys.modules['torch'] = None", line) == 0
    assert np.array_equal(load("out.nrrd"), expected)
