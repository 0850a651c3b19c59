import numpy as np
import pytest

from support.stacks import circling_ellipse, every, smooth_noise
from voxelflow import fill_segments, resample_slices
from voxelflow.slices.options import METHODS

pytestmark = pytest.mark.filterwarnings("ignore:Decorator")
VOLUME = np.tile(circling_ellipse(np.arange(17) / 4) + smooth_noise((17, 80, 80)) / 20, (1, 1, 4))


@pytest.mark.parametrize("method", METHODS)
def test_the_gpu_interpolates_as_the_cpu_does(method):
    keywords = {"spacing": (3, 1, 1), "labels": VOLUME[::4] > 0.5, "method": method}
    on_gpu, on_cpu = (resample_slices(VOLUME[::4], **keywords, device=device) for device in ("cuda", "cpu"))
    np.testing.assert_allclose(on_gpu.volume, on_cpu.volume, atol=1e-2)
    assert (on_gpu.labels != on_cpu.labels).mean() < 1e-4


def test_the_gpu_fills_as_the_cpu_does():
    drawn = every(4, VOLUME > 0.5)
    on_gpu, on_cpu = (fill_segments(drawn, VOLUME, spacing=(1, 1, 1), device=device) for device in ("cuda", "cpu"))
    assert (on_gpu.labels != on_cpu.labels).mean() < 1e-4
