"""The CUDA back end without a GPU. `Testing/gpu` has the tests that need one."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from support.problems import MODELS, blobs, problem
from voxelflow import Group, InputError, solve
from voxelflow.solver import devices

cupy = pytest.importorskip("cupy")
pytestmark = pytest.mark.skipif(not shutil.which("g++"), reason="needs g++ to build the kernels for the host")


@pytest.fixture
def gpu(monkeypatch):
    from support.host_cuda import HostDevice

    device = HostDevice()
    monkeypatch.setattr("voxelflow.compute.cuda.GPU", device)
    devices.probe_gpu.cache_clear()
    yield device
    devices.probe_gpu.cache_clear()


@pytest.mark.parametrize("shape", [(33, 40), (9, 10, 18)])
@pytest.mark.parametrize("name", MODELS)
def test_kernels_take_the_same_steps_as_the_cpu(gpu, name, shape):
    costs, keywords = problem(name, shape)
    on_gpu, on_cpu = (solve(costs, **keywords, tol=0, max_iterations=16, device=d) for d in ("cuda", "cpu"))
    assert (on_gpu.device, on_cpu.device) == ("cuda", "cpu")
    np.testing.assert_allclose(on_gpu.memberships, on_cpu.memberships, atol=2e-4)
    assert (on_gpu.energy, on_gpu.gap) == pytest.approx((on_cpu.energy, on_cpu.gap), rel=1e-3)


@pytest.mark.parametrize("groups", [[], [Group([0, 1], 0.2, (8, 12, 20))]])
def test_sparse_tiles_and_warm_starts_give_the_same_in_any_thread_order(gpu, groups):
    costs, _ = blobs((17, 25, 40), 4, noise=0.5)
    start = solve(costs + np.linspace(0, 1, 4)[:, None, None, None], 0.3, groups=groups, device="cpu")
    keywords = {"groups": groups, "warm_start": start, "max_iterations": 40}
    forwards = solve(costs, 0.3, **keywords)
    gpu.backwards = True
    assert np.array_equal(forwards.memberships, solve(costs, 0.3, **keywords).memberships)
    assert (forwards.device, forwards.device_reason) == ("cuda", "the GPU agreed with the CPU on a test problem")
    assert forwards.energy == pytest.approx(solve(costs, 0.3, **keywords, device="cpu").energy, rel=1e-5)


def test_solves_at_once_take_turns_to_launch(gpu, monkeypatch):
    costs, launching, launch = blobs((17, 25, 40), 4, noise=0.5)[0], [], gpu.launch

    def alone(*arguments):
        launching.append(arguments)
        assert len(launching) == 1
        launch(*arguments)
        launching.clear()

    monkeypatch.setattr(gpu, "launch", alone)
    with ThreadPoolExecutor(3) as pool:
        first, *others = pool.map(lambda _: solve(costs, 0.3, max_iterations=8, device="cuda").memberships, range(3))
    assert all(np.array_equal(first, other) for other in others)


@pytest.mark.parametrize("architecture", ["sm_61", "sm_90"])
def test_kernels_compile_with_nvrtc_in_single_precision(gpu, architecture):
    from support.host_cuda import compile_with_nvrtc

    solve(np.ones((2, 2, 2)), 1, device="cuda")
    assert len(gpu.translations) == 3
    binary, ptx = compile_with_nvrtc(list(gpu.translations.values()), architecture)
    assert all(translated.func_name.encode() in binary for translated in gpu.translations.values())
    assert b".f64" not in ptx


def test_a_gpu_that_disagrees_is_not_used(gpu, monkeypatch):
    monkeypatch.setattr(gpu, "download", lambda array: array * 1.01)
    result = solve(np.ones((2, 2, 2)), 1)
    assert (result.device, result.device_reason) == ("cpu", "the GPU disagreed with the CPU on a test problem")
    with pytest.raises(InputError, match="disagreed"):
        solve(np.ones((2, 2, 2)), 1, device="cuda")


def test_a_gpu_that_fails_is_not_used(gpu, monkeypatch):
    def fail(*_):
        raise RuntimeError("no driver\nand more")

    monkeypatch.setattr(gpu, "launch", fail)
    assert solve(np.ones((2, 2, 2)), 1).device_reason == "CuPy cannot use a GPU (no driver)"


def test_a_full_gpu_falls_back_to_the_cpu(gpu, monkeypatch):
    def full(*_):
        raise cupy.cuda.memory.OutOfMemoryError(1, 1)

    assert devices.probe_gpu()[0]
    monkeypatch.setattr(gpu, "empty", full)
    costs, keywords = problem("potts", (8, 8))
    result = solve(costs, **keywords)
    assert (result.device, result.device_reason) == ("cpu", "the GPU has too little memory for this problem")
    assert np.array_equal(result.labels, solve(costs, **keywords, device="cpu").labels)
