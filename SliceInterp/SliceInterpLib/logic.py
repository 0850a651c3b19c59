"""The console interface: one blocking call per feature."""

from collections.abc import Iterable
from typing import Any

from SliceInterpLib import sample
from SliceInterpLib.filling import Fill
from SliceInterpLib.interpolation import WARM_UP, Check, Interpolated, Stack
from SliceInterpLib.settings import FillSettings, InterpolateSettings
from VoxelFlowSlicer.logic import Logic, apply_edit, console_computation
from VoxelFlowSlicer.oneshot import Progress
from VoxelFlowSlicer.scene.grid import Node
from VoxelFlowSlicer.scene.nodes import require_segmentation


class SliceInterpLogic(Logic):
    """`axis` is 0 for K, 1 for J or 2 for I. Bad input raises `voxelflow.InputError`, and other failures `WorkerError`.

    >>> logic = SliceInterpLogic()
    >>> volume, segmentation = logic.load_sample()
    >>> notes = logic.fill(volume, segmentation)
    >>> thin = logic.interpolate(volume, segmentation, target_spacing=1).volume
    """

    warm_up = WARM_UP

    def load_sample(self) -> tuple[Node, Node]:
        """A generated volume with thick slices, and a segmentation that is drawn on every third."""
        return sample.load()

    def interpolate(
        self, volume: Node, segmentation: Node = None, *, progress: Progress | None = None, **options: Any
    ) -> Interpolated:
        """Add a volume with thinner slices, and a segmentation to match. Takes `axis` and `InterpolateOptions`."""
        stack = Stack(volume, InterpolateSettings().overridden(**options))
        return stack.interpolate(self.worker, segmentation).wait(self.worker, progress)

    def check(self, volume: Node, *, progress: Progress | None = None, **options: Any) -> Check:
        """Leave acquired slices out, and measure how well each method restores them. Takes `interpolate`'s options."""
        return Stack(volume, InterpolateSettings().overridden(**options)).check(self.worker).wait(self.worker, progress)

    def fill(
        self,
        volume: Node,
        segmentation: Node,
        *,
        segments: Iterable[str] | None = None,
        editor: Any = None,
        progress: Progress | None = None,
        **options: Any,
    ) -> list[str]:
        """Fill the gaps between drawn slices, in place. Returns notes on the result.

        `segments` are names or IDs; by default the visible ones. `editor` is a Segment Editor widget, whose masking is
        honoured and which can undo the call, or just its node. `axis` and `FillOptions` override the stored values.
        """
        computation = console_computation(Fill, volume, segmentation, segments, editor)
        computation.options, computation.follows_selection = options, False
        return apply_edit(computation.run(self.worker, progress=progress), editor)

    def configure(self, segmentation: Node, *, all_visible: bool | None = None, **options: Any) -> None:
        """Store `axis` and `FillOptions` for the effect and later calls, and whether the effect fills all it sees."""
        require_segmentation(segmentation)
        settings = FillSettings.of(segmentation).overridden(**options)
        if all_visible is not None:
            settings.all_visible = bool(all_visible)
        settings.store(segmentation)
