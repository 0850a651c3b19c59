"""The options of spinal cord segmentation and training, and its label values."""

from dataclasses import dataclass

from voxelflow.options import DeviceKeywords, DeviceOptions, RunKeywords, RunOptions, option

WHITE, GRAY = 1, 2
OUTSIDE = 3  # among seeds, where 0 is unmarked
TISSUES = {WHITE: ("White matter", (0.98, 0.92, 0.7)), GRAY: ("Gray matter", (0.85, 0.35, 0.3))}


@dataclass(frozen=True, kw_only=True)
class CordOptions(DeviceOptions):
    smoothness: float = option(1.0, "How smooth the outlines are; 2 is twice the usual.", maximum=100)
    slice_similarity: float = option(
        1.0, "How alike the labels of neighbouring slices are; 2 is twice the usual.", maximum=100
    )


class CordKeywords(DeviceKeywords, total=False):
    smoothness: float
    slice_similarity: float


@dataclass(frozen=True, kw_only=True)
class TrainCordOptions(RunOptions):
    method: str = option(
        "ppca", "What to train: a shape model, or a network, which needs PyTorch.", choices=("ppca", "mdgru")
    )
    components: int = option(120, "For ppca: principal components of the gray matter's look.", minimum=1, maximum=500)
    steps: int = option(3000, "For mdgru: steps of gradient descent, on eight slices each.", minimum=1)
    width: int = option(12, "For mdgru: channels in each layer of a new network.", minimum=2, maximum=64)
    learning_rate: float = option(0.01, "For mdgru: the step size at its peak.", minimum=1e-6, maximum=0.1)
    validation: float = option(0.15, "For mdgru: the share of the subjects kept out, to score it on.", maximum=0.5)
    seed: int = option(0, "For mdgru: networks from different seeds can vote.", maximum=2**32)


class TrainCordKeywords(RunKeywords, total=False):
    method: str
    components: int
    steps: int
    width: int
    learning_rate: float
    validation: float
    seed: int
