"""The worker process and its installation, with real pip and wheels made here."""

import importlib.metadata
import os
import re
import signal
import subprocess
import sys
import time
import tomllib
import zipfile

import numpy as np
import psutil
import pytest

from MaxFlowSegLib.logic import MaxFlowSegLogic
from support.slicer_scene import ROOT, dice
from support.wheels import offer_wheel, wait_until_gone
from VoxelFlowSlicer.errors import WorkerError
from VoxelFlowSlicer.worker import install
from VoxelFlowSlicer.worker.client import Worker


@pytest.fixture
def worker():
    fresh = Worker(lambda _question: True)
    yield fresh
    fresh.stop()


def installed_packages():
    return {(each.name, each.version) for each in importlib.metadata.distributions()}


def test_first_use_asks_once_and_installs_into_the_extensions_folder(wheels, worker, case):
    questions, notes, before = [], set(), installed_packages()
    worker.ask = lambda question: questions.append(question) or True
    offer_wheel(wheels, "solver_parts")
    logic = MaxFlowSegLogic(worker)
    logic.uncertainty(*case.nodes, progress=lambda _fraction: notes.add(worker.note))
    logic.segment(*case.nodes)
    assert dice(case.voxels("Core"), case.truth == 1) > 0.95
    assert len(questions) == 1
    assert str(install.home()) in questions[0]
    assert any("Installing the solver" in note for note in notes)
    assert (install.CPU.folder / "solver_parts.py").exists()
    assert installed_packages() == before


def test_a_declined_or_failed_install_leaves_nothing_and_the_next_try_works(wheels, worker, case):
    logic, before = MaxFlowSegLogic(worker), case.contents()
    worker.ask = lambda _question: False
    with pytest.raises(WorkerError, match="Nothing was installed"):
        logic.segment(*case.nodes)
    assert not install.home().exists()

    worker.ask = lambda _question: True
    with zipfile.ZipFile(wheels / "solver_parts-1.0.zip", "w") as source_only:
        source_only.writestr("solver_parts-1.0/setup.py", f"open({str(wheels / 'built')!r}, 'w')")
    with pytest.raises(WorkerError, match=r"Installing failed .*No matching distribution"):
        logic.segment(*case.nodes)
    assert not (wheels / "built").exists()
    assert [path.name for path in install.home().iterdir()] == ["install.log"]
    assert case.contents() == before

    offer_wheel(wheels, "solver_parts")
    assert logic.install() == "cpu"


def test_the_workers_own_numpy_comes_before_slicers(wheels, worker, tmp_path, monkeypatch):
    bundled = tmp_path / "bundled"
    bundled.mkdir()
    (bundled / "numpy.py").write_text("raise ImportError('the bundled NumPy was imported')")
    monkeypatch.setenv("PYTHONPATH", str(bundled))  # as Slicer's launcher does
    install.CPU.folder.mkdir(parents=True)
    with pytest.raises(WorkerError, match="ended unexpectedly"):
        worker.wait(worker.submit("segmentation.warm", {}))
    assert "the bundled NumPy was imported" in worker.log.read_text("utf-8")
    (install.CPU.folder / "numpy").symlink_to(np.__path__[0])
    assert worker.wait(worker.submit("segmentation.warm", {}))["device"] == "cpu"


def test_a_cupy_that_cannot_run_falls_back_to_the_cpu_and_says_why(wheels, worker):
    offer_wheel(wheels, "solver_parts")
    offer_wheel(wheels, "cupy", "raise ImportError('libnvrtc was not found')")
    assert MaxFlowSegLogic(worker).install(gpu=True) == "cpu"
    assert "libnvrtc was not found" in worker.device_reason


