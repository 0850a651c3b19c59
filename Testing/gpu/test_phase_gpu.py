import numpy as np
import pytest

from support.phase_scenes import head, wrap
from voxelflow import filter_phase


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"per_slice": True},
        {"directional": True, "data_term": "gaussian"},
        {"method": "cyclic"},
        {"method": "augmented-lagrangian", "directional": True},
        {"method": "proximal-bregman"},
    ],
)
def test_the_gpu_filters_as_the_cpu_does(options):
    scene = head(np.random.default_rng(0), shape=(4, 96, 96), air=15)
    on_gpu, on_cpu = (
        filter_phase(scene.signal, spacing=scene.spacing, device=device, **options) for device in ("cuda", "cpu")
    )
    assert (on_gpu.device, on_cpu.device) == ("cuda", "cpu")
    assert abs(wrap(on_gpu.local - on_cpu.local)).mean() < 2e-3
