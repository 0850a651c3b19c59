"""What phase filtering returns."""

from dataclasses import dataclass, field

import numpy as np

from voxelflow.phase.encoding import Encoding
from voxelflow.results import Result


@dataclass(frozen=True, eq=False)
class FilteredPhase(Result):
    """Maps are float32. Phases are in radians, and 0 where there is no data or no tissue.

    Attributes
    ----------
    background, local
        Shaped like the phase, with every coil and echo. They add up to it, modulo 2 pi.
    combined
        One local phase from all coils and echoes; with echo times, that at their mean.
    frequency
        The same in Hz; None without echo times.
    swi, mip
        The susceptibility-weighted image and its sliding minimum-intensity projection; None without a magnitude.
    mask
        The voxels that were filtered, in any coil or echo.
    scale
        The one used, in millimetres.
    converged
        Whether every max-flow step reached its tolerance within the few iterations that it is given.
    """

    background: np.ndarray = field(repr=False)
    local: np.ndarray = field(repr=False)
    combined: np.ndarray = field(repr=False)
    frequency: np.ndarray | None = field(repr=False)
    swi: np.ndarray | None = field(repr=False)
    mip: np.ndarray | None = field(repr=False)
    mask: np.ndarray = field(repr=False)
    encoding: Encoding
    scale: float
    converged: bool
