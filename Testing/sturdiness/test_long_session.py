import gc
import threading
import tracemalloc

import numpy as np

from support.scenes import two_organs
from voxelflow import Session


def test_500_stroke_updates_leak_nothing():
    image, truth = (volume[18] for volume in (two_organs().image, two_organs().truth))
    session, rng, threads = Session(image), np.random.default_rng(0), threading.active_count()

    def held_after(updates):
        for _ in range(updates):
            seeds, voxels = np.zeros_like(truth), rng.integers(truth.size, size=9)
            seeds.flat[voxels] = truth.flat[voxels] + 1
            session.update(seeds, smoothness=rng.uniform(0.5, 2))
        session.update(truth + 1)
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    held_after(400)  # untraced, since tracing is slow
    tracemalloc.start()
    try:
        before, after = held_after(20), held_after(80)
    finally:
        tracemalloc.stop()
    assert after - before < 80 * truth.size  # less than a byte per voxel and update
    assert threading.active_count() <= threads
