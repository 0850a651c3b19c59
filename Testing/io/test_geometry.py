"""Geometry through every format, with random poses, as another library reads it."""

import subprocess
import sys
from pathlib import Path

import nibabel as nib
import nrrd
import numpy as np
import pytest
import SimpleITK as sitk  # noqa: N813
import tifffile
from PIL import Image as Picture
from scipy.spatial.transform import Rotation
from vtkmodules.vtkIOImage import vtkMetaImageReader

from support.files import LPS, read_by_itk
from voxelflow import InputError
from voxelflow.io import Image, Segments, read_image, read_segments, write_image, write_segments

VOLUME = np.random.default_rng(0).integers(0, 5, (4, 5, 6)).astype(np.uint8)


def pose(seed):
    """Oblique, anisotropic, and left-handed half of the time."""
    rng, affine = np.random.default_rng(seed), np.eye(4)
    affine[:3, :3] = (
        Rotation.from_rotvec(rng.normal(size=3)).as_matrix() * rng.uniform(0.2, 6, 3) * [(-1) ** seed, 1, 1]
    )
    affine[:3, 3] = rng.uniform(-300, 300, 3)
    return affine


def read_by_another(path):
    """Never by the library that wrote it."""
    if ".nii" in path.name:
        return read_by_itk(path)
    matrix = np.eye(4)
    if path.suffix == ".mha":
        (reader := vtkMetaImageReader()).SetFileName(str(path))
        reader.Update()
        header = dict(line.split(b" = ") for line in path.read_bytes().split(b"ElementDataFile")[0].splitlines())
        axes = np.array(header[b"TransformMatrix"].split(), float).reshape(3, 3).T
        matrix[:3] = np.c_[axes * reader.GetOutput().GetSpacing(), reader.GetOutput().GetOrigin()]
        voxels = np.array(memoryview(reader.GetOutput().GetPointData().GetScalars()))
        return voxels.reshape(reader.GetOutput().GetDimensions()[::-1]), LPS @ matrix
    if path.name.endswith(".seg.nrrd"):
        return read_by_itk(path)
    voxels, header = nrrd.read(str(path), index_order="C")
    matrix[:3] = np.c_[header["space directions"].T, header["space origin"]]
    return voxels, LPS @ matrix


@pytest.mark.parametrize("suffix", [".nii", ".nii.gz", ".nrrd", ".mha", ".seg.nrrd"])
def test_any_pose_survives_writing_and_reading(suffix, tmp_path):
    for seed in range(20):
        rng, path = np.random.default_rng(seed), tmp_path / f"scan{suffix}"
        voxels = rng.integers(0, 9, rng.integers(1, 6, 3)).astype(rng.choice(["u1", ">i2", "u2", "f4", "f8"]))
        image = Image(voxels, pose(seed))
        if suffix == ".seg.nrrd":
            write_segments(Segments.on(image, voxels.clip(1)), path)
            voxels, ours = voxels.clip(1), read_segments(path)
        else:
            write_image(image, path)
            ours = read_image(path)
        for found, affine in (read_by_another(path), (ours.voxels.reshape(ours.shape), ours.affine)):
            assert np.array_equal(found, voxels)
            np.testing.assert_allclose(affine, image.affine, atol=1e-3)
        assert ours.spacing == pytest.approx(nib.affines.voxel_sizes(image.affine)[::-1], rel=1e-5)


@pytest.mark.parametrize("suffix", [".nii.gz", ".nrrd", ".mha"])
@pytest.mark.parametrize(("shape", "channels"), [((3,), True), ((3,), False), ((2, 3), False)])
def test_channels_and_series_keep_their_axes(suffix, shape, channels, tmp_path):
    image = Image(np.random.default_rng(0).random((*shape, 4, 5, 6)), pose(1), channels=channels)
    write_image(image, tmp_path / f"scan{suffix}")
    found = read_image(tmp_path / f"scan{suffix}")
    assert (np.array_equal(found.voxels, image.voxels), found.channels) == (True, channels)
    np.testing.assert_allclose(found.affine, image.affine, atol=1e-3)


@pytest.mark.parametrize(
    ("kind", "suffix"), [(nib.Nifti2Image, ".nii"), (nib.MGHImage, ".mgz"), (nib.Nifti1Pair, ".hdr")]
)
def test_nibabels_other_formats_convert_in_place(kind, suffix, tmp_path):
    for seed in range(4):
        kind(VOLUME.T, pose(seed)).to_filename(tmp_path / f"scan{suffix}")
        write_image(read_image(tmp_path / f"scan{suffix}"), tmp_path / "out.nrrd")
        voxels, affine = read_by_another(tmp_path / "out.nrrd")
        assert np.array_equal(voxels, VOLUME)
        np.testing.assert_allclose(affine, pose(seed), atol=1e-3)


