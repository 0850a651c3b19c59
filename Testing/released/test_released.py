"""Files that version 0.1.0 wrote from generated scans. They are never written again."""

import shutil
from pathlib import Path

import numpy as np

from support.necks import dices, neck
from voxelflow import Group, Label, LabelModel, load_model, segment_cord
from voxelflow.cli.main import main
from voxelflow.cord.model import load_cord_model
from voxelflow.io import read_segments

FILES = Path(__file__).with_name("0.1.0")


def test_a_label_model():
    labels = [Label(1, name="Gefäß", color=(1, 0, 0), bias=0.5), Label(2, name="Wall")]
    assert repr(load_model(FILES / "label_model.json")) == repr(LabelModel([Group([1, 2], 2, name="organ")], labels))


def test_a_cord_model():
    model, scan = load_cord_model(FILES / "cord_model.npz"), neck()
    assert (model.credit, model.slice_count, len(model.outline.modes), len(model.gray.modes)) == ("Generated", 5, 16, 2)
    assert (dices(segment_cord(scan.image, spacing=scan.spacing, model=model).labels, scan.truth) > 0.9).all()


def test_a_segmentation():
    found = read_segments(FILES / "study/out/a/labels.seg.nrrd")
    assert ([each.name for each in found.segments], found.spacing) == (["Segment_1", "Segment_2"], (2, 1, 1))
    assert np.bincount(found.labels.ravel()).tolist() == [0, 136, 728]


def test_a_cohort_keeps_its_folders_and_rows_and_goes_on(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FILES / "study", tmp_path / "study"))
    before = Path("out/summary.csv").read_bytes().splitlines()
    shutil.copy("scans/a.nrrd", "scans/broken.nrrd")
    assert main(["segment", "scans/broken.nrrd", "seeds.nrrd", "-o", "out"]) == 0
    after = Path("out/summary.csv").read_bytes().splitlines()
    assert (after[:3], b",broken,done," in after[3]) == (before[:3], True)
    Path("out/a/labels.seg.nrrd").write_text("corrected")
    assert main(["segment", "scans/a.nrrd", "seeds.nrrd", "-o", "out"]) == 0
    assert sorted(path.name for path in Path("out").iterdir()) == ["a", "broken", "summary.csv"]
    assert [path.read_bytes() for path in Path("out").rglob("edited-*")] == [b"corrected"]
