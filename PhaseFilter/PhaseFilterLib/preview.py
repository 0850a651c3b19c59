"""One filtered slice, laid over the view that shows it. It follows scrolling, the inputs and the settings."""

from collections.abc import Callable, Hashable

import numpy as np
import slicer

from PhaseFilterLib.outputs import set_window, titles
from PhaseFilterLib.scan import Scan
from voxelflow.errors import InputError
from VoxelFlowSlicer.errors import EXPECTED, explained
from VoxelFlowSlicer.i18n import tr as _
from VoxelFlowSlicer.oneshot import OneShot
from VoxelFlowSlicer.scene.grid import Grid, Node
from VoxelFlowSlicer.scene.nodes import singleton
from VoxelFlowSlicer.scene.overlay import Overlay
from VoxelFlowSlicer.worker.client import Worker
from VoxelFlowSlicer.worker.parcels import Parcel

PARALLEL = 0.9999  # cosine


class SlicePreview:
    """`wanted` gives the scan and the name of a map. Call `poll` from a timer, between `start` and `stop`."""

    def __init__(self, worker: Worker, wanted: Callable[[], tuple[Scan, str]]) -> None:
        self._worker, self._wanted = worker, wanted
        self.message = ""
        self._view: Node = None
        self._shot: OneShot[None] | None = None
        self._submitted: Hashable = None
        self._overlay = Overlay(_("Phase preview"), 1)

    @property
    def node(self) -> Node:
        return self._overlay.node

    @property
    def busy(self) -> bool:
        return self._shot is not None

    def start(self) -> None:
        """Takes the view that lies closest to the slices, and brings it onto one. Raises what keeps it from that."""
        scan = self._wanted()[0]
        grid, axis = scan.grid, scan.slice_axis
        if not (views := slicer.util.getNodesByClass("vtkMRMLSliceNode")):
            raise InputError(_("There is no slice view to show a preview in."))
        view = self._view = max(views, key=lambda view: (view.IsViewVisibleInLayout(), _alignment(view, grid, axis)))
        if not all(-0.5 <= at < size - 0.5 for at, size in zip(_position(view, grid), grid.shape, strict=True)):
            view.JumpSliceByCentering(*grid.to_world(np.array(grid.shape) // 2))
        self._follow()

    def stop(self) -> None:
        self._clear()
        self._view, self._submitted, self.message = None, None, ""

    def poll(self) -> None:
        self._worker.poll()
        if self._view is None or slicer.mrmlScene.IsBatchProcessing():
            return
        try:
            self._follow()
            if self._shot is not None and self._shot.job.done:
                shot, self._shot = self._shot, None
                shot.result()
        except EXPECTED as error:
            self._clear()
            self.message = explained(error)

    def _follow(self) -> None:
        """What has failed is tried again only after a change."""
        before, self._submitted = self._submitted, None
        scan, name = self._wanted()
        index = round(_position(self._view, scan.grid)[scan.slice_axis])
        self._submitted = scan.stamp(), name, index
        if self._submitted != before:
            self._submit(scan, name, index)

    def _submit(self, scan: Scan, name: str, index: int) -> None:
        axis, view = scan.slice_axis, self._view
        if not 0 <= index < (count := scan.grid.shape[axis]):
            raise InputError(_("The {view} view is outside the scan.").format(view=view.GetLayoutName()))
        step = scan.grid.spacing[axis]
        grid = scan.grid.resliced(axis, 1, step, index * step, scan.grid.parent)
        caption = _("The {title} of slice {index} of {count}, filtered by itself, in the {view} view.").format(
            title=titles()[name], index=index + 1, count=count, view=view.GetLayoutName()
        )

        def show(reply: Parcel) -> None:
            self._show(reply[name].reshape(-1, *grid.shape)[-1], reply["mask"], name, grid, axis)
            self.message = "\n".join([caption, *reply["hints"]])

        self._drop_job()
        self.message = _("Filtering slice {index}…").format(index=index + 1)
        box = tuple(slice(index, index + 1) if each == axis else slice(None) for each in range(3))
        self._shot = OneShot(scan.submit(self._worker, scan.maps([name]), box), [], show)

    def _show(self, values: np.ndarray, mask: np.ndarray, name: str, grid: Grid, axis: int) -> None:
        self._overlay.show(values, grid, [singleton("vtkMRMLSliceCompositeNode", self._view.GetLayoutName())])
        set_window(self.node, name, values, mask)
        if _alignment(self._view, grid, axis) < PARALLEL:  # or only a strip of the slice would show
            self._view.RotateToVolumePlane(self.node)

    def _drop_job(self) -> None:
        if self._shot is not None:
            self._worker.cancel(self._shot.job)
        self._shot = None

    def _clear(self) -> None:
        self._drop_job()
        self._overlay.remove()


def _position(view: Node, grid: Grid) -> np.ndarray:
    return grid.from_world(slicer.util.arrayFromVTKMatrix(view.GetSliceToRAS())[:3, 3])


def _alignment(view: Node, grid: Grid, axis: int) -> float:
    """The cosine between the view's plane and the slices."""
    sides = [grid.to_world(step) - grid.to_world(np.zeros(3)) for step in np.delete(np.eye(3), axis, 0)]
    normal = np.cross(*sides)
    return abs(slicer.util.arrayFromVTKMatrix(view.GetSliceToRAS())[:3, 2] @ normal) / np.linalg.norm(normal)
