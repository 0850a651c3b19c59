import os
import subprocess
import sys
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest
import SimpleITK as sitk  # noqa: N813
import slicerio
from PIL import Image

import voxelflow
from support.files import write_segmentation
from support.scenes import two_organs
from voxelflow import Group, Label, LabelModel, save_model, segment
from voxelflow.cli.main import main
from voxelflow.io import Segment

SCENE = two_organs()
SPACING, ORIGIN = (0.9, 1.0, 1.2), (10.0, -20.0, 30.0)
OBLIQUE = sitk.VersorTransform((1, 2, 3), 0.4).GetMatrix()


def placed(array):
    image = sitk.GetImageFromArray(array)
    image.SetSpacing(SPACING)
    image.SetOrigin(ORIGIN)
    image.SetDirection(OBLIQUE)
    return image


def voxels(path):
    return sitk.GetArrayFromImage(sitk.ReadImage(path))


@pytest.fixture(scope="module")
def expected():
    return segment(SCENE.image, SCENE.seeds, spacing=SPACING[::-1]).labels


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sitk.WriteImage(placed(SCENE.image.astype(np.int16)), "image.nrrd")
    sitk.WriteImage(placed(SCENE.seeds), "seeds.nrrd")


def run(line):
    return main(line.split())


@pytest.mark.parametrize("suffix", [".nii.gz", ".nii", ".nrrd", ".mha", ".seg.nrrd"])
def test_the_output_has_the_librarys_labels_in_the_scans_geometry(suffix, expected, capsys):
    sitk.WriteImage(sitk.ReadImage("image.nrrd"), f"größe{suffix}")
    assert run(f"segment größe{suffix} seeds.nrrd -o out{suffix}") == 0
    output = sitk.ReadImage(f"out{suffix}")
    assert (sitk.GetArrayFromImage(output) != expected).sum() <= 2
    assert output.GetSpacing() + output.GetOrigin() + output.GetDirection() == pytest.approx(
        SPACING + ORIGIN + OBLIQUE, abs=1e-5
    )
    assert float(capsys.readouterr().out.split()[1]) == pytest.approx(
        (expected == 1).sum() * np.prod(SPACING) / 1000, abs=0.01
    )


def write_dicom(folder, skip=None):
    Path(folder).mkdir()
    image, writer = sitk.ReadImage("image.nrrd"), sitk.ImageFileWriter()
    writer.KeepOriginalImageUIDOn()
    for k in set(range(image.GetDepth())) - {skip}:
        plane = image[:, :, k]
        position, rows = image.TransformIndexToPhysicalPoint((0, 0, k)), np.reshape(OBLIQUE, (3, 3)).T[:2].ravel()
        plane.SetMetaData("0020|0032", "\\".join(f"{x:.6f}" for x in position))
        plane.SetMetaData("0020|0037", "\\".join(f"{x:.8f}" for x in rows))
        plane.SetMetaData("0020|000e", "1.2.3")
        plane.SetMetaData("0008|0060", "CT")
        writer.SetFileName(f"{folder}/{k * 7 % 37}.dcm")
        writer.Execute(plane)


def test_a_dicom_folder(expected):
    write_dicom("scan")
    assert run("segment scan seeds.nrrd -o out.nrrd") == 0
    assert (voxels("out.nrrd") != expected).sum() <= 2


def test_colour_pictures():
    picture = np.stack([SCENE.image[18], 255 - SCENE.image[18], 0 * SCENE.image[18]], -1).astype(np.uint8)
    Image.fromarray(picture).save("picture.png", dpi=(300, 300))
    strokes = Image.fromarray(SCENE.seeds[18])
    strokes.putpalette(bytes(range(30)))
    strokes.save("strokes.png")
    save_model(LabelModel([Group([1], star_center=(22, 20))]), "model.json")
    assert run("segment image.nrrd strokes.png -o out.nrrd") == 1
    assert run("segment picture.png strokes.png -o out.nrrd --preview out.png --model model.json") == 0
    assert SCENE._make(volume[18] for volume in SCENE).worst_dice(voxels("out.nrrd")) > 0.95


