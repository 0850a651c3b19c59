"""Tests for a real GPU. They need only NumPy, SciPy, numba, CuPy and pytest."""

import pytest


@pytest.fixture(scope="module", autouse=True)
def _a_gpu():
    cupy = pytest.importorskip("cupy")
    try:
        cupy.cuda.runtime.getDeviceCount()
    except cupy.cuda.runtime.CUDARuntimeError as error:
        pytest.skip(f"no GPU: {error}")
