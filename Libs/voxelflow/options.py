"""Options, each declared once with its default, range, unit and help text."""

import dataclasses
import math
import numbers
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self, TypedDict

from voxelflow.errors import InputError
from voxelflow.hints import Hint

MAX_ITERATIONS_HELP = "Stop after this many iterations, converged or not."


@dataclass(frozen=True)
class Option:
    """What a command line or a panel needs to offer one option."""

    default: Any
    help: str
    minimum: float = 0
    maximum: float = math.inf
    unit: str = ""
    choices: tuple[str, ...] = ()
    or_label: bool = False  # whether a seed value may stand in place of a choice

    def check(self, name: str, value: object) -> None:
        if self.choices:
            is_label = isinstance(value, numbers.Integral) and not isinstance(value, bool) and int(value) > 0
            if not (self.or_label and is_label) and not (isinstance(value, str) and value in self.choices):
                also = ", or give a seed value" * self.or_label
                raise InputError(f"{name} is {value!r}; choose one of {', '.join(self.choices)}{also}.")
            return
        if isinstance(self.default, bool):
            if value not in (False, True):
                raise InputError(f"{name} is {value!r}; give True or False.")
            return
        whole = isinstance(self.default, int)
        is_number = isinstance(value, numbers.Integral if whole else numbers.Real)
        if not (is_number and math.isfinite(value) and self.minimum <= value <= self.maximum):  # type: ignore[arg-type, operator]
            limits = f"from {self.minimum:g} " + ("up" if self.maximum == math.inf else f"to {self.maximum:g}")
            raise InputError(f"{name} is {value!r}; give a {'whole ' * whole}number {limits}.")


def option(default: Any, help_text: str, **details: Any) -> Any:
    """A dataclass field that carries its `Option`."""
    return dataclasses.field(default=default, metadata={"option": Option(default, help_text, **details)})


@dataclass(frozen=True, kw_only=True)
class Options:
    """Base of the option sets. Values are checked on construction.

    Beside each set stands a `TypedDict` of the same fields, by which type checkers know the functions' keywords.
    """

    @classmethod
    def declared(cls) -> Iterator[tuple[str, Option]]:
        return ((field.name, field.metadata["option"]) for field in dataclasses.fields(cls))

    def changed(self, **values: Any) -> Self:
        names = [name for name, _ in self.declared()]
        if unknown := sorted(values.keys() - names):
            text = "There is no option {name!r}; the options are {known}."
            raise InputError(Hint(text, "unknown-option", name=unknown[0], known=", ".join(names)))
        return dataclasses.replace(self, **values)

    def __post_init__(self) -> None:
        for name, declared in self.declared():
            declared.check(name, getattr(self, name))


@dataclass(frozen=True, kw_only=True)
class RunOptions(Options):
    threads: int = option(0, "CPU threads; 0 uses every core.", maximum=1024)
    memory_limit: float = option(0.0, "Refuse work that needs more memory; 0 means what is available.", unit="GB")


class RunKeywords(TypedDict, total=False):
    threads: int
    memory_limit: float


@dataclass(frozen=True, kw_only=True)
class DeviceOptions(RunOptions):
    device: str = option(
        "auto", "Where to compute; auto takes a GPU that passes a check.", choices=("auto", "cpu", "cuda")
    )


class DeviceKeywords(RunKeywords, total=False):
    device: str


@dataclass(frozen=True, kw_only=True)
class SolverOptions(DeviceOptions):
    tol: float = option(1e-2, "Stop at this duality gap, as a share of the boundary energy.", maximum=1)
    max_iterations: int = option(20_000, MAX_ITERATIONS_HELP, minimum=1)
    method: str = option(
        "primal-dual",
        "The algorithm. The last two are the thesis's, and much slower.",
        choices=("primal-dual", "augmented-lagrangian", "proximal-bregman"),
    )


class SolverKeywords(DeviceKeywords, total=False):
    tol: float
    max_iterations: int
    method: str


@dataclass(frozen=True, kw_only=True)
class SegmentOptions(SolverOptions):
    # Only star shapes ever need this many, and their labels hardly change afterwards.
    max_iterations: int = option(1000, MAX_ITERATIONS_HELP, minimum=1)
    smoothness: float = option(
        1.0, "How smooth the outlines are: 0 follows every voxel, 2 is twice the usual.", maximum=100
    )
    background: str | int = option(
        "auto",
        "The label that is the background. auto takes one named Background, or else tells it from the strokes; "
        "implicit takes all labels for structures; none gives every voxel to a label.",
        choices=("auto", "implicit", "none"),
        or_label=True,
    )
    margin: float = option(0.0, "Widen the working region around the strokes by this much.", unit="mm")
    data_term: str = option(
        "adaptive", "What decides between labels; histogram is Baxter's (4.2).", choices=("adaptive", "histogram")
    )
    edge_term: str = option(
        "adaptive",
        "How image edges attract outlines; exponential is Baxter's (4.3).",
        choices=("adaptive", "exponential"),
    )
    edge_sensitivity: float = option(0.2, "How weak an edge still attracts outlines; 0 ignores edges.", maximum=100)
    edge_floor: float = option(0.05, "The share of the smoothness that remains on the strongest edges.", maximum=1)


class SegmentKeywords(SolverKeywords, total=False):
    smoothness: float
    background: str | int
    margin: float
    data_term: str
    edge_term: str
    edge_sensitivity: float
    edge_floor: float


@dataclass(frozen=True, kw_only=True)
class RefineOptions(SegmentOptions):
    distance: float = option(3.0, "No outline moves farther than this, or than one voxel.", minimum=0.001, unit="mm")


class RefineKeywords(SegmentKeywords, total=False):
    distance: float