@pytest.mark.parametrize(
    "regrid",
    [
        lambda s: sitk.DICOMOrient(s, "SAR"),
        lambda s: s[1:, 2:, 17:20],
        lambda s: sitk.Expand(s, (3, 3, 3), sitk.sitkNearestNeighbor)[:, :, ::3],
    ],
)
def test_seeds_on_another_grid_land_in_the_same_voxels(regrid, expected):
    sitk.WriteImage(regrid(sitk.ReadImage("seeds.nrrd")), "other.nrrd")
    assert run("segment image.nrrd other.nrrd -o out.nrrd") == 0
    assert np.array_equal(voxels("out.nrrd"), expected)


def test_channels_mask_model_uncertainty_and_preview():
    sitk.WriteImage(placed(1.0 * (SCENE.truth == 2)), "second.nrrd")
    mask = np.indices(SCENE.truth.shape)[0] > 12
    sitk.WriteImage(placed(mask.astype(np.uint8)), "mask.nrrd")
    model = LabelModel([Group([1, 2], 2)], [Label(1, bias=1, color=(0, 0, 1))])
    save_model(model, "model.json")
    extras = (
        "--channel second.nrrd --mask mask.nrrd --model model.json --uncertainty u.nrrd --preview p.png --smoothness 2"
    )
    assert run(f"segment image.nrrd seeds.nrrd -o out.nrrd {extras}") == 0
    keywords = {"channel_axis": 0, "mask": mask, "model": model, "smoothness": 2, "spacing": SPACING[::-1]}
    result = segment([SCENE.image, SCENE.truth == 2], SCENE.seeds, **keywords)
    assert np.array_equal(voxels("out.nrrd"), result.labels)
    np.testing.assert_allclose(voxels("u.nrrd"), result.uncertainty, atol=1e-3)
    assert (np.array(Image.open("p.png")) == (0, 0, 255)).all(-1).sum() > 500


@pytest.mark.parametrize("suffix", [".nii", ".nii.gz", ".nrrd"])
def test_nan_is_masked_and_any_non_zero_mask_value_counts(suffix):
    image, mask = SCENE.image.astype(np.float32), np.random.default_rng(0).uniform(0.1, 1, SCENE.image.shape)
    image[:5, :7], mask[-3:] = np.nan, 0
    sitk.WriteImage(placed(image), f"holes{suffix}")
    sitk.WriteImage(placed(mask), "mask.nrrd")
    assert run(f"segment holes{suffix} seeds.nrrd -o out.nrrd --mask mask.nrrd") == 0
    assert np.array_equal(voxels("out.nrrd") == 0, np.isnan(image) | (mask == 0))


def test_refine():
    sitk.WriteImage(placed(np.roll(SCENE.truth, 2, 1).astype(np.uint8)), "rough.nrrd")
    assert run("refine image.nrrd rough.nrrd -o out.nrrd --distance 3 --preview p.png") == 0
    assert SCENE.worst_dice(voxels("out.nrrd")) > 0.95


def test_names_and_colours_pass_through_slicer_segmentations():
    name = "Gefäß 肝 100%41 a\\nb"
    save_model(
        LabelModel(labels=[Label(1, name=name, color=(0.25, 0.5, 1)), Label(2, name="two\n\nlines")]), "model.json"
    )
    assert run("segment image.nrrd seeds.nrrd -o first.seg.nrrd --model model.json") == 0
    assert run("refine image.nrrd first.seg.nrrd -o second.seg.nrrd") == 0
    assert sitk.ReadImage("second.seg.nrrd").GetMetaData("Segment1_Name") == "two  lines"
    assert sitk.ReadImage("second.seg.nrrd").GetMetaData("Segment0_Name") == name
    segments = slicerio.read_segmentation("second.seg.nrrd")["segments"]
    assert ([s["labelValue"] for s in segments], segments[0]["color"]) == ([1, 2, 9], [0.25, 0.5, 1])


