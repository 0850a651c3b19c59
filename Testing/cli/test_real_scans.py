"""The command line on real files. These tests skip where the data folder is absent."""

from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk  # noqa: N813
import slicerio

from support.problems import dice
from voxelflow.cli.main import main

DATA = Path(__file__).parents[3] / "shared/data"
FILES = DATA / "slicer_files"
pytestmark = pytest.mark.skipif(not DATA.is_dir(), reason="the scans in ../shared/data are absent")


def run(command, image, labels, output, *options):
    assert main([command, str(image), str(labels), "-o", str(output), *options]) == 0
    return sitk.GetArrayFromImage(sitk.ReadImage(output))


def test_abdominal_ct(tmp_path):
    case = DATA / "seeded/abdomen_ct_512"
    labels = run("segment", case / "image.nii.gz", case / "seeds.nii.gz", tmp_path / "out.nii.gz")
    truth = sitk.GetArrayFromImage(sitk.ReadImage(case / "labels.nii.gz"))
    assert min(dice(labels == organ, truth == organ) for organ in (1, 2)) > 0.93


@pytest.mark.parametrize("name", ["Segmentation", "SegmentationOverlapping"])
def test_slicer_segments_keep_their_descriptions_and_voxels(tmp_path, name, capsys):
    source = FILES / f"slicerio_ctchest/{name}.seg.nrrd"
    labels = run("segment", source.with_name("CTChest4.nrrd"), source, tmp_path / "out.seg.nrrd").T
    before, after = (slicerio.read_segmentation(str(path)) for path in (source, tmp_path / "out.seg.nrrd"))
    np.testing.assert_allclose(before["ijkToLPS"], after["ijkToLPS"])
    layers, taken = before["voxels"].reshape(-1, *labels.shape), np.zeros(labels.shape, bool)
    pairs = zip(before["segments"], after["segments"], strict=True)
    for old, new in sorted(pairs, key=lambda pair: (layers[pair[0]["layer"]] == pair[0]["labelValue"]).sum()):
        assert all(old[key] == new[key] for key in ("id", "name", "color", "terminology"))
        painted = layers[old["layer"]] == old["labelValue"]
        assert (labels[painted & ~taken] == new["labelValue"]).all()
        taken |= painted
    assert ("overlaps" in capsys.readouterr().err) == (len(layers) > 1)


def test_early_slicer_segmentations_land_in_the_right_place(tmp_path):
    """Bladder and planning target lie in the high-dose box, and the rectum lies behind them."""
    dose_file, centres = FILES / "slicerrt_prostate/EclipseProstate_Dose.nrrd", []
    dose = sitk.GetArrayFromImage(sitk.ReadImage(dose_file))
    for name in ("Bladder_Union_PTV", "Expanded_5_5_5_Rectum"):
        source = dose_file.with_name(f"EclipseProstate_{name}.seg.nrrd")
        labels = run("refine", dose_file, source, tmp_path / "out.seg.nrrd", "--distance", "0.5")
        assert slicerio.segment_names(slicerio.read_segmentation(str(tmp_path / "out.seg.nrrd"))) == [name]
        centres.append(np.argwhere(labels).mean(0))
        assert "PTV" not in name or np.percentile(dose[labels > 0], 10) > 0.9 * dose.max()
    assert centres[1][1] > centres[0][1] + 10


def test_a_dicom_folder_with_a_label_map(tmp_path, capsys):
    folder = FILES / "dcmqi_ct_3slice"
    labels = run("refine", folder / "dicom", folder / "liver_seg.nrrd", tmp_path / "out.nrrd")
    assert dice(labels > 0, sitk.GetArrayFromImage(sitk.ReadImage(folder / "liver_seg.nrrd")) > 0) > 0.95
    assert main(["refine", str(folder / "dicom"), str(folder / "liver.dcm"), "-o", str(tmp_path / "out.nrrd")]) == 1
    assert "DICOM segmentation object" in capsys.readouterr().err


def test_dicom_slices_are_ordered_by_position_not_by_name(tmp_path):
    folder = FILES / "slicer_cthead_dicom/dicom"
    head = sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder)))
    seeds = sitk.Cast(head > 2200, sitk.sitkUInt8) + 2 * sitk.Cast(head < 1000, sitk.sitkUInt8)
    sitk.WriteImage(seeds, tmp_path / "seeds.nrrd")
    sitk.WriteImage(head, tmp_path / "head.nrrd")
    from_folder, from_file = (
        run("segment", scan, tmp_path / "seeds.nrrd", tmp_path / "out.nrrd")
        for scan in (folder, tmp_path / "head.nrrd")
    )
    assert np.array_equal(from_folder, from_file)
