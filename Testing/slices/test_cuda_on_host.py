"""The plane kernels' CUDA translation without a GPU. `Testing/gpu` has the tests that need one."""

import functools
import shutil

import numpy as np
import pytest

from support.stacks import circling_ellipse, every, smooth_noise
from voxelflow import fill_segments, resample_slices
from voxelflow.slices import devices
from voxelflow.solver import devices as solver_devices

pytest.importorskip("cupy")
pytestmark = [
    pytest.mark.skipif(not shutil.which("g++"), reason="needs g++ to build the kernels for the host"),
    pytest.mark.filterwarnings("ignore:Decorator"),
]

VOLUME = (circling_ellipse(np.arange(9) / 4) + smooth_noise((9, 80, 80)) / 20)[:, 30:65:2, 25:75:2]


@pytest.fixture
def gpu(monkeypatch):
    from support.host_cuda import HostDevice
    from voxelflow.slices.cuda import CudaProcessor

    device = HostDevice(backwards=True)
    monkeypatch.setattr("voxelflow.compute.cuda.GPU", device)
    monkeypatch.setattr(CudaProcessor, "xp", np)
    monkeypatch.setattr("voxelflow.slices.cuda.THREADS", 7)
    yield device
    devices.probe_gpu.cache_clear()
    solver_devices.probe_gpu.cache_clear()


@pytest.fixture(autouse=True)
def _no_earlier_probe():
    devices.probe_gpu.cache_clear()
    solver_devices.probe_gpu.cache_clear()


def test_the_kernels_give_the_cpus_results_and_compile_in_single_precision(gpu):
    from support.host_cuda import compile_with_nvrtc

    for volume in (VOLUME[::2], VOLUME[:3, :1, :2]):
        on_gpu, on_cpu = (
            resample_slices(volume, spacing=(3, 1, 1), labels=volume > 0.5, device=d) for d in ("auto", "cpu")
        )
        assert (on_gpu.device, on_cpu.device) == ("cuda", "cpu"), on_gpu.device_reason
        np.testing.assert_allclose(on_gpu.volume, on_cpu.volume, atol=1e-3)
        assert (on_gpu.labels != on_cpu.labels).sum() < 5
    on_gpu, on_cpu = (
        fill_segments(every(4, VOLUME > 0.5), VOLUME, spacing=(1, 1, 1), device=d) for d in ("cuda", "cpu")
    )
    assert (on_gpu.labels != on_cpu.labels).sum() < 3
    assert len(gpu.translations) == 3 + 19
    binary, ptx = compile_with_nvrtc(list(gpu.translations.values()), "sm_90")
    assert all(translated.func_name.encode() in binary for translated in gpu.translations.values())
    assert b".f64" not in ptx


def test_a_gpu_that_fails_is_not_used(gpu, monkeypatch):
    def fail(*_):
        raise RuntimeError("no driver")

    monkeypatch.setattr(gpu, "launch", fail)
    result = resample_slices(VOLUME, spacing=(2, 1, 1))
    assert (result.device, result.device_reason) == ("cpu", "CuPy cannot use a GPU (no driver)")


def test_a_full_gpu_falls_back_to_the_cpu(gpu, monkeypatch):
    def full(*_):
        raise MemoryError

    monkeypatch.setattr(gpu, "launch", full)
    monkeypatch.setattr(devices, "probe_gpu", functools.cache(lambda: (True, "it works")))
    drawn = every(4, VOLUME > 0.5)
    results = resample_slices(VOLUME, spacing=(2, 1, 1)), fill_segments(drawn, spacing=(1, 1, 1), only=[1])
    assert {(r.device, r.device_reason) for r in results} == {("cpu", "the GPU has too little memory for this problem")}
    assert np.array_equal(results[0].volume, resample_slices(VOLUME, spacing=(2, 1, 1), device="cpu").volume)
