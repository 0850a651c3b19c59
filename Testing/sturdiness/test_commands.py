"""Whatever goes wrong, every command gives the right files, or one line and no change."""

import os
import shutil
import signal
import struct
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk  # noqa: N813

from support.files import write_segmentation
from support.necks import neck
from voxelflow.cli.main import main
from voxelflow.compute.runtime import core_count
from voxelflow.io import Segment

COMMANDS = {
    "segment": "image.nii seeds.seg.nrrd --channel second.mha -o out.nii --uncertainty out.mha --preview out.png",
    "refine": "image.nii labels.nrrd --mask cord.nii.gz -o out.seg.nrrd",
    "interpolate": "image.nii --factor 2 --labels labels.nrrd -o out.nrrd --labels-output out.nii.gz",
    "fill": "drawn.nrrd --image image.nii -o out.nii.gz",
    "phase": "phase.nii.gz -m image.nii --maps local mask -o out",
    "fuse": "image.nii --atlas second.mha labels.nrrd --registration none -o out.nrrd",
    "cord": "image.nii --mask cord.nii.gz -o out.mha --table out.csv",
    "combine": "image.nii labels.nrrd --channel second.mha -o out.nii --table out.csv",
    "compare": "seeds.seg.nrrd labels.nrrd -o out.csv",
}
every_command = pytest.mark.parametrize("command", COMMANDS)
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX resource limits")


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder, scan, rng = tmp_path_factory.mktemp("inputs"), neck(pixel=1), np.random.default_rng(0)
    image, labels = scan.image[:, 10:38, 10:38].astype(np.float32), scan.truth[:, 10:38, 10:38]
    volumes = {
        "image.nii": image.clip(1),
        "second.mha": image + rng.normal(0, 3, image.shape),
        "phase.nii.gz": np.angle(np.exp(0.1j * image)),
        "labels.nrrd": labels,
        "cord.nii.gz": labels.clip(0, 1),
        "drawn.nrrd": labels * (np.arange(5) % 4 == 0)[:, None, None],
    }
    for name, volume in volumes.items():
        grid = sitk.GetImageFromArray(volume)
        grid.SetSpacing(scan.spacing[::-1])
        sitk.WriteImage(grid, folder / name)
    segments = [Segment.unnamed(value) for value in (1, 2)]
    write_segmentation(volumes["drawn.nrrd"], segments, grid, folder / "seeds.seg.nrrd")
    return folder


@pytest.fixture(autouse=True)
def _files(inputs, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(inputs, tmp_path / "work"))


def run(command, prefix=""):
    words = (prefix + word if "." in word or word == "out" else word for word in COMMANDS[command].split())
    return main([command, *words, "--quiet"])


def inputs_of(command):
    return [Path(word) for word in COMMANDS[command].split() if "." in word and not word.startswith("out")]


def contents():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def results(prefix=""):
    """Tables and pictures by their bytes, and volumes by their voxels: some headers hold the time."""
    files = {str(path).removeprefix(prefix): data for path, data in contents().items() if data}
    found = {name: data for name, data in files.items() if name.startswith("out")}
    with tempfile.TemporaryDirectory() as folder:
        for name, data in found.items():
            if not name.endswith((".csv", ".png")):
                (copy := Path(folder, Path(name).name)).write_bytes(data)
                found[name] = sitk.GetArrayFromImage(sitk.ReadImage(copy)).tobytes()
    return found


def refusal(command, capfd, status=1):
    before = contents()
    capfd.readouterr()
    assert run(command) == status
    assert contents() == before
    (message,) = (line for line in capfd.readouterr().err.splitlines() if "ompil" not in line)
    return message


