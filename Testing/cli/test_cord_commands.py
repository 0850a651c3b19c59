import csv
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk  # noqa: N813
import slicerio
from scipy import ndimage

from support.files import write_segmentation
from support.necks import dices, neck
from voxelflow import segment_cord
from voxelflow.cli.main import main
from voxelflow.cord.model import default_model, load_cord_model
from voxelflow.io import Segment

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
    assert run("cord image.nrrd -o out.seg.nrrd --table areas.csv") == 0
    assert np.array_equal(load("out.seg.nrrd"), expected.labels)
    assert slicerio.segment_names(slicerio.read_segmentation("out.seg.nrrd")) == ["White matter", "Gray matter"]
    gray = [row["gray_mm2"] for row in expected.areas]
    rows = csv.DictReader(Path("areas.csv").read_text("utf-8-sig").splitlines())
    assert [float(row["gray_mm2"]) for row in rows] == pytest.approx(gray[::-1])
    assert f"{np.mean(gray):.5g}" in capsys.readouterr().out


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


def test_a_soft_mask_counts_from_one_half():
    soft = ndimage.gaussian_filter((NECK.truth > 0).astype(np.float32), (0, 1, 1))
    save(soft, "soft.nii.gz")
    assert run("cord image.nrrd --mask soft.nii.gz -o out.nrrd") == 0
    assert np.array_equal(load("out.nrrd") > 0, soft >= 0.5)


def save_segments(values, names):
    """`values` are those of the CSF, the white matter and the gray."""
    canal = ndimage.maximum_filter(NECK.truth > 0, 3)
    labels = (np.take(values, NECK.truth) * canal).astype(np.uint8)
    segments = [Segment(value, name, (1, 0, 0)) for value, name in enumerate(names, 1)]
    write_segmentation(labels, segments, sitk.ReadImage("labels.nrrd"), Path("named.seg.nrrd"))


@pytest.mark.parametrize(
    ("values", "names"),
    [((1, 3, 2), ["Segment_1", "Grey matter", "WhiteMatter"]), ((3, 2, 1), ["sub1_GM", "wm", "CSF"])],
)
def test_training_finds_the_tissues_by_name(values, names, monkeypatch):
    def train(cases, **_):
        seen.extend(labels for _, labels, *_ in cases)
        return default_model()

    seen = []
    monkeypatch.setattr("voxelflow.train_cord", train)
    save_segments(values, names)
    assert run("train-cord -o out.npz --case labels.nrrd named.seg.nrrd") == 0
    assert np.array_equal(seen, [NECK.truth])


@pytest.mark.parametrize(
    ("values", "names", "cause"), [((2, 1, 1), ["Cord", "CSF"], "rim"), ((0, 2, 1), ["GM", "Cord"], "one tissue")]
)
def test_other_segments_are_refused_by_their_files_name(values, names, cause, capsys):
    save_segments(values, names)
    assert run("train-cord -o out.npz --case image.nrrd labels.nrrd --case image.nrrd named.seg.nrrd") == 1
    assert re.search(f"named.seg.nrrd.*{cause}", capsys.readouterr().err)


@pytest.mark.parametrize(
    ("values", "names", "meaning"),
    [
        ((0, 0, 1), ["Grey matter"], (0, 0, 2)),
        ((1, 3, 2), ["Background", "GM", "white_matter"], (3, 1, 2)),
        ((3, 1, 2), ["Segment_1", "Gray matter", "Segment_3"], (3, 1, 2)),
        ((0, 2, 1), ["Gray matter", "Segment_2"], None),
    ],
)
def test_strokes_count_by_their_names(values, names, meaning, monkeypatch, capsys):
    def segment(image, *, seeds, **keywords):
        seen.append(seeds)
        return segment_cord(image, **keywords)

    seen = []
    monkeypatch.setattr("voxelflow.segment_cord", segment, raising=False)
    save_segments(values, names)
    save(NECK.image, "image.nrrd")
    assert run("cord image.nrrd --seeds named.seg.nrrd -o out.nrrd") == (meaning is None)
    if meaning:
        assert np.array_equal(seen[0], np.take(meaning, NECK.truth) * ndimage.maximum_filter(NECK.truth > 0, 3))
    else:
        assert "names only some" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("cord blank.nrrd -o out.nrrd --table out.csv", "No spinal cord"),
        ("cord image.nrrd -o out.nrrd --click 1 1 999", "click lies outside"),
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