@pytest.mark.parametrize("suffix", [".NII", ".NII.GZ", ".Nii.gz", ".NRRD", ".MHA", ".MGZ"])
def test_upper_case_endings(suffix, tmp_path):
    path = tmp_path / f"scan{suffix.lower()}"
    nib.MGHImage(VOLUME.T, pose(0)).to_filename(path) if suffix == ".MGZ" else write_image(Image(VOLUME, pose(0)), path)
    found = read_image(path.rename(tmp_path / f"other{suffix}"))
    assert np.array_equal(found.voxels, VOLUME)
    np.testing.assert_allclose(found.affine, pose(0), atol=1e-3)


@pytest.mark.parametrize("shear", [1e-3, 0.3])
@pytest.mark.parametrize("suffix", [".nii", ".nrrd"])
def test_axes_that_are_not_orthogonal_are_kept(shear, suffix, tmp_path):
    affine = pose(2)
    affine[:, 2] += shear * affine[:, 1]
    nib.Nifti1Image(VOLUME.T, affine).to_filename(tmp_path / "scan.nii")
    write_image(read_image(tmp_path / "scan.nii"), out := tmp_path / f"out{suffix}")
    np.testing.assert_allclose(nib.load(out).affine if suffix == ".nii" else read_by_another(out)[1], affine, atol=1e-4)


def with_two_matrices(path, codes=(1, 2), unit="mm", sform=2):
    file = nib.Nifti1Image(VOLUME.T, None)
    file.set_qform(pose(1), codes[0])
    file.set_sform(pose(sform), codes[1])
    file.header.set_xyzt_units(unit)
    file.to_filename(path)
    return path


@pytest.mark.parametrize("codes", [(1, 2), (1, 4), (2, 1), (1, 0), (0, 3), (0, 0)])
@pytest.mark.parametrize("unit", ["mm", "micron"])
def test_both_nifti_matrices_reach_the_output_and_other_formats_lie_where_itk_shows_the_scan(codes, unit, tmp_path):
    image = read_image(scan := with_two_matrices(tmp_path / "scan.nii", codes, unit))
    np.testing.assert_allclose(image.affine[:3], nib.load(scan).affine[:3] * (1 if unit == "mm" else 1e-3), atol=1e-5)
    write_image(image.holding(VOLUME > 1), tmp_path / "out.nii")
    before, after = nib.load(scan).header, nib.load(tmp_path / "out.nii").header
    for form in ("get_qform", "get_sform"):
        (old, old_code), (new, new_code) = (getattr(header, form)(coded=True) for header in (before, after))
        assert old_code == new_code
        assert not old_code or np.allclose(old, new, atol=1e-3)
    if codes[0] or not codes[1]:  # otherwise ITK takes the spacing from pixdim, which is the qform's here
        write_image(image, tmp_path / "out.nrrd")
        assert codes == (2, 1) or np.allclose(read_by_itk(tmp_path / "out.nrrd")[1], read_by_itk(scan)[1], atol=1e-3)


@pytest.mark.parametrize("matrix", [1, 2], ids=["qform", "sform"])
@pytest.mark.parametrize("suffix", [".nii", ".nrrd"])
def test_cropped_strokes_made_on_either_matrix_land_on_their_voxels(matrix, suffix, tmp_path):
    image, shift = read_image(with_two_matrices(tmp_path / "scan.nii")), np.eye(4)
    shift[2, 3] = 1
    write_image(Image(VOLUME[1:], pose(matrix) @ shift), tmp_path / f"seeds{suffix}")
    found = read_segments(tmp_path / f"seeds{suffix}", like=image).labels
    assert (np.array_equal(found[1:], VOLUME[1:]), found[0].any()) == (True, False)


def test_a_registration_in_the_sform_counts_although_the_qforms_agree(tmp_path):
    image = read_image(with_two_matrices(tmp_path / "scan.nii"))
    with pytest.raises(InputError, match="does not overlap"):
        read_image(with_two_matrices(tmp_path / "other.nii", sform=4), like=image)


@pytest.mark.parametrize("affine", [np.eye(4), LPS, np.diag([2, 3, 4, 1]), None], ids=str)
def test_labels_that_lost_their_header_land_voxel_for_voxel_or_are_refused(affine, tmp_path):
    image = Image(VOLUME, nib.affines.from_matvec(np.diag([2, 3, 4]), [-1, 2, 0.5]))
    nib.Nifti1Image(VOLUME.T, affine).to_filename(tmp_path / "seeds.nii")
    assert np.array_equal(read_segments(tmp_path / "seeds.nii", like=image).labels, VOLUME)
    nib.Nifti1Image(VOLUME, affine).to_filename(tmp_path / "transposed.nii")
    with pytest.raises(InputError, match="does not say where it lies"):
        read_segments(tmp_path / "transposed.nii", like=image)


