import itertools

import numpy as np
import pytest
from scipy import ndimage, sparse
from scipy.sparse.csgraph import dijkstra

from support.problems import dice, problem
from voxelflow import Group, solve
from voxelflow.solver.stars import star_tree


def parents(group, shape, spacing=None):
    return star_tree(group, np.ones(1), shape, spacing or (1,) * len(shape), None).parent


def costs_for(region):
    return np.stack([region, ~region]).astype(float)


@pytest.mark.parametrize("shape", [(201, 201), (61, 61, 61)])
def test_straight_rays_stay_near_true_lines(shape):
    centre = np.array(shape) // 2
    parent = parents(Group([0], star_center=centre), shape)
    voxels = np.random.default_rng(0).choice(parent.size, 500)
    direction = np.stack(np.unravel_index(voxels, shape), 1) - centre
    direction = direction / np.maximum(np.linalg.norm(direction, axis=1, keepdims=True), 1)
    for _ in range(centre[0]):
        voxels = parent[voxels]
        offset = np.stack(np.unravel_index(voxels, shape), 1) - centre
        assert np.linalg.norm(offset - direction * (offset * direction).sum(1, keepdims=True), axis=1).max() < 2.5
    assert not offset.any()


def test_geodesic_rays_are_shortest_paths():
    shape, spacing = (9, 11), (2.0, 1.0)
    metric = np.random.default_rng(0).uniform(0.1, 1, shape)
    graph = sparse.lil_array((metric.size,) * 2)
    for a, b in itertools.combinations(np.ndindex(shape), 2):
        if abs(np.subtract(a, b)).max() == 1:
            length = np.linalg.norm(np.subtract(a, b) * spacing)
            graph[a[0] * 11 + a[1], b[0] * 11 + b[1]] = length * (metric[a] + metric[b])
    expected = dijkstra(graph, directed=False, indices=[12, 86], min_only=True, return_predecessors=True)[1]
    found = parents(Group([0], star_center=[(1, 1), (7, 9)], star_metric=metric), shape, spacing)
    assert np.array_equal(found, np.where(expected < 0, np.arange(metric.size), expected))


@pytest.mark.parametrize("degrees", [0, 20, 45, 70, 135])
def test_a_centred_ellipse_is_a_star_at_any_angle(degrees):
    y, x = np.indices((81, 81)) - 40
    turned = (x + 1j * y) * np.exp(1j * np.radians(degrees))
    ellipse = np.hypot(turned.real / 36, turned.imag / 10) < 1
    assert dice(solve(costs_for(ellipse), 0.01, groups=[Group([1], star_center=(40, 40))]).labels == 1, ellipse) > 0.99


@pytest.mark.parametrize("method", ["primal-dual", "augmented-lagrangian", "proximal-bregman"])
@pytest.mark.parametrize("iterations", [3, 300])
def test_rounded_labels_are_star_shaped_even_before_convergence(method, iterations):
    shape = (9, 20, 21)
    costs, keywords = problem("stars", shape)
    seeds = np.full(shape, -1)
    seeds[7, 17, 18] = 2
    result = solve(costs, **keywords, seeds=seeds, method=method, max_iterations=iterations)
    assert (result.star_violations, result.labels[7, 17, 18]) == (0, 2)
    for group in keywords["groups"]:
        inside = np.isin(result.labels, group.labels).ravel()
        assert (inside <= inside[parents(group, shape, keywords["spacing"])]).all()


def test_a_geodesic_star_follows_a_bend_that_a_straight_one_cuts():
    y, x = np.indices((60, 60)) - 30
    horseshoe, stray = (abs(np.hypot(y, x) - 20) < 4) & (y < 12), np.hypot(y, x) < 4
    costs, centre = costs_for(horseshoe | stray), (10, 30)
    bent = solve(costs, 0.05, groups=[Group([1], star_center=centre, star_metric=np.where(horseshoe, 1, 50))])
    straight = solve(costs, 0.05, groups=[Group([1], star_center=centre)])
    assert ndimage.label(bent.labels, np.ones((3, 3)))[1] == 1
    assert bent.labels[horseshoe].all()
    assert dice(bent.labels == 1, horseshoe) > 0.9 > dice(straight.labels == 1, horseshoe)


def test_seeds_that_contradict_a_star_win_and_are_counted():
    seeds = np.full((21, 21), -1)
    seeds[10, 19], seeds[:, 15] = 1, 0
    result = solve(np.ones((2, 21, 21)), 0.1, seeds=seeds, groups=[Group([1], star_center=(10, 10))])
    assert np.array_equal(result.labels[seeds >= 0], seeds[seeds >= 0])
    assert (result.star_violations, result.converged) == (1, True)


def test_rays_cross_masked_voxels():
    region, mask = np.zeros((5, 30), bool), np.ones((5, 30), bool)
    region[:, 20:22], mask[:, 10:20] = True, False
    result = solve(costs_for(region), 0.01, mask=mask, groups=[Group([1], star_center=(2, 0))])
    assert np.array_equal(result.labels, np.where(mask, 0, -1))
    assert np.array_equal(solve(costs_for(region), 0.01, mask=mask).labels == 1, region)
