import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import voxelflow
from support.problems import blobs, problem
from voxelflow import Cancelled, Group, InputError, Label, LabelModel, Smoothness, solve


@pytest.fixture(scope="module")
def noisy():
    return blobs((40, 50, 70), 3, noise=4)[0]


@pytest.mark.parametrize("groups", [[], [Group([1], star_center=(20, 20, 30))]])
def test_any_thread_count_gives_the_same_bits(noisy, groups):
    first, *others = (solve(noisy, 1, groups=groups, threads=n, max_iterations=60) for n in (1, 2, 7))
    for other in others:
        assert np.array_equal(first.memberships, other.memberships)
        assert np.array_equal(first.labels, other.labels)
        assert (first.energy, first.iterations) == (other.energy, other.iterations)


def test_solves_may_run_at_once(noisy):
    with ThreadPoolExecutor(3) as pool:
        first, *others = pool.map(lambda _: solve(noisy, 1).labels, range(3))
    assert all(np.array_equal(first, other) for other in others)


def test_memberships_lie_on_the_simplex_and_respect_seeds_and_mask():
    costs, keywords = problem("mask and seeds", (9, 20, 33))
    result, mask, seeds = solve(costs, **keywords), keywords["mask"], keywords["seeds"]
    assert result.memberships.min() >= 0
    np.testing.assert_allclose(result.memberships.sum(0), mask, atol=1e-5)
    assert np.array_equal(result.labels, np.where(mask, result.memberships.argmax(0), -1))
    assert np.array_equal(result.labels[mask & (seeds >= 0)], seeds[mask & (seeds >= 0)])


def test_a_warm_start_needs_no_work_when_nothing_changed(noisy):
    first = solve(noisy, 1)
    again = solve(noisy, 1, warm_start=first)
    assert again.iterations == 0 < first.iterations
    assert np.array_equal(again.labels, first.labels)


def test_a_warm_start_finishes_a_small_edit(noisy):
    first, edited, patch = solve(noisy, 1), noisy.copy(), np.s_[18:22, 18:22, 18:22]
    wanted = (first.labels[20, 20, 20] + 1) % 3
    edited[wanted][patch] = edited.min(0)[patch] - 6
    warm, fresh = solve(edited, 1, warm_start=first), solve(edited, 1, tol=1e-4)
    assert (fresh.labels[patch] == wanted).sum() > 50
    assert (warm.labels[patch] != fresh.labels[patch]).sum() <= 2


@pytest.mark.parametrize("before", ["mask and seeds", "matrix", "stars", "field"])
@pytest.mark.parametrize("after", ["mask and seeds", "matrix", "stars", "l1"])
def test_a_warm_start_from_another_problem_reaches_the_same_optimum(before, after):
    old_costs, old_keywords = problem(before, (35, 40), seed=1)
    costs, keywords = problem(after, (35, 40))
    warm = solve(costs, **keywords, tol=1e-3, warm_start=solve(old_costs, **old_keywords))
    cold = solve(costs, **keywords, tol=1e-3)
    assert warm.converged
    assert warm.energy == pytest.approx(cold.energy, rel=1e-3)
    assert warm.lower_bound <= cold.energy * (1 + 1e-4)


@pytest.mark.parametrize("seed", range(12))
def test_random_problems_converge(seed):
    rng = np.random.default_rng(seed)
    shape = tuple(rng.choice([1, 2, 7, 8, 9, 16, 17, 33], 3))
    costs, _ = blobs(shape, rng.integers(1, 7), noise=rng.uniform(0, 3), seed=seed)
    result = solve(costs, 10 ** rng.uniform(-2, 1), spacing=10 ** rng.uniform(-0.4, 0.6, 3), tol=1e-3)
    assert result.converged
    assert result.gap <= 1e-3


@pytest.mark.parametrize("smoothness", [1, 10, 1000])
def test_smoothness_far_stronger_than_the_costs_converges(smoothness):
    costs = np.random.default_rng(0).random((3, 12, 20, 20))
    result = solve(costs, smoothness, max_iterations=5000)
    assert result.converged
    assert len(np.unique(result.labels)) == 1


def test_one_huge_value_in_a_field_does_not_slow_the_rest():
    costs, field = np.random.default_rng(0).random((3, 12, 20, 20)), np.full((12, 20, 20), 0.1)
    field[5, 5, 5] = 1e4
    assert solve(costs, field, max_iterations=5000).converged


@pytest.mark.parametrize("scale", [1e-12, 1e12])
def test_the_scale_and_offset_of_the_energy_do_not_matter(scale):
    costs, _ = problem("potts", (20, 30))
    assert np.array_equal(solve((costs + 1e8) * scale, 0.1 * scale).labels, solve(costs, 0.1).labels)


def test_without_smoothness_the_cheapest_label_wins():
    costs, _ = problem("potts", (20, 30))
    result = solve(costs)
    assert np.array_equal(result.labels, costs.argmin(0))
    assert (result.energy, result.gap, result.converged) == (pytest.approx(costs.min(0).sum()), 0, True)


def test_label_settings_equal_their_spelt_out_form():
    costs, _ = problem("field", (20, 30))
    model = LabelModel(labels=[Label(1, smoothness=3), Label(2, bias=0.2)])
    spelt_out = solve(costs - np.array([0, 0, 0.2])[:, None, None], {0: 0.1, 1: 0.3, 2: 0.1}, tol=1e-4)
    assert solve(costs, 0.1, model=model, tol=1e-4).energy == pytest.approx(spelt_out.energy, rel=1e-4)