def test_a_reoriented_copy_at_the_origin_has_not_lost_its_header(tmp_path):
    sitk.WriteImage(plain := sitk.GetImageFromArray(VOLUME), tmp_path / "seeds.nrrd")
    sitk.WriteImage(sitk.DICOMOrient(plain, "RAS"), tmp_path / "scan.nrrd")
    image = read_image(tmp_path / "scan.nrrd")
    assert np.array_equal(read_segments(tmp_path / "seeds.nrrd", like=image).labels, image.voxels)


def imagej(unit, **more):
    return {"imagej": True, "resolution": (2, 4), "metadata": {"axes": "ZCYX", "unit": unit, "spacing": 3} | more}


def ome(**units):
    sizes = {"PhysicalSizeX": 0.5, "PhysicalSizeY": 0.25, "PhysicalSizeZ": 3}
    return {"ome": True, "metadata": {"axes": "ZCYX"} | sizes | units}


@pytest.mark.parametrize(
    ("how", "spacing"),
    [
        (imagej("mm"), (3, 0.25, 0.5)),
        *((imagej(unit), (3e-3, 0.25e-3, 0.5e-3)) for unit in ("micron", "um", "\\u00B5m")),
        (imagej("nm", zunit="mm"), (3, 0.25e-6, 0.5e-6)),
        (ome(), (3e-3, 0.25e-3, 0.5e-3)),
        (ome(PhysicalSizeZUnit="mm", PhysicalSizeXUnit="nm"), (3, 0.25e-3, 0.5e-6)),
    ],
)
def test_a_microscopes_calibration_and_channels_count(how, spacing, tmp_path):
    tifffile.imwrite(path := tmp_path / "stack.tif", np.stack([VOLUME, 2 * VOLUME], 1), **how)
    image = read_image(path)
    assert (image.spacing, image.channels) == (pytest.approx(spacing), True)
    assert np.array_equal(image.voxels, [VOLUME, 2 * VOLUME])
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 3])
    with pytest.raises(InputError, match="Cannot read"):
        read_image(path)


def test_cropped_strokes_from_slicer_land_on_a_calibrated_stack(tmp_path):
    tifffile.imwrite(tmp_path / "stack.tif", VOLUME[:, None], **imagej("um"))
    sitk.WriteImage(sitk.ReadImage(tmp_path / "stack.tif")[2:], tmp_path / "seeds.nrrd")
    found = read_segments(tmp_path / "seeds.nrrd", like=read_image(tmp_path / "stack.tif"))
    assert np.array_equal(found.labels[..., 2:], VOLUME[..., 2:])


@pytest.mark.parametrize("suffix", [".nii", ".nrrd"])
def test_equal_voxel_sizes_stay_equal_in_any_pose(suffix, tmp_path):
    """Of equal axes, tools take the first for the slices'."""
    for seed in range(10):
        affine = pose(seed) / [*nib.affines.voxel_sizes(pose(seed)) / 0.7, 1]
        write_image(Image(VOLUME, affine), tmp_path / f"scan{suffix}")
        assert len({*read_image(tmp_path / f"scan{suffix}").spacing}) == 1


@pytest.mark.parametrize("compression", ["tiff_lzw", "packbits", "tiff_adobe_deflate", "raw"])
def test_plain_tiff_stacks_are_as_itk_reads_them(compression, tmp_path):
    first, *others = map(Picture.fromarray, VOLUME)
    first.save(
        path := tmp_path / "stack.tif", save_all=True, append_images=others, compression=compression, dpi=(50, 100)
    )
    assert np.array_equal(read_image(path).voxels, VOLUME)
    np.testing.assert_allclose(read_image(path).affine, read_by_itk(path)[1], atol=1e-6)


@pytest.mark.parametrize("suffix", [".bmp", ".tif"])
def test_black_and_white_pictures_are_numbers(suffix, tmp_path):
    Picture.fromarray(VOLUME[0] > 2).save(tmp_path / f"mask{suffix}")
    voxels = read_image(tmp_path / f"mask{suffix}").voxels
    assert (voxels.dtype, np.array_equal(voxels, VOLUME[:1] > 2)) == (np.uint8, True)


def test_a_header_without_a_voxel_size_is_refused(tmp_path):
    (file := nib.Nifti1Image(VOLUME, np.eye(4))).header["srow_x"] = 0
    nib.Nifti1Image(VOLUME, None, file.header).to_filename(tmp_path / "scan.nii")
    with pytest.raises(InputError, match="geometry"):
        read_image(tmp_path / "scan.nii")


def test_importing_the_package_needs_no_image_library():
    heavy = "{'SimpleITK', 'nibabel', 'numba', 'pydicom', 'scipy'}"
    check = f"import sys, voxelflow.io.folders, voxelflow.names; sys.exit(bool({heavy} & sys.modules.keys()))"
    subprocess.run([sys.executable, "-c", check], cwd=Path(__file__).parents[2] / "Libs", check=True)
