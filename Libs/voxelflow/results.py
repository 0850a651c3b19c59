"""What the results of all tools have in common."""

from dataclasses import dataclass

from voxelflow.hints import Hint


@dataclass(frozen=True, eq=False, kw_only=True)
class Result:
    """Base of what the tools return.

    Attributes
    ----------
    hints
        Sentences for the user about anything that probably needs attention.
    device, device_reason
        Where it was computed, "cpu" or "cuda", and why.
    """

    hints: tuple[Hint, ...] = ()
    device: str = "cpu"
    device_reason: str = "this tool has no GPU version"
