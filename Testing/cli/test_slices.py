from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk  # noqa: N813
import slicerio

from support.files import index_to_lps, write_segmentation
from support.stacks import circling_ellipse, dice, every, tube
from voxelflow import interpolate_slices
from voxelflow.cli.main import main
from voxelflow.io import Segment

VOLUME = (1000 * circling_ellipse(np.arange(6) / 2)).astype(np.int16)
TUBE = tube(24, 30 + np.arange(31), 9).astype(np.uint8)
OBLIQUE = sitk.VersorTransform((1, 2, 3), 0.4).GetMatrix()
OVERLAPPING = Path(__file__).parents[3] / "shared/data/slicer_files/slicerio_ctchest"


def placed(array, spacing=(1, 1, 1)):
    image = sitk.GetImageFromArray(array)
    image.SetSpacing(spacing)
    image.SetOrigin((10, -20, 30))
    image.SetDirection(OBLIQUE)
    return image


def voxels(path):
    return sitk.GetArrayFromImage(sitk.ReadImage(path))


def run(line):
    return main(line.split())


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sitk.WriteImage(placed(VOLUME, (1, 1, 3)), "thick.nrrd")
    sitk.WriteImage(placed(TUBE * np.int16(100)), "tube.nrrd")


def test_a_sagittal_stack_keeps_its_slices_at_their_world_positions(capsys):
    stack = placed(np.moveaxis(VOLUME, 0, 2), (3, 1, 1))
    sitk.WriteImage(stack, "stack.nii.gz")
    write_segmentation(
        np.moveaxis(VOLUME > 300, 0, 2) * np.uint8(4), [Segment(4, "Größe", (1, 0, 0))], stack, Path("a.seg.nrrd")
    )
    assert run("interpolate stack.nii.gz -o out.nrrd --labels a.seg.nrrd --labels-output b.seg.nrrd --check") == 0
    assert "16 slices along i, 1 mm apart; 10 are estimates" in (printed := capsys.readouterr().out)
    assert "less error than linear" in printed
    output = sitk.ReadImage("out.nrrd")
    assert np.array_equal(
        sitk.GetArrayFromImage(sitk.Resample(output, stack, interpolator=sitk.sitkNearestNeighbor)),
        voxels("stack.nii.gz"),
    )
    assert dice(voxels("b.seg.nrrd") == 4, voxels("out.nrrd") > 300) > 0.95
    assert sitk.ReadImage("b.seg.nrrd").GetMetaData("Segment0_Name") == "Größe"


