"""The inputs of one filtering, checked against each other, and the job that filters them."""

import dataclasses
from collections.abc import Hashable, Sequence
from typing import Any, ClassVar

import numpy as np

from PhaseFilterLib.loading import OWN_MAGNITUDE
from PhaseFilterLib.series import EVERYWHERE, Series
from voxelflow.errors import InputError
from voxelflow.imaging.axes import slice_axis
from voxelflow.imaging.boxes import Box
from voxelflow.phase.encoding import TURN, Encoding, recognise
from voxelflow.phase.options import MAPS, PhaseOptions
from VoxelFlowSlicer.i18n import tr as _
from VoxelFlowSlicer.logic import listed
from VoxelFlowSlicer.scene import segments
from VoxelFlowSlicer.scene.grid import Node, Placed, transform_stamp
from VoxelFlowSlicer.scene.nodes import require_segmentation
from VoxelFlowSlicer.worker.client import Job, Worker

WARM_UP = "phase.warm"
SEGMENTATION = "vtkMRMLSegmentationNode"
SAME_TIME = 0.05  # ms


class Scan:
    """With `imaginary`, `phase` is the real part."""

    _recognised: ClassVar[dict[Hashable, Encoding | InputError]] = {}  # the last, since a panel asks at every key

    def __init__(
        self,
        phase: Any,
        magnitude: Any = None,
        imaginary: Any = None,
        mask: Any = None,
        echo_times: Sequence[float] | None = None,
        **options: Any,
    ) -> None:
        self.options = PhaseOptions().changed(**options)
        self.phase = Series(phase, _("the phase"))
        self.grid = self.phase.grid
        if magnitude is None:
            magnitude = self.phase.nodes[0].GetNodeReference(OWN_MAGNITUDE) if len(self.phase.nodes) == 1 else None
        self.magnitude = self._beside(magnitude, _("the magnitude"))
        self.imaginary = self._beside(imaginary, _("the imaginary part"))
        if self.imaginary and self.imaginary.count != self.phase.count:
            message = _("The real part has {real} volumes and the imaginary part {imaginary}; give both from one scan.")
            raise InputError(message.format(real=self.phase.count, imaginary=self.imaginary.count))
        self._segmentation: Node = mask if hasattr(mask, "IsA") and mask.IsA(SEGMENTATION) else None
        self._mask = None if mask is None or self._segmentation else Series(mask, _("the mask"))
        if self._segmentation:
            require_segmentation(mask)
        self._series = [each for each in (self.phase, self.magnitude, self.imaginary, self._mask) if each]
        self.echo_times = self._stored_times() if echo_times is None else self._checked_times(echo_times)

    @property
    def nodes(self) -> list[Node]:
        return [self._segmentation, *(node for each in self._series for node in each.nodes)]

    @property
    def slice_axis(self) -> int:
        return slice_axis(self.grid.shape, self.grid.spacing)

    def stamp(self) -> Hashable:
        stamps = [each.stamp() for each in self._series]
        if node := self._segmentation:
            stamps += [segments.segments_stamp(node), transform_stamp(node), tuple(segments.visible_ids(node))]
        return self.options, str(self.echo_times), *stamps

    def encoding(self) -> Encoding:
        """Of the whole scan, since a part may not wrap."""
        if self.imaginary:
            return Encoding(_("real and imaginary parts"), TURN)
        if (key := (self.phase.stamp(), self.options.period)) not in self._recognised:
            try:
                found: Encoding | InputError = recognise(
                    self.phase.values(), key[1], likely_radians=self.phase.in_radians
                )
            except InputError as error:
                found = error.with_traceback(None)
            Scan._recognised = {key: found}
        if isinstance(found := self._recognised[key], InputError):
            raise found.with_traceback(None)
        return found

    def description(self) -> str:
        count, times = self.phase.count, self.echo_times
        if times:
            several = _("{count} echoes at {times} ms") if len(times) > 1 else _("one echo at {times} ms")
            layout = several.format(count=len(times), times=", ".join(f"{time:g}" for time in times))
            if count > len(times):
                layout += _(", from {count} coils").format(count=count // len(times))
        else:
            layout = (_("{count} volumes, no echo times") if count > 1 else _("no echo time")).format(count=count)
        return f"{self.encoding().name}; {layout}"

    def maps(self, wanted: Sequence[str] | None = None) -> list[str]:
        """By default, all that the input allows."""
        lacking = {} if self.echo_times else {"frequency": _("The frequency map needs echo times.")}
        if not (self.magnitude or self.imaginary):
            lacking |= dict.fromkeys(("swi", "mip"), _("The SWI and its projection need a magnitude."))
        if wanted is None:
            return [name for name in MAPS if name not in lacking]
        if not (names := listed(wanted)) or not all(name in MAPS for name in names):
            raise InputError(_("maps is {wanted!r}; choose from {names}.").format(wanted=wanted, names=", ".join(MAPS)))
        for name in filter(lacking.get, names):
            raise InputError(lacking[name])
        return names

    def submit(self, worker: Worker, maps: Sequence[str], box: Box = EVERYWHERE) -> Job:
        options, phase = self.options.changed(period=self.encoding().period), self.phase.values(box)
        if self.imaginary:
            phase = phase.astype(np.complex64)
            phase.imag = self.imaginary.values(box).reshape(phase.shape)
        request = {
            "phase": phase,
            "magnitude": self.magnitude and self._shaped_like(phase, self.magnitude.values(box)),
            "mask": self._read_mask(phase, box),
            "spacing": self.grid.spacing,
            "echo_times": self.echo_times,
            "maps": maps,
        }
        return worker.submit("phase.filter_scan", request | dataclasses.asdict(options))

    def _beside(self, source: Any, role: str) -> Series | None:
        if source is None:
            return None
        series = Series(source, role)
        if series.nodes == self.phase.nodes:
            raise InputError(_("'{name}' is both the phase and {role}.").format(name=series.name, role=role))
        if not self.grid.matches(series.grid):
            message = _(
                "'{name}', of size {size}, is not on the grid of the phase, of size {own}. Give volumes from one "
                "scan, under the same transform."
            )
            raise InputError(message.format(name=series.name, size=series.grid.shape[::-1], own=self.grid.shape[::-1]))
        series.follow(self.phase)
        return series

    def _stored_times(self) -> list[float] | None:
        peers = [each for each in (self.phase, self.magnitude, self.imaginary) if each]
        known = [each.echo_times for each in peers if each.echo_times and each.count == self.phase.count]
        # A field map's single time is a difference, which its magnitude does not share.
        for other in known[1:] if self.phase.count > 1 else ():
            if len(other) != len(known[0]) or not np.allclose(other, known[0], atol=SAME_TIME):
                message = _("The inputs have the echo times {one} and {other} ms; give volumes from one scan.")
                raise InputError(message.format(one=known[0], other=other))
        return self._checked_times(known[0]) if known else None

    def _checked_times(self, echo_times: Any) -> list[float]:
        try:
            times = [float(time) for time in listed(echo_times)]
        except (TypeError, ValueError) as error:
            raise InputError(_("The echo times must be numbers of milliseconds.")) from error
        echoes = self.phase.count // self.phase.coils
        if len(times) != echoes and not len(times) == self.phase.coils == 1:
            message = _("There are {given} echo times for {echoes} echoes; give one each, or a single one for coils.")
            raise InputError(message.format(given=len(times), echoes=echoes))
        return times

    def _read_mask(self, phase: np.ndarray, box: Box) -> np.ndarray | None:
        if node := self._segmentation:
            segments.require_labelmaps(node)
            return segments.read_union(node, segments.visible_ids(node), self.grid)[box]
        if (mask := self._mask) is None:
            return None
        if self.grid.matches(mask.grid):
            return self._shaped_like(phase, mask.values(box))
        if mask.count > 1:
            raise InputError(_("A series of masks must be on the grid of the phase."))
        return self.grid.resampled(Placed(mask.values(), mask.grid.matrix, mask.grid.parent))[box]

    @staticmethod
    def _shaped_like(phase: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Only a loaded sequence knows its coils."""
        return values.reshape(phase.shape) if values.size == phase.size else values
