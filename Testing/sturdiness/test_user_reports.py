"""What goes wrong in other tools, where no feature's own tests cover it."""

import struct
import threading
import tracemalloc

import numpy as np
import pytest
import SimpleITK as sitk  # noqa: N813

from support.phase_scenes import head, wrap
from voxelflow import InputError, SegmentOptions, segment
from voxelflow.cli.main import main
from voxelflow.compute.runtime import core_count, running


def test_a_scan_too_large_for_memory_is_refused_before_allocating_and_a_coarser_grid_is_offered():
    image, seeds = (np.broadcast_to(value, (1000, 1000, 1000)) for value in (np.int16(0), np.uint8(1)))
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=r"needs about .* GB.*coarser grid"):
            segment(image, seeds, memory_limit=1)
        assert tracemalloc.get_traced_memory()[1] < 1e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("groups", "root", "limit_file", "unlimited", "usage"),
    [
        ("0::/job/step\n", "", "memory.max", "max", "anon 100000000\nfile 250000000\n"),
        ("5:cpu:/\n4:memory:/job/step\n", "memory", "memory.limit_in_bytes", 2**63, "rss 0\ntotal_rss 100000000\n"),
    ],
    ids=["cgroup 2", "cgroup 1"],
)
@pytest.mark.parametrize("limited", ["", "job"], ids=["container", "batch job"])
def test_the_limit_of_a_cgroup_counts(groups, root, limit_file, unlimited, usage, limited, tmp_path, monkeypatch):
    (tmp_path / root / "job/step").mkdir(parents=True)
    for group, limit in {"job/step": unlimited, limited: 400_000_000}.items():
        (tmp_path / root / group / limit_file).write_text(f"{limit}\n")
        (tmp_path / root / group / "memory.stat").write_text(usage)
    monkeypatch.setattr("voxelflow.compute.runtime.CGROUPS", tmp_path)
    monkeypatch.setattr("voxelflow.compute.runtime.OWN_CGROUPS", tmp_path / "own")
    with running(SegmentOptions()) as runtime:
        runtime.require_memory(310e6)  # as on Windows and macOS
        (tmp_path / "own").write_text(groups)
        runtime.require_memory(290e6)
        with pytest.raises(InputError, match=r"0\.3 GB is available"):
            runtime.require_memory(310e6)


def test_every_core_works_by_default():
    everyone = threading.Barrier(cores := core_count(), timeout=60)
    with running(SegmentOptions()) as runtime:
        assert sorted(runtime.map(lambda _: everyone.wait(), range(cores))) == list(range(cores))


@pytest.mark.parametrize(("turn", "name"), [(2 * np.pi, "radians"), (2000 * np.pi, "milliradians")])
def test_a_header_slope_scales_philips_phase_once(turn, name, tmp_path, capsys):
    phase = np.angle(head(np.random.default_rng(0), shape=(2, 32, 40)).signal)
    path, stored = tmp_path / "phase.nii", np.rint((phase / (2 * np.pi) + 0.5) * 4095).astype(np.int16)
    sitk.WriteImage(sitk.GetImageFromArray(stored), path)
    content = bytearray(path.read_bytes())
    struct.pack_into("2f", content, 112, turn / 4095, -turn / 2)
    path.write_bytes(content)
    assert main(["phase", str(path), "-o", str(tmp_path)]) == 0
    assert f"Read the phase as {name}" in capsys.readouterr().out
    maps = (sitk.GetArrayFromImage(sitk.ReadImage(tmp_path / f"{part}.nii.gz")) for part in ("background", "local"))
    assert abs(wrap(sum(maps) - phase)).max() < 0.002
