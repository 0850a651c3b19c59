import numpy as np
import pytest
import SimpleITK as sitk  # noqa: N813
from pydicom import uid
from scipy.spatial.transform import Rotation

from support import dicom
from support.files import LPS, index_to_lps
from voxelflow import InputError
from voxelflow.io import read_image, read_scan

VOLUME = np.random.default_rng(0).integers(0, 4096, (3, 8, 10))
CORNERS = np.outer([0, 2, 4], [0, 0, 1])
AFFINE = LPS @ np.diag([0.5, 0.75, 2, 1])


@pytest.mark.parametrize("seed", range(6))
def test_an_oblique_series_is_as_itk_reads_it(seed, tmp_path):
    axes = Rotation.from_rotvec(np.random.default_rng(seed).normal(size=3)).as_matrix()
    files = dicom.slices(VOLUME, CORNERS @ axes.T + 50, ImageOrientationPatient=axes.T[:2].round(8).ravel().tolist())
    for data in files if seed % 2 else ():
        data.compress(uid.RLELossless)
    image = read_image(folder := dicom.save(tmp_path / "scan", files))
    other = sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder)))
    assert (np.array_equal(image.voxels, VOLUME), image.hints) == (True, [])
    np.testing.assert_allclose(image.affine, LPS @ index_to_lps(other), atol=1e-4)


@pytest.mark.parametrize("compressed", [False, True])
def test_each_slice_has_its_own_scaling(compressed, tmp_path):
    files = dicom.slices(VOLUME, CORNERS, RescaleIntercept=-7)
    for data, slope in zip(files, (0.5, 1, 3), strict=True):
        data.RescaleSlope = slope
        if compressed:
            data.compress(uid.RLELossless)
    assert np.array_equal(read_image(dicom.save(tmp_path / "scan", files)).voxels.T, VOLUME.T * (0.5, 1, 3) - 7)


