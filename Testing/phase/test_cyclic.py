"""The max-flow steps and the smoothing, against independent solutions."""

import cvxpy as cp
import l1tv
import numpy as np
import pytest
from scipy import integrate

from support.phase_scenes import noise, wrap
from voxelflow import PhaseOptions
from voxelflow.compute.runtime import running
from voxelflow.phase import cyclic, cylinder, phasors
from voxelflow.phase.comparison import unwrapped
from voxelflow.phase.smoothing import smooth, smooth_along
from voxelflow.solver import reference


@pytest.fixture
def runtime():
    with running(PhaseOptions()) as runtime:
        yield runtime


def angles(phase, smoothness, runtime, *, tol=1e-4, **options):
    solver = cyclic.CyclicSolver(PhaseOptions(device="cpu", **options), "cpu", "")
    signal = np.exp(1j * phase).astype(np.complex64).reshape((1, 1, *phase.shape)[-3:])
    return solver.angles(signal, (1, 1, 1), smoothness, runtime, tol=tol, max_iterations=5000).reshape(phase.shape)


@pytest.mark.parametrize(("seed", "bins", "smoothness"), [(0, 8, 0.7), (1, 12, 1.3), (2, 16, 2.2), (3, 9, 0.8)])
def test_a_line_reaches_the_exact_optimum(seed, bins, smoothness, runtime):
    rng = np.random.default_rng(seed)
    steps = np.repeat(rng.integers(0, bins, 8), 10) + rng.integers(-1, 2, 80)
    phase = wrap(2 * np.pi / bins * steps)

    def energy(values):
        return abs(wrap(values - phase)).sum() + smoothness * abs(wrap(np.diff(values))).sum()

    exact = l1tv.min_l1_tv_circ(phase, alpha=smoothness)
    assert energy(angles(phase, smoothness, runtime, bins=bins)) == pytest.approx(energy(exact), rel=1e-3)


def test_blocks_give_the_whole_volumes_result(runtime, monkeypatch):
    rng = np.random.default_rng(0)
    phase = np.kron(rng.integers(0, 4, (2, 5, 5)), np.ones((4, 8, 8))) * np.pi / 2 + rng.normal(0, 0.4, (8, 40, 40))
    whole = angles(phase, 0.4, runtime, bins=4, tol=1e-3)
    monkeypatch.setattr(cyclic, "BLOCK_BYTES", 1e6)
    assert abs(wrap(angles(phase, 0.4, runtime, bins=4, tol=1e-3) - whole)).mean() < 0.005


@pytest.mark.parametrize("shape", [(100, 448, 448), (1, 2000, 30), (3, 5, 7)])
def test_blocks_are_bounded_and_cover_each_voxel_once(shape):
    covered = np.zeros(shape, np.uint8)
    for padded, core in cyclic.blocks(shape, 30_000):
        assert covered[padded].size <= 30_000
        covered[padded][core] += 1
    assert (covered == 1).all()


def test_directions_keep_a_ramp_that_isotropic_smoothness_flattens(runtime):
    ramp = 0.9 * np.indices((24, 24))[1]
    errors = [abs(wrap(angles(ramp, 2.5, runtime, tol=0.02, directional=on) - ramp)).mean() for on in (False, True)]
    assert errors[1] < 0.25 < errors[0] / 2


@pytest.mark.parametrize(("snr", "error"), [(0.3, 2.0), (2, 0.4), (2, 3.0), (6, 1.0)])
def test_the_gaussian_term_is_the_likelihood_of_the_angle(snr, error):
    density = integrate.quad(lambda r: r * np.exp(-(abs(r * np.exp(1j * error) - snr) ** 2) / 2), 0, 20, epsabs=0)[0]
    assert cyclic.gaussian_cost(snr, error) == pytest.approx(-np.log(density), abs=1e-6)


def test_noise_is_measured_under_fringes():
    signal = np.exp(1j * np.indices((1, 90, 90))[2]) + 0.1 * noise(np.random.default_rng(0), (1, 90, 90))
    assert cyclic.noise_level(signal) == pytest.approx(0.1, rel=0.1)


