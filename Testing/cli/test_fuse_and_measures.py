import csv
import pkgutil
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk  # noqa: N813
import slicerio

from support.atlases import deformed, organs
from support.files import write_segmentation
from support.inversion import GRAY, WHITE, inversion_series
from support.problems import dice
from voxelflow import combine_channels, compare
from voxelflow.cli.main import _runner, main, parser
from voxelflow.io import Segment

IMAGE, TRUTH = organs()
SPACING = (1.2, 1.0, 0.9)
OBLIQUE = sitk.VersorTransform((1, 2, 3), 0.4).GetMatrix()
NAMES = {1: "=liver", 2: "Milz", 300: "kidney"}


def placed(array, spacing=SPACING, origin=(10, -20, 30)):
    image = sitk.GetImageFromArray(array)
    image.SetSpacing(spacing[::-1])
    image.SetOrigin(origin)
    image.SetDirection(OBLIQUE)
    return image


def save_segments(image, names, path):
    segments = [Segment(value, name, (1, 0, 0)) for value, name in names.items()]
    write_segmentation(sitk.GetArrayFromImage(image), segments, image, Path(path))


def swapped(labels):
    """With the names of two values exchanged too, so that it means the same."""
    return np.choose(np.minimum(labels, 3), [0, 2, 1, 300]).astype(np.uint16), NAMES | {1: NAMES[2], 2: NAMES[1]}


def voxels(path):
    return sitk.GetArrayFromImage(sitk.ReadImage(path))


def rows_of(line):
    arguments = parser().parse_args(line.split())
    return pkgutil.resolve_name(_runner(arguments))(arguments)


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sitk.WriteImage(placed(IMAGE), "image.nrrd")
    sitk.WriteImage(placed(TRUTH), "truth.nii.gz")


def test_atlas_files_may_differ_in_origin_orientation_and_numbering():
    for number, orientation in enumerate(("RAS", "PIR", "SLA")):
        image, labels, spacing = deformed(IMAGE, TRUTH, SPACING, np.random.default_rng(number))
        labels, names = swapped(labels) if number else (labels, NAMES)
        image, labels = (
            sitk.DICOMOrient(placed(a, spacing, (500 * number, 0, 0)), orientation) for a in (image, labels)
        )
        Path(f"library/{number}").mkdir(parents=True)
        sitk.WriteImage(image, f"library/{number}/image.nii.gz")
        save_segments(labels, names, f"library/{number}/labels.seg.nrrd")
    rows = rows_of("fuse image.nrrd --atlases library -o out.seg.nrrd --preview out.png --uncertainty doubt.nrrd")
    result = voxels("out.seg.nrrd")
    assert min(dice(result == value, value == TRUTH) for value in NAMES) > 0.93
    assert slicerio.segment_names(slicerio.read_segmentation("out.seg.nrrd")) == list(NAMES.values())
    assert rows[2] == {"label": 300, "name": "kidney", "volume_ml": pytest.approx((result == 300).sum() * 1.08e-3)}
    assert (voxels("doubt.nrrd").shape, Path("out.png").stat().st_size > 5000) == (TRUTH.shape, True)


def test_registered_atlases_are_placed_by_position(capsys):
    for name, array in (("part", IMAGE), ("part_labels", TRUTH)):
        sitk.WriteImage(sitk.DICOMOrient(placed(array)[3:, 2:, :-2], "SLA"), f"{name}.nrrd")
    line = "fuse image.nrrd --channel image.nrrd --atlas part.nrrd part.nrrd part_labels.nrrd -o out.nii"
    assert main([*line.split(), "--registration", "none"]) == 0
    assert (voxels("out.nii") != TRUTH).sum() < 0.01 * np.count_nonzero(TRUTH)
    assert "Fused 1 of 1 atlases" in capsys.readouterr().out


def test_compare_matches_names_and_keeps_what_lies_outside_a_cropped_reference():
    moved = np.roll(TRUTH, 4, 2)
    labels, names = swapped(moved)
    save_segments(sitk.DICOMOrient(placed(labels), "PIR"), names, "ours.seg.nrrd")
    save_segments(placed(TRUTH)[7:38, 6:31, 8:25], NAMES, "reference.seg.nrrd")
    rows = rows_of("compare ours.seg.nrrd reference.seg.nrrd -o table.csv")
    for row, figures in zip(rows, compare(moved, TRUTH, spacing=SPACING).labels.values(), strict=True):
        assert (row["dice"], row["hd_mm"], row["avd_percent"]) == pytest.approx((figures.dice, figures.hausdorff, 0))
    with Path("table.csv").open(encoding="utf-8-sig") as file:
        assert [row["name"] for row in csv.DictReader(file)] == ["'=liver", "Milz", "kidney"]


