"""What the panel, and a loaded scan, store in the scene."""

from dataclasses import dataclass
from typing import Any

from voxelflow.errors import InputError
from voxelflow.options import Options
from voxelflow.phase.options import MAPS, PhaseOptions
from VoxelFlowSlicer.i18n import tr as _
from VoxelFlowSlicer.settings import StoredSettings


@dataclass
class PanelSettings(StoredSettings):
    """On the panel's own node. `encoding` is the period of the one chosen; `period` and `echo_times` are as typed."""

    ATTRIBUTE, OPTIONS, TOOL = "VoxelFlow.Phase", PhaseOptions, "phase filter"

    encoding: float = 0
    period: str = ""
    echo_times: str = ""
    previewed: str = "combined"
    each_echo: bool = True

    def check(self) -> None:
        super().check()
        if self.previewed not in MAPS or not (isinstance(self.period, str) and isinstance(self.echo_times, str)):
            raise InputError(_("The previewed map must be a known one, and the period and echo times text."))

    def keywords(self) -> dict[str, Any]:
        """For `Scan`."""
        periods = _numbers(self.period, _("The period is '{text}'; give one number, such as 6.2832."), most=1)
        times = _numbers(self.echo_times, _("The echo times are '{text}'; give milliseconds, such as 4.5, 9, 13.5."))
        return self.options | {"period": periods[0] if periods else self.encoding, "echo_times": times or None}


@dataclass
class Origin(StoredSettings):
    """On a loaded volume or sequence: what its files said. A sequence lists all echoes of one coil, then the next."""

    ATTRIBUTE, OPTIONS, TOOL = "VoxelFlow.PhaseOrigin", Options, "echo"

    coils: int = 1
    echo_times: list[float] | None = None
    in_radians: bool = False
    listed: list[int] | None = None  # from several files: each volume's place in their list
    sorted: bool = False  # whether sidecars or names gave their order

    def check(self) -> None:
        if not (isinstance(self.coils, int) and self.coils > 0):
            raise InputError(_("The number of coils must be a positive whole number."))


def _numbers(text: str, complaint: str, most: int = -1) -> list[float]:
    try:
        return [float(word) for word in text.replace(",", " ").split(maxsplit=most - 1)]
    except ValueError as error:
        raise InputError(complaint.format(text=text)) from error
