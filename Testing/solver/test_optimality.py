import functools

import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.csgraph import maximum_flow

from support import oracle
from support.problems import MODELS, blobs, problem
from voxelflow import Group, LabelModel, Smoothness, solve

METHODS = ["primal-dual", "augmented-lagrangian", "proximal-bregman"]
SMALL = [(7, 9), (3, 4, 5)]


@functools.cache
def optimum(name, shape):
    costs, keywords = problem(name, shape)
    return oracle.optimum(costs, **keywords)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("shape", SMALL)
@pytest.mark.parametrize("name", MODELS)
def test_every_method_reaches_the_independent_optimum(name, shape, method):
    costs, keywords = problem(name, shape)
    result = solve(costs, **keywords, method=method, tol=5e-4)
    assert result.converged
    assert result.energy == pytest.approx(optimum(name, shape), rel=5e-4)
    assert result.lower_bound <= optimum(name, shape) * (1 + 1e-6)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("name", MODELS)
def test_the_bound_holds_long_before_convergence(name, method):
    costs, keywords = problem(name, SMALL[0])
    for iterations in (1, 2, 7):
        result = solve(costs, **keywords, method=method, tol=0, max_iterations=iterations)
        assert result.iterations == iterations
        assert not result.converged
        assert result.lower_bound <= optimum(name, SMALL[0]) * (1 + 1e-6)


@pytest.mark.parametrize("shape", [(35, 37), (9, 10, 18)])
@pytest.mark.parametrize("name", MODELS)
def test_tiles_join_without_seams(name, shape):
    costs, keywords = problem(name, shape)
    result = solve(costs, **keywords, tol=5e-4)
    assert result.converged
    assert result.energy == pytest.approx(oracle.optimum(costs, **keywords), rel=3e-4)
    assert oracle.energy_of(result.memberships, costs, **keywords) == pytest.approx(result.energy, rel=1e-4)


@pytest.mark.parametrize("shape", [(70, 130), (17, 25, 40), (1, 3000), (2, 3, 700)])
@pytest.mark.parametrize("seed", range(3))
def test_dropping_labels_from_tiles_changes_nothing(shape, seed):
    costs, _ = blobs(shape, 5, noise=0.5, seed=seed)
    keywords = {"smoothness": 0.3, "groups": [Group([0, 1], 0.3), Group([1, 2, 3], 0.1, weights=[1, 2, 1])]}
    sparse_result = solve(costs, **keywords, tol=1e-3)
    dense_result = solve(costs, **keywords, tol=1e-2, method="augmented-lagrangian")
    assert len(sparse_result.state.state.cost) < 5 * sparse_result.state.grid.count
    assert oracle.energy_of(sparse_result.memberships, costs, **keywords) == pytest.approx(sparse_result.energy, 1e-6)
    assert sparse_result.lower_bound <= dense_result.energy * (1 + 1e-6)
    assert dense_result.lower_bound <= sparse_result.energy * (1 + 1e-6)


@pytest.mark.parametrize("shape", [(40, 45), (10, 12, 20)])
def test_the_l1_binary_case_is_an_exact_graph_cut(shape):
    costs, weight = np.random.default_rng(1).integers(0, 1000, (2, *shape)), 170
    size = costs[0].size
    index = np.arange(size).reshape(shape)
    here = np.concatenate([np.delete(index, -1, axis).ravel() for axis in range(len(shape))])
    ahead = np.concatenate([np.delete(index, 0, axis).ravel() for axis in range(len(shape))])
    tails = np.r_[here, ahead, np.full(size, size), index.ravel()]
    heads = np.r_[ahead, here, index.ravel(), np.full(size, size + 1)]
    capacities = np.r_[np.full(2 * len(here), weight), costs.ravel()].astype(np.int32)
    cut = maximum_flow(
        sparse.csr_array((capacities, np.int32([tails, heads])), (size + 2,) * 2), size, size + 1
    ).flow_value

    labels = solve(costs, model=LabelModel.binary(Smoothness(weight, norm="l1")), tol=1e-6).labels.ravel()
    data = costs.reshape(2, -1)[labels, np.arange(size)].sum()
    assert data + weight * np.count_nonzero(labels[here] != labels[ahead]) == cut