def test_compare_takes_values_where_a_file_has_no_names_and_keeps_other_names_apart(capsys):
    save_segments(placed(TRUTH), NAMES, "a.seg.nrrd")
    save_segments(placed(TRUTH), NAMES | {2: "heart"}, "b.seg.nrrd")
    assert {r["name"]: r["dice"] for r in rows_of("compare a.seg.nrrd truth.nii.gz")} == dict.fromkeys(
        NAMES.values(), 1
    )
    assert capsys.readouterr().err == ""
    scores = {row["name"]: row["dice"] for row in rows_of("compare a.seg.nrrd b.seg.nrrd")}
    assert scores == {"=liver": 1, "heart": 0, "Milz": 0, "kidney": 1}


def test_compare_measures_overlapping_segments_whole():
    layers = placed(np.stack([TRUTH == 1, TRUTH > 0], -1).astype(np.uint8))
    for number, name in enumerate((NAMES[1], "all")):
        for key, value in {"ID": name, "Name": name, "Layer": number, "LabelValue": 1}.items():
            layers.SetMetaData(f"Segment{number}_{key}", str(value))
    sitk.WriteImage(layers, "layers.seg.nrrd")
    save_segments(placed(TRUTH), NAMES, "plain.seg.nrrd")
    rows = {row["name"]: row for row in rows_of("compare layers.seg.nrrd plain.seg.nrrd")}
    assert (rows["=liver"]["dice"], rows["all"]["dice"]) == (1, 0)
    assert rows["all"]["volume_ml"] == pytest.approx(np.count_nonzero(TRUTH) * 1.08e-3)
    rows = rows_of("compare layers.seg.nrrd layers.seg.nrrd")
    assert [(row["name"], row["dice"]) for row in rows] == [("=liver", 1), ("all", 1)]


@pytest.mark.parametrize("inputs", ["series.nii.gz", "0.nrrd" + "".join(f" --channel {n}.nrrd" for n in range(1, 8))])
def test_combine_takes_a_series_or_separate_files(inputs):
    channels, labels = inversion_series()
    volumes = [placed(channel[None]) for channel in channels]
    sitk.WriteImage(sitk.JoinSeries(volumes), "series.nii.gz")
    for number, volume in enumerate(volumes):
        sitk.WriteImage(volume, f"{number}.nrrd")
    sitk.WriteImage(placed(labels[None]), "painted.nrrd")
    rows = rows_of(f"combine --tissues 4 3 -o out.nrrd --table out.csv {inputs} painted.nrrd")
    expected = combine_channels(channels, labels, tissues=(GRAY, WHITE))
    np.testing.assert_allclose(voxels("out.nrrd")[0], expected.image, atol=1e-6)
    assert [row["cnr"] for row in rows[-2:]] == pytest.approx([expected.uniform_cnr, expected.cnr])
    assert len(Path("out.csv").read_bytes().splitlines()) == 11


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fuse image.nrrd -o out.nrrd", "--atlas IMAGE LABELS"),
        ("fuse image.nrrd --atlas image.nrrd -o out.nrrd", "--atlas IMAGE LABELS"),
        ("fuse image.nrrd --atlases . -o out.nrrd", "a folder for each atlas"),
        ("fuse image.nrrd --atlas truth.nii.gz image.nrrd -o out.nrrd", "rather than a label map"),
        ("fuse image.nrrd --atlas image.nrrd truth.nii.gz -o truth.nii.gz", "also an input"),
        ("combine image.nrrd truth.nii.gz -o out.nrrd", "one channel"),
        ("compare image.nrrd truth.nii.gz -o out.csv", "rather than a label map"),
        (f"compare truth.nii.gz {'x' * 300}.nrrd", "Cannot read"),
        ("compare truth.nii.gz absent.nrrd", "no such file"),
    ],
)
def test_bad_input_gives_one_line_and_no_file(line, message, capsys):
    assert main(line.split()) == 1
    assert message in capsys.readouterr().err
    assert sorted(path.name for path in Path().iterdir()) == ["image.nrrd", "truth.nii.gz"]
