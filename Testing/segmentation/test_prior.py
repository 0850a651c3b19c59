import numpy as np
import pytest
import torch

from stroke_prior.model import Network
from voxelflow.segmentation.prior import network
from voxelflow.segmentation.prior.view import FEATURES


@pytest.mark.parametrize("cells", [32, 48])
def test_the_exported_network_answers_as_pytorch_does(cells, tmp_path, monkeypatch):
    torch.manual_seed(0)
    trained, features = Network(), torch.randn(1, FEATURES, cells, cells, cells)
    torch.nn.init.normal_(trained.answer.weight, std=0.1)
    with torch.no_grad():
        trained(features)  # gives the normalisation something to fold in
        trained.export(tmp_path / "weights.npz")
        coefficients, background = trained.eval()(features)
    monkeypatch.setattr(network, "WEIGHTS", tmp_path / "weights.npz")
    monkeypatch.setattr(network, "_layers", network._layers.__wrapped__)
    found = network.answer(features[0].numpy())
    assert abs(found[0] - coefficients[0].numpy()).max() < 0.005 * coefficients.abs().max()
    assert found[1] == pytest.approx(background.item(), abs=0.005)


def test_the_second_opinion_is_turned_back(monkeypatch):
    features = np.random.default_rng(0).normal(size=(FEATURES, 4, 4, 4))
    monkeypatch.setattr(network, "answer", lambda seen: (seen, 0.0))
    assert np.array_equal(network.second_opinion(features), features)


def test_the_shipped_weights_are_small_finite_and_versioned():
    assert network.WEIGHTS.stat().st_size < 2_000_000
    with np.load(network.WEIGHTS) as stored:
        assert stored["version"] == 1
        assert all(np.isfinite(stored[name]).all() for name in stored)
