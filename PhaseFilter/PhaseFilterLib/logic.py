"""The console interface: one blocking call per feature."""

from collections.abc import Sequence
from typing import Any

from PhaseFilterLib import loading, sample
from PhaseFilterLib.outputs import Filtered, filter_scan
from PhaseFilterLib.scan import WARM_UP, Scan
from VoxelFlowSlicer.logic import Logic
from VoxelFlowSlicer.oneshot import Progress
from VoxelFlowSlicer.scene.grid import Node


class PhaseFilterLogic(Logic):
    """Bad input raises `voxelflow.InputError`, and other failures `WorkerError`.

    >>> logic = PhaseFilterLogic()
    >>> phase, magnitude = logic.load_sample()
    >>> swi = logic.filter(phase, magnitude, scale=3).swi
    """

    warm_up = WARM_UP

    def load_sample(self) -> tuple[Node, Node]:
        """The phase and the magnitude of a generated scan, as sequences of three echoes."""
        return sample.load()

    def load(self, files: loading.Files) -> Node:
        """Add a 2-D to 5-D file, or a file per echo, as a volume or a sequence that knows its BIDS echo times.

        Complex values give their phase, and add their magnitude, which `filter` then takes by default.
        """
        return loading.load(self.worker, files).wait(self.worker)

    def describe(self, phase: Any, magnitude: Any = None, *, imaginary: Any = None, **keywords: Any) -> str:
        """The encoding, echoes and coils that `filter` would take these for."""
        return Scan(phase, magnitude, imaginary, **keywords).description()

    def filter(
        self,
        phase: Any,
        magnitude: Any = None,
        *,
        imaginary: Any = None,
        mask: Any = None,
        echo_times: Sequence[float] | None = None,
        maps: Sequence[str] | None = None,
        progress: Progress | None = None,
        **options: Any,
    ) -> Filtered:
        """Add the `maps` as new nodes; by default all that the input allows. Takes `PhaseOptions`.

        Each input is a volume, a sequence, a multi-volume or a list of volumes, and `mask` may be a segmentation.
        With `imaginary`, `phase` is the real part. `echo_times` are in milliseconds, and override those loaded.
        """
        scan = Scan(phase, magnitude, imaginary, mask, echo_times, **options)
        return filter_scan(self.worker, scan, maps).wait(self.worker, progress)
