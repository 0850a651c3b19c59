"""A preview that follows its inputs: the logic of an effect, without Qt.

It compares stamps instead of observing events, so no kind of change can be missed.
"""

import weakref
from collections.abc import Callable, Hashable
from typing import ClassVar

import slicer

from voxelflow.errors import InputError
from VoxelFlowSlicer.computation import Computation, Started
from VoxelFlowSlicer.errors import DeclinedError, WorkerError, explained
from VoxelFlowSlicer.i18n import tr as _
from VoxelFlowSlicer.scene.edit import Edit
from VoxelFlowSlicer.scene.grid import Node
from VoxelFlowSlicer.scene.nodes import require_present
from VoxelFlowSlicer.scene.preview import Preview
from VoxelFlowSlicer.scene.reopening import Applied
from VoxelFlowSlicer.scene.segments import segments_stamp
from VoxelFlowSlicer.worker.client import Worker

POLL_MILLISECONDS = 15
SLICERS_PREVIEW = "SegmentationResultPreview"  # the role of that of Grow from seeds and Fill between slices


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
        self._companions: dict[str, tuple[Callable[[Edit], object], Callable[[], object]]] = {}
        self._has_worked = False
        self._slicers_preview: Node = None
        self._applied: Applied | None = None
        self._paused: Hashable = None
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
        """Start with the editor's nodes, or update at once, with any segments that were shown since."""

        def begin() -> None:
            if self.computation is None:
                segmentation = editor_node and editor_node.GetSegmentationNode()
                computation = self.kind(editor_node and editor_node.GetSourceVolumeNode(), segmentation, editor_node)
                for other in self._instances:
                    if other.computation is not None and other.computation.segmentation is segmentation:
                        other.cancel()
                self.computation, self.message = computation, ""
                self._slicers_preview = editor_node.GetNodeReference(SLICERS_PREVIEW)
            self.computation.admit_shown()
            self._submit(self.computation)

        self._guarded(begin)

    def when_current(self, name: str, action: Callable[[Edit], object]) -> None:
        """Run `action` on an up-to-date edit. `name` is asked of the computation as an extra."""
        if (computation := self.computation) is not None:
            self._wishes[name] = action
            self._guarded(lambda: self._submit(computation))

    def accompany(self, name: str, show: Callable[[Edit], object], remove: Callable[[], object], *, on: bool) -> None:
        """While `on`, have `show` draw the extra `name` with every preview, and `remove` take it away with it."""
        if on:
            self._companions[name] = show, remove
            self.when_current(name, lambda _edit: None)
        elif self._companions.pop(name, None):
            remove()

    def could_take_over(self, editor_node: Node) -> bool:
        """Whether another editor runs this tool on the same segmentation, or this one paused on the same strokes."""
        paused, self._paused = self._paused, None
        if self.active or not (segmentation := editor_node and editor_node.GetSegmentationNode()):
            return False
        running = (other.computation for other in self._instances if other.kind is self.kind and other.computation)
        is_shared = any(each.segmentation is segmentation for each in running)
        return editor_node.GetSourceVolumeNode() is not None and (
            is_shared or paused == (segmentation.GetID(), segments_stamp(segmentation))
        )

    def pause(self) -> None:
        """End the preview while its editor is out of sight."""
        if (computation := self.computation) is not None:
            self.cancel()
            self._paused = computation.segmentation.GetID(), segments_stamp(computation.segmentation)

    def can_reopen(self, editor_node: Node) -> bool:
        segmentation, applied = editor_node and editor_node.GetSegmentationNode(), self._applied
        return not self.active and applied is not None and applied.segmentation is segmentation and applied.stands

    def reopen(self, save_state: Callable[[], object]) -> None:
        """Put back what the last Apply started from."""
        if (applied := self._applied) is not None:
            self._applied = None
            applied.reopen(save_state)

    def apply(self, save_state: Callable[[], object]) -> None:
        """Write the result for the strokes as they are now, waiting for it if need be."""

        def write(edit: Edit) -> None:
            self.cancel()
            self._applied = Applied(edit, save_state)
            if self.preview.in_3d:
                edit.segmentation.CreateClosedSurfaceRepresentation()

        if (shown := self.edit) is not None and self.current:
            self._guarded(lambda: write(shown))
        else:
            self.when_current("apply", write)

    def cancel(self) -> None:
        self._drop_job()
        self._remove_preview()
        self.computation = self.edit = self._submitted = None
        self._wishes, self._has_worked, self.message = {}, False, ""

    def forget(self) -> None:
        self.cancel()
        self._applied = self._paused = None

    def poll(self) -> None:
        self.worker.poll()
        if self.computation is not None and not slicer.mrmlScene.IsBatchProcessing():
            self._guarded(self._advance)

    def _advance(self) -> None:
        computation = self.computation
        if computation is None or not self._follow_editor(computation):
            return
        self.preview.restyle()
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
        rival, self._slicers_preview = self._slicers_preview, editor.GetNodeReference(SLICERS_PREVIEW)
        is_replaced = rival is not self._slicers_preview or self.preview.was_deleted
        if (
            is_replaced
            or editor.GetSegmentationNode() is not computation.segmentation
            or not editor.GetSourceVolumeNode()
        ):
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
        self._started = computation.start(self.worker, list(self._wishes | self._companions))

    def _drop_job(self) -> None:
        if self._started is not None:
            self.worker.cancel(self._started.job)
        self._started = None

    def _remove_preview(self) -> None:
        self.preview.remove()
        for _show, remove in self._companions.values():
            remove()

    def _show(self, edit: Edit) -> None:
        self.preview.show(edit)
        self.edit, self._has_worked, self.message = edit, True, "\n".join(edit.notes)
        self.message = self.message or _("Correct the preview by painting, or press Apply.")
        for show, _remove in self._companions.values():
            show(edit)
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
            self._remove_preview()
            self.edit, self._wishes, self.message = None, {}, str(error)
        except DeclinedError as error:
            self.cancel()
            self.message = str(error)
        except (WorkerError, MemoryError) as error:
            self._fail(explained(error))
        except Exception:
            self.cancel()  # or the timer would repeat the fault for ever
            raise

    def _fail(self, message: str) -> None:
        self.cancel()
        self.message = message
        self._on_error(message)
