"""Which label is the background. Needs no numba, so a panel can use it directly."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from voxelflow.errors import InputError
from voxelflow.hints import Hint
from voxelflow.names import name_key
from voxelflow.options import SegmentOptions
from voxelflow.solver.model import LabelModel

NAMES = ("background", "bg")
# Log-odds per e-fold that a label's strokes are more spread out, and lie further out, than any other's.
SPREAD_ODDS, OUTER_ODDS, LARGEST_LOG_RATIO = 2.5, 3.0, 1.5
# A background taken for a structure does little harm, but a structure taken for the background is lost.
LEAST_ODDS, LEAST_LEAD = 0.5, 2.0
PLAINLY_A_STRUCTURE = -1.5  # the prior's log-odds for a shell round a core, whose strokes lie just like a background's


def is_background_name(name: str | None) -> bool:
    return name_key(name or "") in NAMES


def chosen_background(wanted: str, names: Mapping[int, str]) -> str | int:
    """The option's value for what a user typed: one of its words, or a label's value or name."""
    if wanted == "auto":
        return next((value for value, name in names.items() if is_background_name(name)), wanted)
    if wanted in dict(SegmentOptions.declared())["background"].choices:
        return wanted
    found = [value for value, name in names.items() if name_key(name) == name_key(wanted)]
    found = found or [value for value in names if str(value) == wanted.strip()]
    if len(found) != 1:
        listed = ", ".join(f"{value} ({name})" for value, name in names.items())
        raise InputError(f"background is {wanted!r}; give auto, implicit, none, or exactly one of the labels {listed}.")
    return found[0]


def guessed_background(log_odds: Sequence[float], strokes: Sequence[np.ndarray]) -> int | None:
    """From the prior's opinion of each label, and its strokes as (3, n) millimetres."""

    def against_the_rest(sizes: np.ndarray) -> np.ndarray:
        sizes = sizes + 0.05 * sizes.max() + 1e-30
        rest = [np.delete(sizes, label).max() for label in range(len(sizes))]
        return np.log(sizes / rest).clip(-LARGEST_LOG_RATIO, LARGEST_LOG_RATIO)

    middle = np.mean([each.mean(1) for each in strokes], 0)
    spreads = np.sqrt([each.var(1).sum() for each in strokes])
    reaches = np.array([np.linalg.norm(each.T - middle, axis=1).mean() for each in strokes])
    odds = log_odds + SPREAD_ODDS * against_the_rest(spreads) + OUTER_ODDS * against_the_rest(reaches)
    second, best = np.sort(odds)[-2:]
    label = int(odds.argmax())
    return label if best > max(LEAST_ODDS, second + LEAST_LEAD) and log_odds[label] > PLAINLY_A_STRUCTURE else None


def named_background(values: Iterable[int], model: LabelModel, options: SegmentOptions) -> int | None:
    """The seed value that the option or a label's name makes the background, if any. It need not have strokes."""
    if not isinstance(options.background, str):
        if options.background in (group.value for group in model.groups):
            raise InputError(
                Hint(
                    "background is {names}, which is a group; give the value of a label.",
                    "background-is-group",
                    [int(options.background)],
                    names=options.background,
                )
            )
        return int(options.background)
    named = (value for value in values if is_background_name(model.label(value).name))
    return next(named, None) if options.background == "auto" else None
