"""A preview that follows its inputs: the logic of an effect, without Qt.

It compares stamps instead of observing events, so no kind of change can be missed.
"""

import weakref
from collections.abc import Callable, Hashable
from typing import ClassVar

import slicer

from voxelflow.errors import InputError
from VoxelFlowSlicer.computation import Computation, Started
from VoxelFlowSlicer.errors import WorkerError, explained
from VoxelFlowSlicer.scene.edit import Edit
from VoxelFlowSlicer.scene.grid import Node
from VoxelFlowSlicer.scene.nodes import require_present
from VoxelFlowSlicer.scene.preview import Preview
from VoxelFlowSlicer.worker.client import Worker

POLL_MILLISECONDS = 15


class LivePreview:
    """Call `poll` from a timer. A failure that ends the preview goes to `on_error`, once."""

    _instances: ClassVar["weakref.WeakSet[LivePreview]"] = weakref.WeakSet()

    def __init__(self, worker: Worker, kind: type[Computation], on_error: Callable[[str], object]) -> None:
        self.worker, self.kind, self._on_error = worker, kind, on_error
        self.preview = Preview()
        self.auto_update = True
        self.message = ""
        self.edit: Edit | None = None
        self.computation: Computation | None = None
        self._started: Started | None = None
        self._submitted: Hashable = None
        self._seen: Hashable = None
        self._wishes: dict[str, Callable[[Edit], object]] = {}
        self._has_worked = False
        self._instances.add(self)

    @property
    def active(self) -> bool:
        return self.computation is not None

    @property
    def progress(self) -> float | None:
        """None unless a solve is running."""
        return self._started.job.progress if self._started else None

    @property
    def current(self) -> bool:
        """Whether the preview shows the result for the scene as it is now."""
        computation = self.computation
        if computation is None or self.edit is None or self._started is not None:
            return False
        same_volume = computation.editor_node.GetSourceVolumeNode() is computation.volume
        return same_volume and computation.stamp() == self._submitted

    def initialize(self, editor_node: Node) -> None:
        """Start with the editor's nodes, or update at once if already started."""

        def begin() -> None:
            if self.computation is None:
                segmentation = editor_node and editor_node.GetSegmentationNode()
                computation = self.kind(editor_node and editor_node.GetSourceVolumeNode(), segmentation, editor_node)
                for other in self._instances:
                    if other.computation is not None and other.computation.segmentation is segmentation:
                        other.cancel()
                self.computation = computation
            self._submit(self.computation)

        self._guarded(begin)

    def when_current(self, name: str, action: Callable[[Edit], object]) -> None:
        """Run `action` on an up-to-date edit. `name` is asked of the computation as an extra."""
        if (computation := self.computation) is not None:
            self._wishes[name] = action
            self._guarded(lambda: self._submit(computation))

    def apply(self, save_state: Callable[[], object]) -> None:
        """Write the result for the strokes as they are now, waiting for it if need be."""

        def write(edit: Edit) -> None:
            self.cancel()
            edit.apply(save_state)
            if self.preview.in_3d:
                edit.segmentation.CreateClosedSurfaceRepresentation()

        if (shown := self.edit) is not None and self.current:
            self._guarded(lambda: write(shown))
        else:
            self.when_current("apply", write)

    def cancel(self) -> None:
        self._drop_job()
        self.preview.remove()
        self.computation = self.edit = self._submitted = None
        self._wishes, self._has_worked, self.message = {}, False, ""

    def poll(self) -> None:
        self.worker.poll()
        if self.computation is not None and not slicer.mrmlScene.IsBatchProcessing():
            self._guarded(self._advance)

    def _advance(self) -> None:
        computation = self.computation
        if computation is None or not self._follow_editor(computation):
            return
        stamp, previous = computation.stamp(), self._seen
        self._seen = stamp
        if stamp != self._submitted and (self.auto_update or self._started):
            if stamp == previous:  # not while a slider or a handle is still moving
                self._submit(computation)
        elif self._started is not None and self._started.job.done:
            started, self._started = self._started, None
            self._show(started.finish(started.job.result()))

    def _follow_editor(self, computation: Computation) -> bool:
        editor = computation.editor_node
        try:
            require_present(computation.segmentation, computation.volume)
        except WorkerError as error:
            if self._started is not None:
                raise
            self.cancel()
            self.message = str(error)
            return False
        if editor.GetSegmentationNode() is not computation.segmentation or editor.GetSourceVolumeNode() is None:
            self.cancel()
            return False
        computation.volume = editor.GetSourceVolumeNode()
        return True

    def _submit(self, computation: Computation) -> None:
        self._drop_job()
        try:
            computation.grid()  # may give the segmentation its geometry, which is part of the stamp
        finally:
            self._submitted = computation.stamp()
        self._started = computation.start(self.worker, list(self._wishes))

    def _drop_job(self) -> None:
        if self._started is not None:
            self.worker.cancel(self._started.job)
        self._started = None

    def _show(self, edit: Edit) -> None:
        self.preview.show(edit)
        self.edit, self._has_worked, self.message = edit, True, "\n".join(edit.notes)
        wishes, self._wishes = self._wishes, {}
        for action in wishes.values():
            action(edit)

    def _guarded(self, step: Callable[[], object]) -> None:
        try:
            step()
        except InputError as error:
            if not self._has_worked:
                self._fail(str(error))
                return
            # The next stroke or undo may mend it, so keep following, but show nothing out of date.
            self.preview.remove()
            self.edit, self._wishes, self.message = None, {}, str(error)
        except (WorkerError, MemoryError) as error:
            self._fail(explained(error))
        except Exception:
            self.cancel()  # or the timer would repeat the fault for ever
            raise

    def _fail(self, message: str) -> None:
        self.cancel()
        self.message = message
        self._on_error(message)
