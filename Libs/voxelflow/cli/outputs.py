"""A command's results: checking their names, saving them together, and keeping what the user changed."""

import contextlib
import os
import shutil
from collections.abc import Callable, Iterable
from hashlib import file_digest
from pathlib import Path

from voxelflow.errors import InputError
from voxelflow.files import replacing


def check(inputs: Iterable[Path | None], *outputs: tuple[Path | None, tuple[str, ...]]) -> None:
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


def save(*outputs: tuple[Path | None, Callable[[Path], None]]) -> None:
    """Each path that is given, by its function. Every file is complete before the first one takes its place."""
    with contextlib.ExitStack() as files:
        for path, write in outputs:
            if path:
                write(files.enter_context(replacing(path)))


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return file_digest(file, "sha256").hexdigest()[:8]


def keep_copy(path: Path) -> str:
    """Of a file that is about to be replaced. Returns a note."""
    with replacing(path.with_name(f"edited-{checksum(path)}-{path.name}")) as copy:
        shutil.copyfile(path, copy)
    return f"{path.name} may have been edited; that version is kept as {copy.name}."
