"""What the commands share: options, the progress bar and notes."""

import argparse
import contextlib
import contextvars
import sys
from collections.abc import Iterable, Iterator
from typing import Any

from tqdm import tqdm

from voxelflow.compute.runtime import Progress

_notes: contextvars.ContextVar[list[str] | None] = contextvars.ContextVar("notes", default=None)


def options_of(arguments: argparse.Namespace) -> Any:
    return arguments.options(**{name: getattr(arguments, name) for name, _ in arguments.options.declared()})


@contextlib.contextmanager
def progress_bar(*, quiet: bool) -> Iterator[Progress]:
    with tqdm(total=1, bar_format="{percentage:3.0f}% |{bar}| {elapsed}", leave=False, disable=quiet or None) as bar:
        yield lambda done: bar.update(done - bar.n)


def note(hints: Iterable[str]) -> None:
    if (notes := _notes.get()) is not None:
        notes.extend(hints)
    else:
        sys.stderr.writelines(f"voxelflow: note: {hint}\n" for hint in hints)


@contextlib.contextmanager
def collecting_notes() -> Iterator[list[str]]:
    """This thread's notes go into a list, and are not printed."""
    notes: list[str] = []
    token = _notes.set(notes)
    try:
        yield notes
    finally:
        _notes.reset(token)
