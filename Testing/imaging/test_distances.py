import numpy as np
import pytest
from scipy import ndimage

from voxelflow.imaging.distances import distance_to


@pytest.mark.parametrize("seed", range(40))
def test_distances_are_scipys(seed):
    rng = np.random.default_rng(seed)
    targets, pixel = rng.random(rng.choice([1, 2, 9, 70], 2)) < rng.choice([0, 0.01, 0.5, 1]), rng.uniform(0.2, 5, 2)
    targets.flat[rng.integers(targets.size)] = True
    expected = ndimage.distance_transform_edt(~targets, pixel)
    np.testing.assert_allclose(distance_to(targets, pixel), expected, rtol=1e-5)