def name_the_seeds(last):
    names = {1: "Liver", 2: "Spleen", 9: last}
    segments = [Segment(value, name, (1, 0, 0)) for value, name in names.items()]
    write_segmentation(SCENE.seeds, segments, placed(SCENE.seeds), "seeds.seg.nrrd")


@pytest.mark.parametrize(
    ("name", "option"), [("Other tissue", "9"), ("Other tissue", "other_TISSUE"), ("Background", "auto")]
)
def test_a_named_background_is_left_out_of_files_and_tables(name, option, capsys):
    name_the_seeds(name)
    assert run(f"segment image.nrrd seeds.seg.nrrd -o out.seg.nrrd --background {option}") == 0
    labels = segment(SCENE.image, SCENE.seeds, spacing=SPACING[::-1], background=9).labels
    assert (voxels("out.seg.nrrd") != labels * (labels != 9)).sum() <= 2
    assert slicerio.segment_names(slicerio.read_segmentation("out.seg.nrrd")) == ["Liver", "Spleen"]
    assert name not in capsys.readouterr().out


def test_a_guessed_background_is_kept_and_reported(capsys):
    name_the_seeds("Other tissue")
    assert run("segment image.nrrd seeds.seg.nrrd -o out.seg.nrrd") == 0
    assert 9 in voxels("out.seg.nrrd")
    assert "Other tissue (background, guessed)" in capsys.readouterr().out


def test_strokes_that_lost_their_header_give_the_same_labels(expected, capsys):
    nib.Nifti1Image(SCENE.seeds.T, np.eye(4)).to_filename("bare.nii")
    assert run("segment image.nrrd bare.nii -o out.nrrd") == 0
    assert (voxels("out.nrrd") != expected).sum() <= 2
    assert "voxel for voxel" in capsys.readouterr().err
    for files in ("bare.nii seeds.nrrd", "seeds.nrrd bare.nii"):
        assert run(f"compare {files}") == 0
        heading, row, *_ = map(str.split, capsys.readouterr().out.splitlines())
        assert float(row[heading.index("dice")]) == 1
        assert float(row[heading.index("volume_ml")]) == pytest.approx((SCENE.seeds == 1).sum() * 1.08e-3, rel=1e-3)


@pytest.mark.skipif(os.name != "posix", reason="elsewhere, leftovers are known by their age alone")
def test_what_a_killed_run_left_is_removed_by_the_next():
    program = "import os, pathlib, voxelflow.files as f\nwith f.replacing(pathlib.Path('out.nii')): os._exit(9)"
    subprocess.run([sys.executable, "-c", program], env={"PYTHONPATH": os.pathsep.join(sys.path)}, check=False)
    for name in ("old", "recent"):  # of other computers
        Path(f".voxelflow-{name}").mkdir()
    os.utime(".voxelflow-old", (1, 1))
    assert len(list(Path().glob(".*"))) == 3
    assert run("fill seeds.nrrd -o out.nii") == 0
    assert list(Path().glob(".*")) == [Path(".voxelflow-recent")]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces ulimit -v")
@pytest.mark.parametrize(("kilobytes", "status"), [(150_000, 1), (700_000, 1), (2_000_000, 0)])
def test_a_limit_on_address_space_gives_a_result_or_one_line(kilobytes, status):
    line = f'ulimit -v {kilobytes}; exec "$0" -m voxelflow compare seeds.nrrd seeds.nrrd'
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    done = subprocess.run(
        ["sh", "-c", line, sys.executable], env=environment, capture_output=True, timeout=120, check=False
    )
    assert (done.returncode, done.stderr.count(b"ulimit -v"), b"Traceback" in done.stderr) == (status, status, False)


