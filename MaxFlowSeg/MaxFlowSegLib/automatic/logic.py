"""The console's calls for the automatic tools."""

from dataclasses import dataclass
from os import PathLike
from typing import Any

from MaxFlowSegLib.automatic import comparison, contrast, cord_measures, cord_sample
from MaxFlowSegLib.automatic.atlases import AtlasFusion
from MaxFlowSegLib.automatic.cord import Cord, Inputs
from MaxFlowSegLib.automatic.report import Report
from MaxFlowSegLib.automatic.settings import CLICK_ROLE, AtlasSettings, CombineSettings, TrainingSettings
from MaxFlowSegLib.settings import CHANNEL_ROLE
from VoxelFlowSlicer.logic import apply_edit, console_computation
from VoxelFlowSlicer.oneshot import Progress
from VoxelFlowSlicer.scene.grid import Node
from VoxelFlowSlicer.scene.nodes import refer, require_segmentation
from VoxelFlowSlicer.scene.segments import find_segment
from VoxelFlowSlicer.worker.client import Worker


@dataclass(frozen=True)
class AtlasTool:
    """An atlas is `(volume, ..., segmentation)`, or a segmentation whose volume is known."""

    worker: Worker

    def fuse_atlases(
        self, volumes: Any, atlases: Any, *, hierarchy: Node = None, progress: Progress | None = None, **options: Any
    ) -> Report:
        """Label a volume, or a list of channels, as the atlases are. The report has the new `segmentation`.

        `hierarchy` is a segmentation whose label model applies, by name. Takes `voxelflow.AtlasOptions`.
        """
        return (
            AtlasFusion(volumes, atlases, hierarchy, AtlasSettings(options))
            .start(self.worker)
            .wait(self.worker, progress)
        )


@dataclass(frozen=True)
class CordTool:
    """A training case is given as an atlas is."""

    worker: Worker

    def load_cord_sample(self) -> tuple[Node, Node]:
        """A generated scan of a neck, and an empty segmentation."""
        return cord_sample.load()

    def segment_cord(
        self, volume: Node, segmentation: Node, *, editor: Any = None, progress: Progress | None = None, **keywords: Any
    ) -> list[str]:
        """Write the segments "White matter" and "Gray matter", in place. Returns notes on the result.

        `editor` is as for `segment`. The keywords of `configure_cord` override the stored values for this call.
        """
        computation = console_computation(Cord, volume, segmentation, None, editor)
        computation.options = keywords | {"channels": Inputs(segmentation, **keywords).channels}
        return apply_edit(computation.run(self.worker, progress=progress), editor)

    def configure_cord(self, segmentation: Node, **keywords: Any) -> None:
        """Store settings that the effect, the panel and later calls all use. None clears a node, segment or file.

        Keywords
        --------
        click
            A point list whose last point lies in the cord.
        mask
            The segment that is the cord.
        keep_painted
            Whether the voxels of the two tissues are strokes, which the result must follow.
        outside
            A segment of strokes on what is not cord.
        channels
            Further volumes.
        model
            The path of a model file.
        **options
            Those of `voxelflow.CordOptions`.
        """
        require_segmentation(segmentation)
        inputs = Inputs(segmentation, **keywords)
        inputs.settings.store(segmentation)
        refer(segmentation, CLICK_ROLE, inputs.click)
        refer(segmentation, CHANNEL_ROLE, *inputs.channels)

    def cord_areas(self, segmentation: Node, *, progress: Progress | None = None) -> Report:
        """The areas of the cord and its tissues in each axial slice. The report has a `chart` too."""
        return cord_measures.measure_areas(self.worker, segmentation).wait(self.worker, progress)

    def train_cord(
        self,
        cases: Any,
        path: str | PathLike[str],
        *,
        white: str = "",
        gray: str = "",
        credit: str = "",
        progress: Progress | None = None,
        **options: Any,
    ) -> int:
        """Write a model to an .npz file, and return the number of slices that it has learnt from.

        `white` and `gray` name the segments, if they are not named as usual. Takes `voxelflow.TrainCordOptions`.
        """
        settings = TrainingSettings(options, white, gray, credit)
        return cord_measures.train(self.worker, cases, path, settings).wait(self.worker, progress)


@dataclass(frozen=True)
class ContrastTool:
    worker: Worker

    def combine_channels(
        self,
        volumes: Any,
        segmentation: Node,
        bright: str | None = None,
        dark: str | None = None,
        *,
        noise: str | None = None,
        progress: Progress | None = None,
        **options: Any,
    ) -> Report:
        """Weigh volumes for the best contrast between two segments. The report has the new `volume`."""
        require_segmentation(segmentation)
        ids = ("" if name is None else find_segment(segmentation, name) for name in (bright, dark, noise))
        settings = CombineSettings(options, *ids)
        return contrast.combine(self.worker, volumes, segmentation, settings).wait(self.worker, progress)


@dataclass(frozen=True)
class ComparisonTool:
    worker: Worker

    def compare(self, segmentation: Node, reference: Node, *, progress: Progress | None = None) -> Report:
        """Overlap, volumes and distances for the segments of each name."""
        return comparison.compare(self.worker, segmentation, reference).wait(self.worker, progress)
