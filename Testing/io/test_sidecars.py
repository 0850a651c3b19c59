import json
from pathlib import Path

import numpy as np
import pytest

from voxelflow import InputError
from voxelflow.io import Image, read_scan, write_image

PHASE = np.linspace(-np.pi, np.pi, 120).reshape(4, 5, 6)
SIEMENS = {"EchoTime1": 0.005, "EchoTime2": 0.012}


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def describe(stem, **fields):
    Path(stem).parent.mkdir(parents=True, exist_ok=True)
    Path(f"{stem}.json").write_text(json.dumps(fields))


def save(stem, **fields):
    describe(stem, **fields)
    write_image(Image(PHASE, np.eye(4)), f"{stem}.nii.gz")
    if not fields:
        Path(f"{stem}.json").unlink()
    return f"{stem}.nii.gz"


def test_siemens_echoes_keep_their_own_times_together_and_alone():
    files = [save(f"gre_e{n}_ph", EchoTime=time / 1000, **SIEMENS) for n, time in enumerate((5, 12, 19), 1)]
    assert read_scan(files[::-1]).echo_times == (5, 12, 19)
    assert [read_scan([file]).echo_times for file in files] == [(5,), (12,), (19,)]


@pytest.mark.parametrize(
    ("stem", "fields", "time"),
    [
        ("sub-1_phasediff", {}, 7),
        ("sub-1_phasediff", {"EchoTime": 0.005}, 7),
        ("map_e2_ph", {"EchoTime": 0.012, "SequenceName": "*fm2d2r"}, 7),
        ("gre_e2_ph", {"EchoTime": 0.012, "SequenceName": "*fl3d4r"}, 12),
        ("sub-1_echo-2_part-phase_MEGRE", {"EchoTime": 0.012}, 12),
    ],
)
def test_only_a_field_map_has_the_difference_of_two_times(stem, fields, time):
    assert read_scan([save(stem, **SIEMENS, **fields)]).echo_times == (time,)


def test_sidecars_are_inherited_and_the_nearest_wins():
    files = [save(f"study/sub-1/anat/sub-1_echo-{n}_part-phase_MEGRE") for n in (1, 2)]
    describe("echo-1_MEGRE", EchoTime="outside the data set")
    for stem, time in {
        "MEGRE": 1,
        "echo-1_MEGRE": 4,
        "echo-2_MEGRE": 9,
        "echo-2_T2w": 2,
        "acq-x_echo-2_MEGRE": 3,
    }.items():
        describe(f"study/{stem}", EchoTime=time / 1000)
    assert read_scan(files).echo_times == (4, 9)
    describe("study/sub-1/sub-1_echo-2_MEGRE", EchoTime=0.008)
    describe("study/sub-1/anat/sub-1_echo-2_part-phase_MEGRE", Units="rad")
    assert read_scan(files).echo_times == (4, 8)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        (lambda: {"phase": [save("a", ImageType=["ORIGINAL", "PRIMARY", "M", "ND"])]}, "as a magnitude image"),
        (lambda: {"phase": [save("a", ImageType="ORIGINAL\\PRIMARY\\M_FFE\\M\\FFE")]}, "as a magnitude image"),
        (lambda: {"phase": [save("sub-1_part-mag_GRE")]}, "as a magnitude image"),
        (lambda: {"phase": [save("a", ImageType=["R", "REAL"])]}, "with --imaginary"),
        (lambda: {"phase": [save("a")], "magnitude": [save("b", ImageType=["P"])]}, "not as magnitude"),
        (lambda: {"phase": [save("a_imaginary")], "imaginary": [save("a_real")]}, "not as real"),
    ],
)
def test_a_file_marked_as_another_part_is_refused(given, cause):
    with pytest.raises(InputError, match=cause):
        read_scan(**given())


def test_the_word_that_dcm2niix_adds_outweighs_the_scanners_letter():
    assert np.array_equal(read_scan([save("a", ImageType=["ORIGINAL", "M", "PHASE"])]).phase, PHASE)
