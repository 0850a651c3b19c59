"""What the commands share: options, output checks, the progress bar and notes."""

import argparse
import contextlib
import contextvars
import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from tqdm import tqdm

from voxelflow.errors import InputError
from voxelflow.files import replacing
from voxelflow.runtime import Progress

_notes: contextvars.ContextVar[list[str] | None] = contextvars.ContextVar("notes", default=None)


def options_of(arguments: argparse.Namespace) -> Any:
    return arguments.options(**{name: getattr(arguments, name) for name, _ in arguments.options.declared()})


def check_outputs(inputs: Iterable[Path | None], *outputs: tuple[Path | None, tuple[str, ...]]) -> None:
    """Before any work is done. Each output comes with the endings that its name may have."""
    existing = [path for path in inputs if path and os.path.exists(path)]  # noqa: PTH110 - pathlib may raise
    taken: set[Path] = set()
    for output, suffixes in outputs:
        if output is None:
            continue
        if not output.name.endswith(suffixes):
            raise InputError(f"Cannot write {output}: its name must end in {' or '.join(suffixes)}.")
        with replacing(output, dry_run=True):
            if output.is_dir():
                raise InputError(f"Cannot write {output}: it is a folder.")
            if output.exists() and any(map(output.samefile, existing)):
                raise InputError(f"{output} is also an input; choose another name for the output.")
        if output.resolve() in taken:
            raise InputError(f"{output} is named for two outputs; give each its own name.")
        taken.add(output.resolve())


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