def prepare_bad_files():
    sitk.WriteImage(placed(0 * SCENE.seeds), "empty.nrrd")
    elsewhere = placed(SCENE.seeds)
    elsewhere.SetOrigin((900, 0, 0))
    sitk.WriteImage(elsewhere, "elsewhere.nrrd")
    sitk.WriteImage(sitk.JoinSeries([elsewhere] * 2), "series.nrrd")
    for suffix in (".nii", ".nii.gz", ".nrrd", ".mha"):
        sitk.WriteImage(sitk.ReadImage("image.nrrd"), cut := Path(f"cut{suffix}"))
        cut.write_bytes(cut.read_bytes()[: cut.stat().st_size // 2])
    Path("text.nii").write_text("not an image")
    Path("huge.nrrd").write_text(
        "NRRD0004\ntype: float\ndimension: 3\nsizes: 9000 9000 9000\nendian: little\nencoding: raw\n\n"
    )
    Path("link.nrrd").symlink_to("seeds.nrrd")
    Path("out.nrrd").write_text("earlier work")
    Path("nothing").mkdir()
    write_dicom("gappy", skip=5)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("missing.nrrd seeds.nrrd -o out.nrrd", "no such file"),
        ("text.nii seeds.nrrd -o out.nrrd", "Cannot read text.nii"),
        *[(f"cut{s} seeds.nrrd -o out.nrrd", f"Cannot read cut{s}") for s in (".nii", ".nii.gz", ".nrrd", ".mha")],
        ("huge.nrrd seeds.nrrd -o out.nrrd", "limit"),
        ("nothing seeds.nrrd -o out.nrrd", "0 DICOM series"),
        ("gappy seeds.nrrd -o out.nrrd", "missing"),
        ("series.nrrd seeds.nrrd -o out.nrrd", "series of volumes"),
        ("image.nrrd empty.nrrd -o out.nrrd", "no seeds"),
        ("image.nrrd elsewhere.nrrd -o out.nrrd", "another grid"),
        ("image.nrrd seeds.nrrd -o out.nrrd --channel elsewhere.nrrd", "does not overlap"),
        ("image.nrrd seeds.nrrd -o out.nrrd --memory-limit 0.001", "Too little memory"),
        ("image.nrrd seeds.nrrd -o out.nrrd --smoothness -1", "smoothness"),
        ("image.nrrd seeds.nrrd -o out.nrrd --model text.nii", "not valid JSON"),
        ("image.nrrd seeds.nrrd -o out.nrrd --background air", "exactly one of the labels 1"),
        ("image.nrrd seeds.nrrd -o image.nrrd", "also an input"),
        ("image.nrrd seeds.nrrd -o link.nrrd", "also an input"),
        ("image.nrrd seeds.nrrd -o out.nrrd --uncertainty ./out.nrrd", "two outputs"),
        ("image.nrrd seeds.nrrd -o out.nrrd --preview nowhere/p.png", "Cannot write"),
        ("image.nrrd seeds.nrrd -o out.jpg", "must end in"),
    ],
)
def test_bad_input_gets_one_line_and_changes_no_file(line, cause, capfd):
    def contents():
        return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}

    prepare_bad_files()
    before = contents()
    assert run(f"segment {line}") == 1
    (message,) = capfd.readouterr().err.splitlines()
    assert cause in message
    assert contents() == before


def test_a_failure_while_writing_leaves_no_output(monkeypatch, capsys):
    def full_disk(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Image.Image, "save", full_disk)
    assert run("segment image.nrrd seeds.nrrd -o out.nrrd --preview p.png") == 1
    assert "p.png: No space left" in capsys.readouterr().err
    assert sorted(path.name for path in Path().iterdir()) == ["image.nrrd", "seeds.nrrd"]


def test_help_lists_every_option_and_imports_no_numpy():
    command = [sys.executable, "-X", "importtime", "-m", "voxelflow", "segment", "--help"]
    done = subprocess.run(command, cwd=Path(voxelflow.__file__).parents[1], capture_output=True, text=True, check=True)
    assert all(f"--{name.replace('_', '-')}" in done.stdout for name, _ in voxelflow.SegmentOptions.declared())
    assert "numpy" not in done.stderr