@pytest.mark.parametrize("method", reference.METHODS)
def test_the_thesis_algorithms_minimise_their_functional(method):
    costs = 6 * np.random.default_rng(0).random((5, 3, 4)).astype(np.float32)
    network = cylinder.Cylinder(np, costs, np.ones((3, 4), bool), None)
    for _, iterate in zip(range(1500), reference.METHODS[method](network), strict=False):
        found = network.feasible(iterate)

    index, u = np.arange(costs.size).reshape(costs.shape), cp.Variable(costs.size, nonneg=True)
    following = np.roll(index, -1, 0), index[:, [1, 2, 2]], index[:, :, [1, 2, 3, 3]]
    energy = costs.ravel() @ u + cp.sum(cp.norm(cp.vstack([u[n.ravel()] - u for n in following]), axis=0))
    best = cp.Problem(cp.Minimize(energy), [sum(u[n.ravel()] for n in index) == 1]).solve()
    u.value = found.ravel()
    assert energy.value == pytest.approx(best, rel=2e-3)


def test_quick_angles_agree_with_numpy():
    values = np.append(noise(np.random.default_rng(0), 5000) * np.logspace(-25, 25, 5000), [0, 1, -1, 1j, -1j])
    np.testing.assert_allclose(phasors.angle_of(values), np.angle(values), atol=2e-6)


@pytest.mark.parametrize("axis", range(3))
def test_neighbour_products_are_averaged_over_cells(axis, runtime):
    signal = noise(np.random.default_rng(axis), (3, 5, 7))
    products = np.roll(signal, -1, axis) * signal.conj()
    np.moveaxis(products, axis, 0)[-1] = 0
    means = np.pad(products, ((0, 1), (0, 1), (0, 2))).reshape(2, 2, 3, 2, 3, 3).mean((1, 3, 5))
    np.testing.assert_allclose(phasors.neighbour_products(signal, axis, runtime, (2, 2, 3)), means, atol=1e-5)


@pytest.mark.parametrize("axis", range(3))
@pytest.mark.parametrize("cell", [(2, 2, 2), (1, 2, 1)])
def test_one_turn_may_serve_two_voxels(axis, cell, runtime):
    rng, shape = np.random.default_rng(axis), (5, 37, 70)
    turns, signal = noise(rng, shape)[:: cell[0], :: cell[1], :: cell[2]], noise(rng, shape)
    coarse, fine = signal.astype(np.complex64), signal.astype(np.complex64)
    smooth_along(coarse, axis, 3, runtime, turns=turns)
    smooth_along(fine, axis, 3, runtime, turns=phasors.expanded(turns, cell, shape))
    np.testing.assert_allclose(coarse, fine, atol=1e-5)


def test_smoothing_has_the_stated_widths(runtime):
    impulse = np.zeros((41, 61, 81), np.complex64)
    impulse[20, 30, 40] = 1
    bell = smooth(impulse, (2, 3, 4), runtime).real
    spread = [np.sqrt((bell * (index - index.mean()) ** 2).sum()) for index in np.indices(bell.shape)]
    np.testing.assert_allclose([bell.sum(), *spread], [1, 2, 3, 4], rtol=0.01)


@pytest.mark.parametrize("axis", range(3))
def test_smoothing_along_fringes_keeps_any_phase(axis, runtime):
    signal = np.exp(1j * np.random.default_rng(axis).uniform(-3, 3, (5, 37, 70))).astype(np.complex64)
    smoothed = signal.copy()
    smooth_along(smoothed, axis, 5, runtime, turns=np.roll(signal, -1, axis) * signal.conj())
    assert abs(np.angle(smoothed / signal)).max() < 1e-4


def test_unwrapping_goes_around_a_noisy_patch():
    y, x = np.indices((40, 50))
    truth, clean = 0.8 * x + 0.02 * y**2, np.hypot(y - 20, x - 25) > 6
    phase = wrap(np.where(clean, truth, np.random.default_rng(0).uniform(-3, 3, truth.shape)))
    far = np.hypot(y - 20, x - 25) > 8
    np.testing.assert_allclose(unwrapped(phase, np.ones(truth.shape, bool))[far], truth[far], atol=1e-9)
