"""From the local phase of each coil and echo to one map, and from that to the weighted images."""

import numpy as np
from scipy import ndimage

from voxelflow.compute.runtime import Runtime
from voxelflow.phase.options import PhaseOptions
from voxelflow.phase.phasors import angle_of, phasor, wrapped
from voxelflow.phase.series import PhaseSeries, SeriesLayout

TINY = np.float32(1e-20)


def overall_strength(series: PhaseSeries, runtime: Runtime) -> np.ndarray:
    """The magnitude's root sum of squares over coils, and root mean square over echoes."""
    layout, strength = series.layout, np.empty(series.layout.grid, np.float32)

    def fill(k: int) -> None:
        squares = np.square(series.strength(np.s_[:, :, k]), dtype=float)
        layout.volume(strength)[k] = np.sqrt(squares.sum((0, 1)) / layout.echoes)

    runtime.map(fill, range(series.phase.shape[2]))
    return strength


def combined_phase(
    series: PhaseSeries, local: np.ndarray, options: PhaseOptions, runtime: Runtime
) -> tuple[np.ndarray, np.ndarray]:
    """The voxels with any data, and one local phase. Replaces the NaN in `local` by 0."""
    layout, times = series.layout, series.echo_times
    used, combined = np.empty(layout.grid, bool), np.empty(layout.grid, np.float32)

    def of_slice(phases: np.ndarray, strength: np.ndarray) -> np.ndarray:
        strength /= strength.max() or 1
        if times is None or len(times) == 1:
            return angle_of((phasor(phases) * strength**2).sum((0, 1)))
        return _phase_rate(phases, strength, times, by_variance=options.combine == "variance") * times.mean()

    def fill(k: int) -> None:
        phases = local[:, :, k]
        missing = np.isnan(phases)
        phases[missing] = 0
        layout.volume(used)[k] = ~missing.all((0, 1))
        if layout.coils == layout.echoes == 1:
            layout.volume(combined)[k] = phases[0, 0]
        else:
            layout.volume(combined)[k] = of_slice(phases, series.strength(np.s_[:, :, k]) * ~missing)

    runtime.map(fill, range(local.shape[2]))
    return used, combined


def _phase_rate(local: np.ndarray, strength: np.ndarray, times: np.ndarray, *, by_variance: bool) -> np.ndarray:
    """Radians per millisecond, from arrays (coils, echoes, j, i)."""
    rate, weight, scatter = np.zeros((3, len(local), *local.shape[2:]), np.float32)
    for echo in np.argsort(times):
        time = float(times[echo])
        # A strong source wraps in late echoes; the earlier ones say how often.
        surprise, own = wrapped(local[:, echo] - rate * time) / time, (strength[:, echo] * time) ** 2
        share = own / (weight + own + TINY)
        scatter += weight * share * surprise**2
        rate += share * surprise
        weight += own
    if by_variance and len(local) > 1:
        # A few echoes give a poor variance, so neighbours pool theirs.
        pooled_weight, pooled_scatter = (ndimage.correlate(x, np.ones((1, 5, 5))) for x in (weight, scatter))
        weight = (weight > 0) * pooled_weight / (pooled_scatter + 1e-10 * pooled_weight + TINY)
    return (rate * weight).sum(0) / (weight.sum(0) + TINY)


def swi(
    strength: np.ndarray, local: np.ndarray, layout: SeriesLayout, options: PhaseOptions, runtime: Runtime
) -> tuple[np.ndarray, np.ndarray]:
    """The magnitude darkened by positive phase, down to black at pi, and its minimum over a sliding slab."""
    weighted, projection = np.empty_like(strength), np.empty_like(strength)
    strength, local, darkened = map(layout.volume, (strength, local, weighted))
    slices = int(np.clip(round(options.slab / layout.spacing[0]), 1, 2 * len(strength)))

    def darken(k: int) -> None:
        darkened[k] = strength[k] * np.clip(1 - local[k] / np.pi, 0, 1) ** options.swi_power
        darkened[k][strength[k] == 0] = np.inf  # voxels without data must not darken the slices beside them

    def project(k: int) -> None:
        layout.volume(projection)[k] = darkened[max(k - slices // 2, 0) : k - slices // 2 + slices].min(0)

    runtime.map(darken, range(len(strength)))
    runtime.map(project, range(len(strength)))
    darkened[strength == 0] = layout.volume(projection)[strength == 0] = 0
    return weighted, projection
