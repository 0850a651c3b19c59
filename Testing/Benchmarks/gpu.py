"""The GPU tests, and then the GPU's timings. Needs only NumPy, SciPy, numba, CuPy and pytest.

Usage: python Testing/Benchmarks/gpu.py [--side N] [--device cpu]
"""

import argparse
import sys
import time
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[2]
sys.path[:0] = [str(ROOT / "Libs"), str(ROOT / "Testing")]

import phantoms  # noqa: E402
import voxelflow  # noqa: E402
from support import phase_scenes  # noqa: E402
from support.problems import blobs  # noqa: E402
from support.stacks import every  # noqa: E402

LABELS = 4
# Floats that one iteration must read or write per voxel and label: the cost, the membership twice, its
# extrapolation twice, and the three flows three times.
FLOATS_PER_STEP = 14


def seconds(function, *arguments, **keywords):
    """The best of three. Results come back as NumPy arrays, so transfers count and the GPU has finished."""
    times = []
    for _ in range(3):
        start = time.perf_counter()
        function(*arguments, **keywords)
        times.append(time.perf_counter() - start)
    return min(times)


def copy_bandwidth():
    import cupy

    source, target = cupy.ones((2, 2**26), np.float32)

    def copy():
        for _ in range(50):
            cupy.copyto(target, source)
        cupy.cuda.Device().synchronize()

    return 100 * source.nbytes / seconds(copy)


def solver(shape, where):
    costs, _ = blobs(shape, LABELS, noise=0.6)
    own, thesis = (
        seconds(voxelflow.solve, costs, 0.4, method=m, **where) for m in ("primal-dual", "augmented-lagrangian")
    )
    yield f"solve to a 1% gap: {own:.3f} s, {thesis / own:.1f} times faster than the augmented Lagrangian (aim: 10)"
    # Costs this weak leave every label alive in every tile.
    weak = np.random.default_rng(0).random(costs.shape, np.float32)
    short, long = (seconds(voxelflow.solve, weak, 2, tol=0, max_iterations=n, **where) for n in (40, 240))
    rate = 200 * FLOATS_PER_STEP * weak.nbytes / (long - short)
    share = f", {rate / copy_bandwidth():.0%} of a plain copy's (aim: 60%)" if where["device"] == "cuda" else ""
    yield f"dense iterations: {rate / 1e9:.0f} GB/s{share}"


def features(shape, where):
    image, seeds, truth = phantoms.large_scan(shape, LABELS)
    yield f"segment: {seconds(voxelflow.segment, image, seeds, **where):.3f} s (aim: 0.5)"
    session, inside = voxelflow.Session(image, **where), iter(np.array_split(np.argwhere(truth == 1), 5)[1:])
    session.update(seeds)

    def stroke():
        seeds[tuple(next(inside)[:20].T)] = 1
        session.update(seeds)

    yield f"update: {seconds(stroke):.3f} s (aim: 0.1)"
    signal = phase_scenes.head(np.random.default_rng(0), shape=shape, spacing=(1, 1, 1)).signal
    for function, arguments, spacing in (
        (voxelflow.interpolate_slices, [image[::4]], (4, 1, 1)),
        (voxelflow.fill_between_slices, [every(4, truth), image], (1, 1, 1)),
        (voxelflow.filter_phase, [signal], (1, 1, 1)),
    ):
        yield f"{function.__name__}: {seconds(function, *arguments, spacing=spacing, **where):.3f} s"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--side", type=int, default=256, help="of the cube that is timed")
    parser.add_argument("--device", default="cuda", help="cpu gives the figures to compare with")
    options = parser.parse_args()
    status = pytest.main(["-q", str(ROOT / "Testing/gpu")])
    try:
        for job in (solver, features):
            # A stated memory limit saves installing psutil.
            for line in job((options.side,) * 3, {"device": options.device, "memory_limit": 1000}):
                print(line, flush=True)
    except voxelflow.InputError as error:
        sys.exit(str(error))
    sys.exit(status)


if __name__ == "__main__":
    main()
