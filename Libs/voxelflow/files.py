"""Writing files whole or not at all."""

import contextlib
import os
import platform
import shutil
import time
import uuid
import zlib
from collections.abc import Iterator
from pathlib import Path

from voxelflow.errors import InputError
from voxelflow.hints import Hint

STAGING = ".voxelflow-"
OWN_STAGING = f"{STAGING}{zlib.crc32(os.fsencode(platform.node())):x}-"  # then the process's number
ABANDONED_AFTER_SECONDS = 3600


@contextlib.contextmanager
def replacing(path: Path, *, dry_run: bool = False) -> Iterator[Path]:
    """A path to write to. On success it replaces `path`; a dry run only shows that it could."""
    if path.parent.name.startswith(OWN_STAGING):  # a caller is replacing it already
        yield path
        return
    # Not from tempfile: its folders are private, and on Windows a file keeps that when it is moved out.
    folder = path.parent / f"{OWN_STAGING}{os.getpid()}-{uuid.uuid4().hex[:8]}"
    try:
        for leftover in filter(_is_abandoned, path.parent.glob(f"{STAGING}*")):
            shutil.rmtree(leftover, ignore_errors=True)
        folder.mkdir()
        yield folder / path.name
        if not dry_run:
            (folder / path.name).replace(path)
    except OSError as error:
        raise InputError(
            Hint("Cannot write {path}: {cause}.", "cannot-write", path=path, cause=error.strerror or error)
        ) from error
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _is_abandoned(folder: Path) -> bool:
    """By a run that was killed while writing."""
    try:
        if os.name == "posix" and folder.name.startswith(OWN_STAGING):
            os.kill(int(folder.name.split("-")[2]), 0)  # only asks whether the process exists
        return time.time() - folder.stat().st_mtime > ABANDONED_AFTER_SECONDS
    except (OSError, ValueError) as error:
        return isinstance(error, ProcessLookupError)