def test_colour_volumes_keep_their_channels():
    colour = np.stack([VOLUME // 4, VOLUME // 8, 0 * VOLUME], -1).astype(np.uint8)
    sitk.WriteImage(placed(colour, (1, 1, 3)), "colour.nrrd")
    assert run("interpolate colour.nrrd -o out.nrrd --factor 2") == 0
    assert np.array_equal(voxels("out.nrrd"), interpolate_slices(colour, 2, spacing=(3, 1, 1), channel_axis=-1))


def test_a_dicom_series_with_a_doubled_gap_uses_positions_and_not_thickness(capsys):
    Path("series").mkdir()
    writer, heights = sitk.ImageFileWriter(), [0, 3, 6, 12, 15]
    writer.KeepOriginalImageUIDOn()
    for n, height in enumerate(heights):
        plane = sitk.GetImageFromArray(VOLUME[height // 3])
        tags = {"0008|0060": "MR", "0018|0050": "5", "0020|000e": "1.2.3.4", "0020|0013": str(n)}
        for tag, value in (tags | {"0020|0032": f"0\\0\\{40 + height}", "0020|0037": "1\\0\\0\\0\\1\\0"}).items():
            plane.SetMetaData(tag, value)
        writer.SetFileName(f"series/{n}.dcm")
        writer.Execute(plane)
    assert run("interpolate series -o out.nrrd --factor 3") == 0
    output = sitk.ReadImage("out.nrrd")
    assert (output.GetOrigin()[2], output.GetSpacing()[2]) == pytest.approx((40, 1))
    assert output.GetPixelID() == sitk.sitkInt16
    assert np.array_equal(voxels("out.nrrd")[heights], VOLUME[[0, 1, 2, 4, 5]])
    assert run("fill tube.nrrd --image series -o filled.nrrd") == 1
    assert "unevenly spaced" in capsys.readouterr().err


def test_a_cropped_segmentation_is_filled_on_the_images_grid(capsys):
    cropped = placed(every(10, TUBE))[20:72, 14:35]
    segments = [Segment(1, "Vessel", (1, 0, 0)), Segment(2, "Empty", (0, 1, 0))]
    write_segmentation(sitk.GetArrayFromImage(cropped), segments, cropped, Path("drawn.seg.nrrd"))
    assert run("fill drawn.seg.nrrd --image tube.nrrd -o out.seg.nrrd") == 0
    assert dice(voxels("out.seg.nrrd") > 0, TUBE > 0) > 0.99
    assert [segment["name"] for segment in slicerio.read_segmentation("out.seg.nrrd")["segments"]] == [
        "Vessel",
        "Empty",
    ]
    assert float(capsys.readouterr().out.split()[3]) == pytest.approx(TUBE.sum() / 1000, rel=0.02)


@pytest.mark.parametrize("image", ["--image tube.nrrd", ""])
def test_an_oversampled_segmentation_keeps_its_grid(image):
    drawn = sitk.Expand(placed(every(10, TUBE)), (2, 2, 2), sitk.sitkNearestNeighbor)
    sitk.WriteImage(drawn, "drawn.nrrd")
    assert run(f"fill drawn.nrrd {image} -o out.nrrd") == 0
    assert (voxels("out.nrrd") >= voxels("drawn.nrrd")).all()
    assert dice(voxels("out.nrrd") > 0, TUBE.repeat(2, 0).repeat(2, 1).repeat(2, 2) > 0) > 0.95


def write_nested(path, vessel, wall, grid):
    """As Slicer does: label values start anew in each layer."""
    segments = [
        {"id": "a", "name": "Vessel", "color": [1, 0, 0], "labelValue": 1, "layer": 0},
        {"id": "b", "name": "Wall", "color": [0, 1, 0], "labelValue": 1, "layer": 1},
        {"id": "c", "name": "Empty", "color": [0, 0, 1], "labelValue": 3, "layer": 1},
    ]
    layers = np.stack([vessel.T, wall.T]).astype(np.uint8)
    slicerio.write_segmentation(path, {"voxels": layers, "ijkToLPS": index_to_lps(grid), "segments": segments})


def segments_in(path):
    content = slicerio.read_segmentation(str(path))
    return {
        (s["id"], s["name"], *s["color"]): s["labelValue"] == content["voxels"][s["layer"]].T
        for s in content["segments"]
    }


@pytest.mark.parametrize(("only", "filled"), [("", (True, True)), ("--only 2", (False, True))])
def test_overlapping_segments_are_each_filled_whole(only, filled, capsys):
    truths = TUBE > 0, tube(24, 30 + np.arange(31), 13)
    sitk.WriteImage(placed(np.sum(truths, 0, np.int16)), "tube.nrrd")
    write_nested("drawn.seg.nrrd", *(every(10, truth)[:, 8:40] for truth in truths), placed(TUBE)[:, 8:40])
    assert run(f"fill drawn.seg.nrrd --image tube.nrrd -o out.seg.nrrd {only}") == 0
    result = segments_in("out.seg.nrrd")
    assert result.keys() == segments_in("drawn.seg.nrrd").keys()
    for found, truth, is_filled in zip(result.values(), truths, filled, strict=False):
        assert dice(found, truth if is_filled else every(10, truth)) > 0.97
    assert float(capsys.readouterr().out.splitlines()[1].split()[3]) == pytest.approx(truths[1].sum() / 1000, rel=0.03)
    assert run("fill drawn.seg.nrrd -o out.nrrd") == 1
    assert "write a .seg.nrrd" in capsys.readouterr().err
    assert run("fill drawn.seg.nrrd -o out.seg.nrrd --only 2 7") == 1
    assert "label 7" in capsys.readouterr().err


def test_overlapping_segments_are_each_carried_whole():
    write_nested("a.seg.nrrd", VOLUME[..., 2:] > 500, VOLUME[..., 2:] > 300, placed(VOLUME, (1, 1, 3))[2:])
    assert run("interpolate thick.nrrd -o out.nrrd --labels a.seg.nrrd --labels-output b.seg.nrrd") == 0
    result = segments_in("b.seg.nrrd")
    assert result.keys() == segments_in("a.seg.nrrd").keys()
    for found, level in zip(result.values(), (500, 300), strict=False):
        assert np.array_equal(found[::3], level < VOLUME)
        assert dice(found, voxels("out.nrrd") > level) > 0.9


def test_a_segmentation_is_not_blended_as_if_it_were_a_scan(capsys):
    write_nested("a.seg.nrrd", VOLUME > 500, VOLUME > 300, placed(VOLUME, (1, 1, 3)))
    assert run("interpolate a.seg.nrrd -o out.nrrd") == 1
    assert "--labels" in capsys.readouterr().err


@pytest.mark.skipif(not OVERLAPPING.exists(), reason="needs ../shared/data")
def test_a_file_that_slicer_saved_keeps_its_overlaps():
    scan, labels = OVERLAPPING / "CTChest4.nrrd", OVERLAPPING / "SegmentationOverlapping.seg.nrrd"
    line = "-o out.nrrd --factor 2 --method linear --labels-output out.seg.nrrd --labels"
    assert main(["interpolate", str(scan), *line.split(), str(labels)]) == 0
    before, after = segments_in(labels), segments_in("out.seg.nrrd")
    assert before.keys() == after.keys()
    assert all(np.array_equal(after[key][::2], before[key]) for key in before)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("interpolate thick.nrrd", "-o"),
        ("interpolate thick.nrrd -o thick.nrrd", "also an input"),
        ("interpolate thick.nrrd -o out.nrrd --labels tube.nrrd", "--labels-output"),
        ("interpolate thick.nrrd -o out.nrrd --positions 0 1 2", "3 entries"),
        ("interpolate thick.nrrd -o out.nrrd --target-spacing 1e-9", "limit"),
        ("fill tube.nrrd -o out.nrrd --only 7", "label 7"),
    ],
)
def test_bad_input_gives_one_line_and_no_file(line, message, capsys):
    assert run(line) == 1
    assert message in capsys.readouterr().err
    assert not Path("out.nrrd").exists()