@pytest.mark.parametrize("compressed", [False, True])
def test_an_enhanced_file_with_two_volumes_and_a_slope_for_each_frame(compressed, tmp_path):
    frames = [(VOLUME[k] // time, 2 * k, (k + time) / 4, time) for k in (2, 0, 1) for time in (2, 1)]
    data = dicom.enhanced(frames)
    if compressed:
        data.compress(uid.RLELossless)
    folder = dicom.save(tmp_path / "scan", [data])
    for image in map(read_image, (folder, folder / "0.dcm")):
        expected = [[VOLUME[k] // time * (k + time) / 4 - 7 for k in range(3)] for time in (1, 2)]
        np.testing.assert_allclose(image.voxels, expected, atol=1e-2)
        np.testing.assert_allclose(image.affine, AFFINE)


def test_a_mosaic_is_cut_into_its_slices(tmp_path):
    volume = VOLUME[..., :8]
    image = read_image(dicom.save(tmp_path / "scan", [dicom.mosaic(volume)]))
    assert np.array_equal(image.voxels, volume)
    np.testing.assert_allclose(image.affine, AFFINE, atol=1e-6)


def test_colour_slices(tmp_path):
    colours = np.stack([VOLUME // 16, VOLUME // 32, VOLUME // 64], -1).astype(np.uint8)
    image = read_image(dicom.save(tmp_path / "scan", dicom.slices(colours, CORNERS)))
    assert (image.channels, np.array_equal(np.moveaxis(image.voxels, 0, -1), colours)) == (True, True)


@pytest.mark.parametrize("degrees", [-25, 4, 18])
@pytest.mark.parametrize("heights", [[0, 2, 4], [0, 1, 5]])
def test_tilted_slices_keep_their_values_in_place(degrees, heights, tmp_path):
    down, corners = (
        np.array([0, np.cos(np.radians(degrees)), np.sin(np.radians(degrees))]),
        np.outer(heights, [0, 0, 1]),
    )
    j, i = np.indices((20, 10))
    ramp = [20, 100, 50]
    volume = [
        1000 + (corner + 0.5 * i[..., None] * [1, 0, 0] + 0.75 * j[..., None] * down) @ ramp for corner in corners
    ]
    files = dicom.slices(volume, corners, ImageOrientationPatient=[1, 0, 0, *down.round(8).tolist()])
    image = read_image(dicom.save(tmp_path / "scan", files), uneven=True)
    assert (image.is_sheared, "tilted" in image.hints[0]) == (False, True)
    for k, place in enumerate(np.arange(3) if image.positions is None else image.positions / image.spacing[0]):
        point = (LPS @ image.affine @ [4, 10, place, 1])[:3]
        assert image.voxels[k, 10, 4] == pytest.approx(1000 + point @ ramp, abs=1)


def test_slightly_uneven_slices_get_a_hint(tmp_path):
    image = read_image(dicom.save(tmp_path / "scan", dicom.slices(VOLUME, np.outer([0, 2.4, 4], [0, 0, 1]))))
    assert "0.4 mm" in image.hints[0]


def echoes(part, volumes):
    kind = {"ImageType": ["ORIGINAL", "PRIMARY", part, "ND"]}
    pairs = zip((10, 5), volumes[::-1], strict=True)
    return [data for time, volume in pairs for data in dicom.slices(volume, CORNERS, EchoTime=time, **kind)]


@pytest.mark.parametrize("vendor", ["Philips", "GE"])
def test_echoes_and_magnitude_and_phase_in_one_series(vendor, tmp_path):
    phase, magnitude = [VOLUME, 4095 - VOLUME], [VOLUME // 2, VOLUME // 3]
    files = echoes("P", phase) + echoes("M", magnitude)
    for data in files if vendor == "GE" else ():
        data.private_block(0x43, "GEMS_PARM_01", create=True).add_new(0x2F, "SS", int("P" in data.ImageType))
        data.ImageType = ["ORIGINAL", "PRIMARY", "OTHER"]
    folder = dicom.save(tmp_path / "scan", files)
    scan = read_scan([folder])
    assert (scan.echo_times, scan.spacing) == ((5, 10), (2, 0.75, 0.5))
    assert np.array_equal([scan.phase, scan.magnitude], [phase, magnitude])
    assert np.array_equal(read_image(folder, part="magnitude").voxels, magnitude)


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (lambda: dicom.slices(VOLUME, np.outer([0, 2, 9], [0, 0, 1])), "unevenly spaced"),
        (lambda: echoes("P", [VOLUME] * 2)[1:], "files are missing"),
        (lambda: echoes("P", [VOLUME] * 2) + echoes("M", [VOLUME] * 2), "mixes magnitude and phase"),
        (lambda: dicom.slices(VOLUME, np.zeros((3, 0))), "Image Position"),
        (lambda: dicom.slices(VOLUME, CORNERS, PixelSpacing=None), "Pixel Spacing"),
        (lambda: dicom.slices(VOLUME, CORNERS, ImageOrientationPatient=None), "Image Orientation"),
        (lambda: dicom.slices(VOLUME, CORNERS, ImageOrientationPatient=[0] * 6), "orientation"),
        (lambda: dicom.slices(VOLUME, CORNERS) + dicom.slices(VOLUME, CORNERS + 9, PixelSpacing=[1, 1]), "differ in"),
        (lambda: [dicom.mosaic(VOLUME, with_header=False)], "mosaic"),
    ],
)
def test_what_cannot_be_placed_is_refused_by_its_cause(files, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        read_image(dicom.save(tmp_path / "scan", files()))


@pytest.mark.parametrize("compressed", [False, True])
def test_a_cut_off_enhanced_file_is_refused(compressed, tmp_path):
    data = dicom.enhanced([(np.tile(VOLUME[k], (5, 5)), k, 1, 1) for k in range(3)])
    if compressed:
        data.compress(uid.RLELossless)
    whole = (path := dicom.save(tmp_path / "scan", [data]) / "0.dcm").read_bytes()
    for length in (100, 700, len(whole) // 2, len(whole) - 30):
        path.write_bytes(whole[:length])
        with pytest.raises(InputError, match="Cannot read"):
            read_image(path)
