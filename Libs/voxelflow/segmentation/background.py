"""Which label is the background. Needs no numba, so a panel can use it directly."""

from collections.abc import Iterable, Mapping

from voxelflow.errors import InputError
from voxelflow.options import SegmentOptions
from voxelflow.solver.model import LabelModel

NAMES = ("background", "bg")


def is_background_name(name: str | None) -> bool:
    return (name or "").strip().casefold() in NAMES


def chosen_background(wanted: str, names: Mapping[int, str]) -> str | int:
    """The option's value for what a user typed: one of its words, or a label's value or name."""
    if wanted == "auto":
        return next((value for value, name in names.items() if is_background_name(name)), wanted)
    if wanted in dict(SegmentOptions.declared())["background"].choices:
        return wanted
    found = [value for value, name in names.items() if name.strip().casefold() == wanted.strip().casefold()]
    found = found or [value for value in names if str(value) == wanted.strip()]
    if len(found) != 1:
        listed = ", ".join(f"{value} ({name})" for value, name in names.items())
        raise InputError(f"background is {wanted!r}; give auto, implicit, none, or exactly one of the labels {listed}.")
    return found[0]


def named_background(values: Iterable[int], model: LabelModel, options: SegmentOptions) -> int | None:
    """The seed value that the option or a label's name makes the background, if any. It need not have strokes."""
    if not isinstance(options.background, str):
        if options.background in (group.value for group in model.groups):
            raise InputError(f"background is {options.background}, which is a group; give the value of a label.")
        return int(options.background)
    named = (value for value in values if is_background_name(model.label(value).name))
    return next(named, None) if options.background == "auto" else None
