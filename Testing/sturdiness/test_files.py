"""Cut-off files of the formats whose readers do not notice."""

from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk  # noqa: N813

from voxelflow import InputError
from voxelflow.io import Image, read_image, write_image

VOLUME = np.random.default_rng(0).integers(1, 200, (6, 40, 40), np.uint8)


def read(path):
    image = read_image(path)
    voxels = np.moveaxis(image.voxels, 0, -1) if image.channels else image.voxels
    return voxels[0] if image.flat else voxels


def assert_cuts_are_refused(path, part):
    whole = part.read_bytes()
    for length in (0, 100, *np.linspace(300, len(whole) - 200, 9, dtype=int)):
        part.write_bytes(whole[:length])
        with pytest.raises(InputError, match="Cannot read"):
            read(path)


@pytest.mark.parametrize("suffix", [".hdr", ".img", ".img.gz", ".nhdr", ".mhd", ".tif", ".png", ".jpg", ".bmp"])
@pytest.mark.parametrize("compressed", [False, True])
def test_pairs_of_files_and_pictures(suffix, compressed, tmp_path):
    volume, path = VOLUME[0] if suffix in (".png", ".jpg", ".bmp") else VOLUME, tmp_path / f"scan.v2{suffix}"
    sitk.WriteImage(sitk.GetImageFromArray(volume), path, compressed)
    assert np.array_equal(read(path), sitk.GetArrayFromImage(sitk.ReadImage(path)))
    assert_cuts_are_refused(path, max(tmp_path.iterdir(), key=lambda file: file.stat().st_size))


@pytest.mark.parametrize("suffix", [".vtk", ".gipl", ".gipl.gz", ".mrc", ".lsm"])
@pytest.mark.parametrize("dtype", ["u1", "u2"])
def test_older_formats(suffix, dtype, tmp_path):
    sitk.WriteImage(sitk.GetImageFromArray(VOLUME.astype(dtype)), path := tmp_path / f"scan{suffix}")
    assert np.array_equal(read(path), VOLUME)
    assert_cuts_are_refused(path, path)


@pytest.mark.parametrize(
    ("kind", "content", "last"),
    [("ASCII", b"1 2 3 4 5 6 7", b" 8"), ("BINARY", bytes(range(1, 8)), b"\x08")],
)
def test_a_vtk_file_that_lacks_only_its_last_voxel(kind, content, last, tmp_path):
    header = f"# vtk DataFile Version 3.0\nscan\n{kind}\nDATASET STRUCTURED_POINTS\nDIMENSIONS 2 2 2\nSPACING 1 1 1\n"
    header += "ORIGIN 0 0 0\nPOINT_DATA 8\nSCALARS values unsigned_char 1\nLOOKUP_TABLE default\n"
    (path := tmp_path / "scan.vtk").write_bytes(header.encode() + content + last)
    assert read(path).ravel().tolist() == [1, 2, 3, 4, 5, 6, 7, 8]
    path.write_bytes(header.encode() + content)
    with pytest.raises(InputError, match="cut short"):
        read(path)


@pytest.mark.parametrize("dtype", ["i1", "u2", "i2", "f4"])
@pytest.mark.parametrize("channels", [(), (3,)])
def test_whole_tiff_stacks_of_any_type_are_read(dtype, channels, tmp_path):
    volume = np.random.default_rng(0).integers(0, 100, (3, 4, 5, *channels)).astype(dtype)
    sitk.WriteImage(sitk.GetImageFromArray(volume, isVector=bool(channels)), tmp_path / "scan.tif")
    np.testing.assert_array_equal(read(tmp_path / "scan.tif"), volume, strict=True)


def test_nan_survives_in_a_pair(tmp_path):
    volume = np.where(VOLUME < 9, np.nan, VOLUME)
    sitk.WriteImage(sitk.GetImageFromArray(volume), tmp_path / "scan.hdr")
    np.testing.assert_array_equal(read(tmp_path / "scan.hdr"), volume)


@pytest.mark.parametrize("cut", [0, 3, 5])
def test_any_slice_of_a_dicom_series(cut, tmp_path):
    writer = sitk.ImageFileWriter()
    writer.KeepOriginalImageUIDOn()
    for k, values in enumerate(VOLUME.astype(np.int16)):
        plane = sitk.GetImageFromArray(values)
        for key, value in {"0020|0032": f"0\\0\\{k}", "0020|000e": "1.2.3", "0008|0060": "CT"}.items():
            plane.SetMetaData(key, value)
        writer.SetFileName(str(tmp_path / f"{k}.dcm"))
        writer.Execute(plane)
    for bystander in ("VERSION", "notes.txt", "._0.dcm"):
        (tmp_path / bystander).write_text("1")
    assert np.array_equal(read(tmp_path), VOLUME)
    assert_cuts_are_refused(tmp_path, tmp_path / f"{cut}.dcm")


@pytest.mark.parametrize("suffix", [".nrrd", ".mha"])
def test_an_output_is_not_taken_for_whole_when_the_disk_has_room_again(suffix, tmp_path, monkeypatch):
    def write_most(image, name, write=sitk.WriteImage, **keywords):
        write(image, name, **keywords)
        Path(name).write_bytes(Path(name).read_bytes()[:-40])

    path, labels = tmp_path / f"labels{suffix}", np.pad(VOLUME, ((0, 9), (0, 0), (0, 0)))
    monkeypatch.setattr(sitk, "WriteImage", write_most)
    with pytest.raises(InputError, match="disk full"):
        write_image(Image(labels, np.eye(4)), path)


def test_compressed_and_plain_nifti_files_of_one_name_are_told_apart(tmp_path):
    volumes = {tmp_path / "labels.nii": VOLUME, tmp_path / "labels.nii.gz": VOLUME[::-1]}
    for path, volume in volumes.items():
        sitk.WriteImage(sitk.GetImageFromArray(volume), path)
    for path, volume in volumes.items():
        assert np.array_equal(read(path), volume)
