"""Kernels run whatever state their cache is in. One small kernel stands for all."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import voxelflow

SCRIPT = """
from concurrent.futures import ThreadPoolExecutor
from voxelflow.compute.compiled import kernel

@kernel
def scaled(x):
    return 2 * x

print(sum(ThreadPoolExecutor(3).map(scaled, range(4))), sum(scaled.stats.cache_hits.values()))
"""
pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX's home folder and resource limits")


@pytest.fixture
def script(tmp_path):
    (path := tmp_path / "größe.py").write_text(SCRIPT)
    return path


def start(script, **keywords):
    """With a home folder that cannot be written, even by root."""
    variables = {"PYTHONPATH": str(Path(voxelflow.__file__).parents[1]), "NUMBA_CACHE_DIR": ""}
    variables |= dict.fromkeys(("HOME", "XDG_CACHE_HOME"), str(script))
    pipes = dict.fromkeys(("stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen([sys.executable, "-B", script], env=os.environ | variables, text=True, **pipes, **keywords)


def test_processes_may_fill_it_at_once_and_cut_off_files_are_replaced(script):
    assert [process.communicate()[0][:2] for process in [start(script), start(script)]] == ["12", "12"]
    for file in script.parent.glob("__pycache__/*"):
        file.write_bytes(file.read_bytes()[:20])
    assert start(script).communicate() == ("12 0\n", "")
    assert start(script).communicate() == ("12 1\n", "")


def test_no_folder_is_writable(script):
    (script.parent / "__pycache__").touch()
    output, notes = start(script).communicate()
    assert (output, notes.count("NUMBA_CACHE_DIR")) == ("12 0\n", 1)


def test_a_full_disk_never_brings_back_an_earlier_version(script):
    import resource

    start(script).communicate()
    script.write_text(SCRIPT.replace("2 * x", "3 * x"))
    (index,) = script.parent.glob("__pycache__/*.nbi")
    room = index.stat().st_size + 100  # for the index, but not for the code
    output, notes = start(
        script, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room,) * 2)
    ).communicate()
    assert (output, notes.count("NUMBA_CACHE_DIR")) == ("18 0\n", 1)
    assert start(script).communicate() == ("18 0\n", "")
