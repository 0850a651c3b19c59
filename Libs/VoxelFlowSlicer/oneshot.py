"""A job that reads some nodes once and then writes its outputs, for the console and the panels alike."""

import contextlib
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Generic, TypeVar

import slicer

from VoxelFlowSlicer.errors import WorkerError
from VoxelFlowSlicer.i18n import tr as _
from VoxelFlowSlicer.scene import segments, volumes
from VoxelFlowSlicer.scene.grid import Node, transform_stamp
from VoxelFlowSlicer.scene.nodes import require_present
from VoxelFlowSlicer.worker.client import Job, Worker
from VoxelFlowSlicer.worker.parcels import Parcel

Result = TypeVar("Result")
Progress = Callable[[float], object]


class OneShot(Generic[Result]):
    """`finish` turns the reply into outputs. It runs only if the `inputs` that are not None are still as they were."""

    def __init__(self, job: Job, inputs: Iterable[Node], finish: Callable[[Parcel], Result]) -> None:
        self.job, self._finish = job, finish
        self._inputs = [node for node in inputs if node is not None]
        self._stamps = list(map(_content_stamp, self._inputs))

    def result(self) -> Result:
        """Call once, when the job is done. If it raises, no node has been added."""
        reply = self.job.result()
        require_present(*self._inputs)
        require_unchanged(self._stamps, list(map(_content_stamp, self._inputs)))
        with new_nodes_removed_on_failure():
            return self._finish(reply)

    def wait(self, worker: Worker, progress: Progress | None = None) -> Result:
        worker.wait(self.job, progress)
        return self.result()


def require_unchanged(stamp_before: object, stamp_now: object) -> None:
    if stamp_before != stamp_now:
        raise WorkerError(_("The scene changed during the computation, so its result was dropped. Try again."))


def _content_stamp(node: Node) -> Hashable:
    if node.IsA("vtkMRMLSegmentationNode"):
        return segments.segments_stamp(node), transform_stamp(node)
    return volumes.volume_stamp(node) if node.IsA("vtkMRMLVolumeNode") else None


@contextlib.contextmanager
def new_nodes_removed_on_failure() -> Iterator[None]:
    """One volume without voxels would keep the whole scene from being saved."""
    before = set(slicer.mrmlScene.GetNodes())
    try:
        yield
    except Exception:
        for node in set(slicer.mrmlScene.GetNodes()) - before:
            if slicer.mrmlScene.IsNodePresent(node):
                slicer.mrmlScene.RemoveNode(node)
        raise
