import numpy as np
import pytest

from support.atlases import deformed, organs
from support.necks import neck
from support.problems import MODELS, blobs, problem
from support.scenes import two_organs
from voxelflow import fuse_atlases, refine, segment, segment_cord, solve


@pytest.mark.parametrize("method", ["primal-dual", "augmented-lagrangian", "proximal-bregman"])
@pytest.mark.parametrize("name", MODELS)
def test_the_gpu_takes_the_same_steps_as_the_cpu(name, method):
    costs, keywords = problem(name, (9, 10, 18))
    keywords |= {"method": method, "tol": 0, "max_iterations": 16}
    on_gpu, on_cpu = (solve(costs, **keywords, device=device) for device in ("cuda", "cpu"))
    np.testing.assert_allclose(on_gpu.memberships, on_cpu.memberships, atol=1e-3)
    assert on_gpu.energy == pytest.approx(on_cpu.energy, rel=1e-4)


def test_auto_takes_the_gpu_and_converges_on_sparse_tiles():
    costs, _ = blobs((70, 90, 110), 5, noise=1)
    on_gpu, on_cpu = solve(costs, 0.5), solve(costs, 0.5, device="cpu")
    assert (on_gpu.device, on_gpu.converged) == ("cuda", True)
    assert (on_gpu.labels != on_cpu.labels).mean() < 1e-4


@pytest.mark.parametrize("tool", [segment, refine, fuse_atlases, segment_cord])
def test_the_gpu_labels_as_the_cpu_does(tool):
    scene, scan, (image, labels), unit = two_organs(noise=25), neck(), organs(), (1, 1, 1)
    *arguments, spacing = {
        segment: (scene.image, scene.seeds, unit),
        refine: (scene.image, np.roll(scene.truth, 2, 2), unit),
        fuse_atlases: (image, [deformed(image, labels, unit, np.random.default_rng(n)) for n in range(3)], unit),
        segment_cord: (scan.image, scan.spacing),
    }[tool]
    on_gpu, on_cpu = (tool(*arguments, spacing=spacing, device=device) for device in ("cuda", "cpu"))
    assert (on_gpu.device, on_cpu.device) == ("cuda", "cpu")
    assert (on_gpu.labels != on_cpu.labels).sum() < 0.005 * np.count_nonzero(on_cpu.labels)