@pytest.mark.skipif(not hasattr(psutil.Process, "rlimit"), reason="needs Linux's memory limits")
def test_exhausted_memory_is_reported_and_the_next_try_works(worker, case):
    logic = MaxFlowSegLogic(worker)
    logic.uncertainty(*case.nodes)
    process = psutil.Process(worker.pid)
    limits = process.rlimit(psutil.RLIMIT_AS)
    process.rlimit(psutil.RLIMIT_AS, (process.memory_info().vms + 20_000_000, limits[1]))
    with pytest.raises(WorkerError, match="too little memory"):
        worker.wait(
            worker.submit("segmentation.warm", {}, ("large", lambda: {"channels": np.zeros(150_000_000, np.uint8)}))
        )
    process.rlimit(psutil.RLIMIT_AS, limits)
    logic.segment(*case.nodes)
    assert dice(case.voxels("Core"), case.truth == 1) > 0.95


def test_cancelling_does_not_wait_for_the_worker_and_frees_it(worker, case):
    logic = MaxFlowSegLogic(worker)

    def interrupt(fraction):
        if fraction >= 0.5:
            os.kill(worker.pid, signal.SIGSTOP)
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        logic.segment(*case.nodes, tol=0, max_iterations=10**9, progress=interrupt)
    assert not worker.busy
    os.kill(pid := worker.pid, signal.SIGCONT)
    logic.segment(*case.nodes)
    assert worker.pid == pid
    assert dice(case.voxels("Core"), case.truth == 1) > 0.95


def test_an_image_is_sent_once_and_no_files_pile_up(worker, case, monkeypatch, tmp_path):
    from VoxelFlowSlicer.scene import volumes

    reads, read = [], volumes.read_channels
    monkeypatch.setattr(volumes, "read_channels", lambda *arguments: reads.append(1) or read(*arguments))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    for smoothness in (1, 2):
        MaxFlowSegLogic(worker).uncertainty(*case.nodes, smoothness=smoothness)
    assert len(reads) == 1
    (exchange,) = tmp_path.iterdir()
    assert not list(exchange.iterdir())


def test_a_worker_killed_while_idle_is_replaced_without_a_message(worker):
    worker.wait(worker.submit("segmentation.warm", {}))
    os.kill(old := worker.pid, signal.SIGKILL)
    wait_until_gone(old)
    worker.wait(worker.submit("segmentation.warm", {}))
    assert worker.pid != old


def test_the_worker_ends_and_clears_up_when_slicer_is_killed(tmp_path):
    script = (
        "import os; from VoxelFlowSlicer.worker.client import Worker\n"
        "worker = Worker(bool); worker.wait(worker.submit('segmentation.warm', {}))\n"
        "print(worker.pid, flush=True); os.kill(os.getpid(), 9)"
    )
    variables = os.environ | {"PYTHONPATH": str(ROOT / "Libs"), "TMPDIR": str(tmp_path)}
    wait_until_gone(
        int(subprocess.run([sys.executable, "-c", script], env=variables, capture_output=True, check=False).stdout)
    )
    assert not list(tmp_path.iterdir())


def test_a_warm_up_loads_only_its_own_family_and_gives_way_to_the_next(worker, monkeypatch):
    monkeypatch.setenv("PYTHONVERBOSE", "1")
    worker.warm("slices.warm_resample")
    while worker.busy:
        worker.poll()
        time.sleep(0.01)
    imported = re.findall(r"^import '(.*)'", worker.log.read_text("utf-8"), re.MULTILINE)
    assert "voxelflow.slices.interpolation" in imported
    assert not {"voxelflow.segmentation.session", "voxelflow.slices.filling"} & set(imported)

    os.kill(worker.pid, signal.SIGSTOP)
    tasks, submit = [], worker.submit
    monkeypatch.setattr(worker, "submit", lambda task, arguments: tasks.append(task) or submit(task, arguments))
    for task in (
        "slices.warm_resample",
        "segmentation.warm",
        "segmentation.warm",
        "slices.warm_fill",
        "segmentation.warm",
    ):
        worker.warm(task)
    os.kill(worker.pid, signal.SIGCONT)
    assert tasks == ["segmentation.warm", "slices.warm_fill", "segmentation.warm"]


def test_the_workers_requirements_are_the_librarys():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    assert set(install.CPU.requirements) <= set(project["dependencies"])
    assert list(install.GPU.requirements) == project["optional-dependencies"]["cuda12"]
