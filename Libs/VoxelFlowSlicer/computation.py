"""The base of everything that the worker computes from a volume and a segmentation."""

import abc
from collections.abc import Callable, Collection, Hashable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from VoxelFlowSlicer.i18n import tr as _
from VoxelFlowSlicer.oneshot import Progress, require_unchanged
from VoxelFlowSlicer.scene import segments, volumes
from VoxelFlowSlicer.scene.edit import Edit
from VoxelFlowSlicer.scene.grid import Grid, Node, transform_stamp
from VoxelFlowSlicer.scene.masking import Masking
from VoxelFlowSlicer.scene.nodes import require_node, require_present, require_segmentation
from VoxelFlowSlicer.worker.client import Job, Worker
from VoxelFlowSlicer.worker.parcels import Parcel


@dataclass(frozen=True)
class Started:
    job: Job
    finish: Callable[[Parcel], Edit]


class Computation(abc.ABC):
    """Segments that are hidden when it is made take no part, unless `chosen` lists the ones that do."""

    warm_up: ClassVar[str]  # the worker's task that compiles its kernels
    options: Mapping[str, Any] = {}  # override the stored ones

    def __init__(
        self, volume: Node, segmentation: Node, editor_node: Node = None, chosen: Collection[str] | None = None
    ) -> None:
        require_node(volume, "vtkMRMLScalarVolumeNode", _("a source volume"))
        require_segmentation(segmentation)
        segments.require_labelmaps(segmentation)
        self.volume, self.segmentation, self.editor_node = volume, segmentation, editor_node
        taking_part = segments.visible_ids(segmentation) if chosen is None else chosen
        self._left_out = set(segments.segment_ids(segmentation)) - set(taking_part)
        self.by_visibility = chosen is None
        self._remembered: dict[str, tuple[Hashable, np.ndarray]] = {}

    @staticmethod
    @abc.abstractmethod
    def title() -> str: ...

    @staticmethod
    @abc.abstractmethod
    def advice() -> str:
        """What to do before Initialize."""

    @abc.abstractmethod
    def start(self, worker: Worker, extras: Collection[str]) -> Started:
        """Read the scene and submit a job. `extras` names what is wanted beside the edit."""

    def stamp(self) -> Hashable:
        """Cheap, and different whenever the result may be."""
        node = self.segmentation
        present = (segments.segment_of(node, each) for each in segments.segment_ids(node))
        looks = tuple((segment.GetName(), segment.GetColor()) for segment in present)  # shown in the preview and notes
        content = segments.segments_stamp(node), looks, transform_stamp(node)
        return content, volumes.volume_stamp(self.volume), self.masking

    @property
    def masking(self) -> Masking:
        return Masking.of(self.editor_node, self.segmentation)

    def admit_shown(self) -> None:
        self._left_out.difference_update(segments.visible_ids(self.segmentation))

    def chosen_ids(self) -> list[str]:
        left_out = {*self._left_out, self.masking.container}
        return [each for each in segments.segment_ids(self.segmentation) if each not in left_out]

    def grid(self) -> Grid:
        volumes.require_voxels(self.volume)
        return Grid(self.segmentation, self.volume)

    def remembered(self, name: str, stamp: Hashable, build: Callable[[], np.ndarray]) -> np.ndarray:
        if name not in self._remembered or self._remembered[name][0] != stamp:
            self._remembered[name] = stamp, build()
        return self._remembered[name][1]

    def names(self, ids: Collection[str]) -> str:
        return ", ".join(segments.segment_of(self.segmentation, each).GetName() for each in ids)

    def in_range(self, grid: Grid) -> np.ndarray | None:
        """Voxels in the editable intensity range, which like Slicer's looks at the first component."""
        stamp = grid.stamp, volumes.volume_stamp(self.volume)
        return self.masking.in_range(
            lambda: self.remembered("source", stamp, lambda: volumes.read_channels([self.volume], grid)[0])
        )

    def run(self, worker: Worker, extras: Collection[str] = (), progress: Progress | None = None) -> Edit:
        """Block until the edit is computed."""
        self.grid()  # may give the segmentation its geometry, which is part of the stamp
        stamp, started = self.stamp(), self.start(worker, extras)
        reply = worker.wait(started.job, progress)
        require_present(self.segmentation, self.volume)
        require_unchanged(stamp, self.stamp())
        return started.finish(reply)