@every_command
def test_a_cut_off_input_is_named(command, capfd):
    for path in inputs_of(command):
        whole = path.read_bytes()
        for length in (0, 5, 100, len(whole) // 2, len(whole) - 20):
            path.write_bytes(whole[:length])
            assert path.name in refusal(command, capfd)
        path.write_bytes(whole)


@every_command
def test_any_letters_may_be_in_a_path(command):
    prefix = "Müller's 脊髄 🧠 100%d [1]/ß "
    assert run(command) == 0
    expected = results()
    Path(prefix).parent.mkdir()
    for path in list(Path().iterdir()):
        if path.name.startswith("out"):
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        elif path.is_file():
            path.rename(prefix + path.name)
    assert run(command, prefix) == 0
    assert results(prefix) == expected


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has names that are not Unicode")
@pytest.mark.parametrize("name", ["second.mha", "out.nii"])
def test_a_name_that_is_not_utf8_is_kept_from_itk(name, capfd, monkeypatch):
    shutil.copy("second.mha", "\udce4.mha")
    monkeypatch.setitem(COMMANDS, "combine", COMMANDS["combine"].replace(name, "\udce4.mha"))
    assert "UTF-8" in refusal("combine", capfd)


@posix_only
@every_command
def test_a_full_disk_keeps_the_earlier_results(command, capfd):
    import resource

    assert run(command) == 0
    sizes = [len(data) for path, data in contents().items() if data and str(path).startswith("out")]
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    for room in {*(size - 1 for size in sizes), *(size - 12 for size in sizes), max(sizes) // 2}:
        if room < 150:  # the captured message is a file too
            continue
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
        try:
            message = refusal(command, capfd)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        assert "Cannot write" in message


@every_command
@pytest.mark.parametrize("moment", ["reading", "saving"])
def test_ctrl_c_keeps_the_earlier_results(command, moment, capfd, monkeypatch):
    assert run(command) == 0
    for path, data in contents().items():
        if data and str(path).startswith("out"):
            path.write_text("earlier work")
    step = "voxelflow.io.images.require_memory" if moment == "reading" else "pathlib.Path.replace"
    monkeypatch.setattr(step, lambda *_: signal.default_int_handler(signal.SIGINT, None))
    assert refusal(command, capfd, 130) == "voxelflow: interrupted"


@every_command
@pytest.mark.parametrize(("side", "cause"), [(30_000, "limit"), (1000, "memory")])
def test_a_huge_declared_size_is_refused(command, side, cause, capfd, monkeypatch):
    header = bytearray(Path("image.nii").read_bytes())
    struct.pack_into("3h", header, 42, side, side, side)
    Path("huge.nii").write_bytes(header)
    line = COMMANDS[command] + " --memory-limit 1"
    for path in inputs_of(command):
        monkeypatch.setitem(COMMANDS, command, line.replace(path.name, "huge.nii"))
        assert cause in refusal(command, capfd)


@every_command
def test_runs_at_once_may_share_their_output(command):
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(run, [command] * 3)) == [0] * 3
    together = results(), set(contents())
    assert run(command) == 0
    assert (results(), set(contents())) == together
    assert not list(Path().rglob(".*"))


@pytest.mark.parametrize(
    ("groups", "files", "cores"),
    [
        ("0::/job", {"job/cpu.max": "max 100000", "cpu.max": "250000 100000"}, 3),
        ("0::/", {"cpu.max": "20000 100000"}, 1),
        ("3:cpu,cpuacct:/", {"cpu,cpuacct/cpu.cfs_quota_us": "400000", "cpu,cpuacct/cpu.cfs_period_us": "100000"}, 4),
        ("3:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 64),
    ],
)
def test_the_thread_count_follows_a_containers_quota(groups, files, cores, tmp_path, monkeypatch):
    for name, content in (files | {"own": groups}).items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    monkeypatch.setattr("voxelflow.compute.runtime.CGROUPS", tmp_path)
    monkeypatch.setattr("voxelflow.compute.runtime.OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    assert core_count() == cores


def test_an_allocation_that_fails_inside_itk_is_named(capfd, monkeypatch):
    monkeypatch.setattr(sitk, "GetArrayFromImage", lambda _: sitk.Image([2**19] * 3, sitk.sitkUInt8))
    assert "Too little memory" in refusal("combine", capfd)
