"""Parses the command line. Imports nothing heavy, so that `--help` is instant."""

import argparse
import contextlib
import glob
import importlib
import io
import math
import os
import pkgutil
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NoReturn

from voxelflow import __version__
from voxelflow.cli import arguments as families
from voxelflow.compute.runtime import LIBRARY_ADDRESSES, address_space
from voxelflow.errors import InputError


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"voxelflow: {message} (see '{self.prog} --help')\n")


def parser() -> argparse.ArgumentParser:
    top = _Parser(prog="voxelflow", description="Segmentation by continuous max-flow.")
    top.add_argument("--version", action="version", version=__version__)
    commands = top.add_subparsers(dest="command", required=True)
    for family in pkgutil.iter_modules(families.__path__):
        importlib.import_module(f"{families.__name__}.{family.name}").add(commands)
    return top


def _matches(path: Path) -> list[Path]:
    """Windows shells pass patterns on as typed."""
    if "*" not in str(path) or os.path.lexists(path):
        return [path]
    if not (found := sorted(glob.glob(str(path)))):  # noqa: PTH207 - pathlib takes no absolute pattern
        raise InputError(f"Nothing matches {path}.")
    return list(map(Path, found))


def _runner(arguments: argparse.Namespace) -> str:
    """Of the command itself, with its scan under the name that it expects, or else of a cohort."""
    if "scans" not in arguments:
        return arguments.run
    arguments.scans = [match for path in arguments.scans for match in _matches(path)]
    shared_out, output = arguments.jobs is not None or arguments.scheduler, arguments.output
    if arguments.scan_has_parts:
        many = arguments.each
    elif output is None or output.name.lower().endswith(families.FILE_ENDINGS):
        many = len(arguments.scans) > 1
    else:
        many = len(arguments.scans) > 1 or not output.suffix or shared_out or os.path.isdir(output)  # noqa: PTH112
    if many:
        return "voxelflow.cli.cohort.runner:run"
    if shared_out:
        needed = "--each" if arguments.scan_has_parts else "a folder after -o"
        raise InputError(f"--jobs and --scheduler share out many scans, and need {needed}.")
    setattr(arguments, arguments.scan_argument, arguments.scans if arguments.scan_has_parts else arguments.scans[0])
    return arguments.run


@contextlib.contextmanager
def _within_address_space() -> Iterator[None]:
    """Under `ulimit -v`, libraries fail to load, and OpenBLAS may try for ever to get each thread a buffer."""
    limit = address_space()
    refusal = InputError(f"Too little memory: 'ulimit -v' allows {limit / 1e9:.3g} GB of address space; raise it.")
    if limit < LIBRARY_ADDRESSES:
        raise refusal
    if limit < math.inf:
        os.environ["OPENBLAS_NUM_THREADS"] = "1"
    try:
        yield
    except (ImportError, MemoryError) as error:
        if limit == math.inf or isinstance(error, ModuleNotFoundError):
            raise
        raise refusal from error


def main(argv: Sequence[str] | None = None) -> int:
    arguments = parser().parse_args(argv)
    sys.stdout = sys.stdout or io.StringIO()  # it may be closed
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with _within_address_space():
            pkgutil.resolve_name(_runner(arguments))(arguments)
        sys.stdout.flush()
    except OSError as error:
        sys.stdout = io.StringIO()  # a full or broken one would fail again at exit
        sys.stderr.write(f"voxelflow: {error}\n")
        return 1
    except InputError as error:
        sys.stderr.write(f"voxelflow: {' '.join(str(error).split())}\n")
        return 1
    except KeyboardInterrupt:
        sys.stderr.write("voxelflow: interrupted\n")
        return 130
    return 0
