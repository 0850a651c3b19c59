import itertools

import numpy as np
import pytest
from scipy import ndimage, sparse
from scipy.sparse.csgraph import dijkstra

from voxelflow.imaging.filters import blurred, resized
from voxelflow.imaging.geodesic import geodesic_distance


@pytest.mark.parametrize("flat", [False, True])
@pytest.mark.parametrize("shape", [(4, 5, 6), (1, 7, 9), (6, 1, 1), (3, 4, 1)])
def test_sweeps_converge_to_dijkstras_distances(shape, flat):
    toll, relief = np.random.default_rng(0).random((2, *shape))
    steps, graph = np.array([2, 1, 1.3]), sparse.lil_array((toll.size,) * 2)
    for (m, a), (n, b) in itertools.combinations(enumerate(np.ndindex(shape)), 2):
        if abs(np.subtract(a, b)).max() == 1:
            graph[m, n] = np.linalg.norm(np.subtract(a, b) * steps) * (toll[a] + toll[b]) / 2 + (not flat) * abs(
                relief[a] - relief[b]
            )
    exact = dijkstra(graph, directed=False, indices=[1, 4], min_only=True)
    np.testing.assert_allclose(
        geodesic_distance(shape, np.array([1, 4]), toll, None if flat else relief, steps, 12).ravel(), exact, 1e-5
    )


def test_filters_agree_with_scipy_and_keep_the_mean():
    volume, steps = np.random.default_rng(0).random((7, 9, 11), np.float32), np.array([2, 1, 1])
    expected = ndimage.gaussian_filter(volume, 1.5 / steps, mode="nearest", truncate=2.4)
    np.testing.assert_allclose(blurred(volume, 1.5, steps), expected, atol=1e-6)
    expected = ndimage.zoom(volume, (2, 5 / 3, 1), order=1, mode="nearest", grid_mode=True)
    np.testing.assert_allclose(resized(volume, (14, 15, 11)), expected, atol=1e-6)
    assert resized(volume, (3, 7, 4)).mean() == pytest.approx(volume.mean())
