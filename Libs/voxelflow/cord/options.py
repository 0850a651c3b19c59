"""The options of spinal cord segmentation and training, and its label values."""

from dataclasses import dataclass

from voxelflow.options import DeviceOptions, RunOptions, option

WHITE, GRAY = 1, 2
TISSUES = {WHITE: ("White matter", (0.98, 0.92, 0.7)), GRAY: ("Gray matter", (0.85, 0.35, 0.3))}


@dataclass(frozen=True, kw_only=True)
class CordOptions(DeviceOptions):
    smoothness: float = option(1.0, "How smooth the outlines are; 2 is twice the usual.", maximum=100)
    slice_similarity: float = option(
        1.0, "How alike the labels of neighbouring slices are; 2 is twice the usual.", maximum=100
    )


@dataclass(frozen=True, kw_only=True)
class TrainCordOptions(RunOptions):
    components: int = option(120, "Principal components of the gray matter's appearance.", minimum=1, maximum=500)