@pytest.mark.parametrize("method", ["primal-dual", "augmented-lagrangian"])
def test_progress_rises_to_one_and_cancel_stops(noisy, method):
    seen = []
    solve(noisy[:, :12], 1, progress=seen.append, method=method)
    assert seen == sorted(seen)
    assert (seen[0], seen[-1]) == (0, 1)
    assert len(set(seen)) > 3
    seen.clear()
    with pytest.raises(Cancelled):
        solve(noisy, 1, progress=seen.append, cancel=lambda: len(seen) > 1, method=method)
    assert len(seen) == 2


def test_new_structures_dtypes_and_orders_compile_nothing_and_leave_input_alone():
    from numba.core import event

    for name in ("mask and seeds", "stars"):
        costs, keywords = problem(name, (5, 6, 7))
        solve(costs, **keywords)
    costs = np.random.default_rng(0).integers(0, 100, (5, 12, 40))
    expected = solve(costs, 10).labels
    with event.install_recorder("numba:compile") as compilations:
        for variant in (costs.astype(">f8"), costs.astype("u1"), np.asfortranarray(costs, "f4"), costs.astype("f2")):
            variant.flags.writeable = False
            assert np.array_equal(solve(variant, 10).labels, expected)
        solve(costs[:, ::-1], Smoothness(matrix=np.eye(2), norm="l1"), model=LabelModel.cyclic(5, 3))
    assert not compilations.buffer


def test_importing_the_package_and_its_options_leaves_numba_alone():
    code = "import sys, voxelflow as v; v.SolverOptions, v.InputError, v.Group; sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], cwd=voxelflow.__path__[0] + "/..", check=False).returncode == 0


ONES = np.ones((2, 4, 5))


def with_value(value, where=np.s_[0, 1, 1]):
    costs = ONES.copy()
    costs[where] = value
    return costs


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"costs": with_value(np.nan)}, "NaN"),
        ({"costs": with_value(np.nan, np.s_[1, 3, 4]).astype("f4")}, "NaN"),
        ({"costs": with_value(np.nan), "seeds": np.ones((4, 5))}, "NaN"),
        ({"costs": with_value(-np.inf)}, "-inf"),
        ({"costs": with_value(np.inf, np.s_[:, 1, 1])}, "no finite cost"),
        ({"costs": with_value(np.inf), "seeds": np.zeros((4, 5))}, "seed allows"),
        ({"costs": ONES[0]}, "2-D or 3-D"),
        ({"costs": ONES[:, :0]}, "at least one voxel"),
        ({"costs": ONES[:0]}, "0 labels"),
        ({"costs": ONES * 1j}, "real numbers"),
        ({"costs": np.broadcast_to(np.float32(1), (2, 2000, 2000, 2000))}, "limit"),
        ({"costs": np.broadcast_to(1.0, (1000, 1000, 1000, 1000))}, "Too little memory"),
        ({"costs": np.ones((2, 60, 60, 60), "f4"), "smoothness": 1, "memory_limit": 0.005}, "Too little memory"),
        ({"smoothness": 1e-40}, "too extreme"),
        ({"smoothness": -1}, "negative"),
        ({"smoothness": np.full((4, 5), np.nan)}, "NaN"),
        ({"smoothness": np.ones((5, 4))}, "shape"),
        ({"smoothness": {2: 1}}, "label 2"),
        ({"smoothness": Smoothness(matrix=np.eye(3))}, "matrix has shape"),
        ({"smoothness": Smoothness(through_slice=1, slice_axis=2)}, "slice_axis"),
        ({"groups": [Group([-1])]}, "label -1"),
        ({"groups": [[0, 1]]}, "list of voxelflow.Group"),
        ({"groups": [Group([1], star_center=(9, 0))]}, "inside the shape"),
        ({"groups": [Group([1], star="straight")]}, "needs a star_center"),
        ({"groups": [Group([1], star_center=(0, 0), star_metric=0 * ONES[0])]}, "positive"),
        ({"spacing": (1, 0)}, "spacing"),
        ({"spacing": (1, 1, 1)}, "spacing"),
        ({"mask": 0 * ONES[0]}, "mask is empty"),
        ({"seeds": 2 * ONES[0]}, "seeds must hold"),
        ({"seeds": ONES[0] / 2}, "whole numbers"),
        ({"warm_start": 1}, "warm_start"),
        ({"method": "magic"}, "choose one of"),
        ({"tol": -1}, "tol"),
        ({"tolerance": 1}, "no option 'tolerance'"),
    ],
)
def test_bad_input_names_its_cause(keywords, cause):
    with pytest.raises(InputError, match=cause):
        solve(**{"costs": ONES} | keywords)


def test_nan_under_the_mask_is_no_data():
    costs = with_value(np.nan)
    mask = np.isfinite(costs[0])
    found, expected = (solve(each, 1, mask=mask) for each in (costs, with_value(5)))
    assert np.array_equal(found.labels >= 0, mask)
    assert (found.labels.tolist(), found.energy) == (expected.labels.tolist(), pytest.approx(expected.energy))
