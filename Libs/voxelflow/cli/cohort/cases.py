"""A cohort's output folder: a folder for each scan, with a record of what was done there."""

import argparse
import copy
import functools
import itertools
import json
import os
import posixpath
import re
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from voxelflow import __version__
from voxelflow.cli.outputs import checksum
from voxelflow.errors import InputError
from voxelflow.files import replacing
from voxelflow.io.sidecars import sidecars_of

RECORD, RECORD_FORMAT = "voxelflow.json", 1
SUMMARY = "summary.csv"
COMPANIONS = (".raw", ".raw.gz", ".zraw", ".img", ".img.gz", ".hdr")  # the other half of a detached header
OUTPUTS = ("output", "labels_output", "preview", "table", "uncertainty")
# These change how the work is done, but not its result.
INCIDENTAL = ("scans", "jobs", "scheduler", "quiet", "threads", "memory_limit", "device")

Record = dict[str, Any]
REQUIRED = {"command": str, "scan": str, "status": str}
OPTIONAL = {"relative_scan": str, "checksums": dict, "files": list}


@dataclass(frozen=True)
class Case:
    """`arguments` are those of the command for this scan alone, with absolute paths."""

    scan: Path
    folder: Path
    arguments: argparse.Namespace

    def signature(self) -> str:
        """Changes with the settings, and with the content or date of any input, but not when the whole study moves."""
        output = self.folder.parent

        def portable(value: Any) -> Any:
            if isinstance(value, list):
                return list(map(portable, value))
            if isinstance(value, Path):
                return value.name if value.is_relative_to(self.folder) else _relative(value, self.scan.parent)
            return value

        settings = {name: value for name, value in vars(self.arguments).items() if name not in INCIDENTAL}
        inputs = _paths([value for name, value in settings.items() if name not in OUTPUTS])
        files = sorted(file for path in inputs for file in _files_behind(path, output))
        stamps = [(portable(file), _stamp(file, file.stat().st_mtime_ns, file.stat().st_ctime_ns)) for file in files]
        named = sorted((name, portable(value)) for name, value in settings.items())
        return f"{zlib.crc32(ascii((__version__, named, stamps)).encode()):08x}"

    def is_finished(self) -> bool:
        record = read_record(self.folder)
        made = all((self.folder / name).exists() for name in record.get("files") or ())
        return record.get("status") == "done" and made and record.get("signature") == self.signature()

    def record(self, status: str, **details: Any) -> None:
        """The results' checksums outlast failures and interruptions."""
        record = {
            "format": RECORD_FORMAT,
            "command": self.arguments.command,
            "scan": str(self.scan),
            "relative_scan": _relative(self.scan, self.folder.parent),
            "status": status,
            "checksums": read_record(self.folder).get("checksums") or {},
        }
        with replacing(self.folder / RECORD) as path:
            path.write_text(json.dumps(record | details, indent=1, default=lambda number: number.item()))


@functools.cache
def _stamp(file: Path, modified: int, _changed: int) -> tuple[int, str]:
    """A file that all scans share, such as an atlas, is read once."""
    return modified, checksum(file)


def read_record(folder: Path) -> Record:
    """Empty for a folder that is not a scan's."""
    try:
        record = json.loads((folder / RECORD).read_bytes())
    except (OSError, ValueError, RecursionError):
        return {}
    if not _is_sound(record):
        raise InputError(f"{folder / RECORD} is damaged or from a newer VoxelFlow; choose another output folder.")
    return record


def _is_sound(record: Any) -> bool:
    if not isinstance(record, dict) or record.get("format") != RECORD_FORMAT or not all(map(record.get, REQUIRED)):
        return False
    is_typed = all(isinstance(record.get(key) or kind(), kind) for key, kind in (REQUIRED | OPTIONAL).items())
    return is_typed and all(isinstance(name, str) for name in record.get("files") or ())


def records(output: Path) -> dict[Path, Record]:
    return {folder: record for folder in sorted(output.iterdir()) if (record := read_record(folder))}


def cases_of(arguments: argparse.Namespace) -> list[Case]:
    """A scan keeps the folder that it had in earlier runs, and never takes another's."""
    output = _absolute(arguments.output)
    for name in (name for name in (*OUTPUTS[1:], "output_name") if getattr(arguments, name, None)):
        if len(Path(getattr(arguments, name)).parts) > 1 or "{folder}" in str(getattr(arguments, name)):
            raise InputError(f"--{name.replace('_', '-')} must be a plain file name: each scan's folder gets its own.")
    earlier = records(output) if output.is_dir() else {}
    if other := {record["command"] for record in earlier.values()} - {arguments.command}:
        raise InputError(f"{output} holds the results of 'voxelflow {other.pop()}'; choose another folder.")
    # On a rerun, the pattern that lists the scans may match the first run's results too.
    ours = {output, output / SUMMARY, *earlier}
    scans = [s for s in dict.fromkeys(map(_absolute, arguments.scans)) if s not in ours and s.parent not in earlier]
    if not scans:
        raise InputError(f"The scans are all results in {output}; choose another output folder.")
    output.mkdir(parents=True, exist_ok=True)
    folders, given = {record["scan"]: folder for folder, record in earlier.items()}, set(map(str, scans))
    moved = {record.get("relative_scan"): folder for folder, record in earlier.items() if record["scan"] not in given}
    cases = []
    for scan, name in zip(scans, _names(scans), strict=True):
        folder = folders.get(str(scan)) or moved.get(_relative(scan, output)) or _new_folder(output, name)
        cases.append(Case(scan, folder, _arguments_for(scan, folder, arguments)))
        if str(scan) not in folders:
            cases[-1].record(**earlier.get(folder, {"status": "waiting"}) | {"scan": str(scan)})
    return cases


def _names(scans: list[Path]) -> Iterator[str]:
    """Namesakes are told apart by the folders in which their paths differ."""
    shared: dict[str, set[str]] = {}
    for scan in scans:
        shared.setdefault(_stem(scan), set(scan.parent.parts)).intersection_update(scan.parent.parts)
    for scan in scans:
        yield "_".join([*(part for part in scan.parent.parts[1:] if part not in shared[_stem(scan)]), _stem(scan)])


def _relative(path: Path, start: Path) -> str:
    """Unlike os.path, posixpath does not mind two drives."""
    return posixpath.relpath(path.as_posix(), start.as_posix())


def _files_behind(path: Path, output: Path) -> list[Path]:
    """What reading `path` may touch. A folder's hidden files and our own results are no part of it."""
    if os.path.isdir(path):  # noqa: PTH112
        found = [file for file in path.rglob("[!.]*") if path.is_relative_to(output) or not file.is_relative_to(output)]
    else:
        found = [path, *sidecars_of(path), *(path.with_name(_stem(path) + ending) for ending in COMPANIONS)]
    return list(filter(os.path.isfile, found))


def _absolute(path: Path | str) -> Path:
    """Links are not followed: data kept by git-annex would lose its name and its neighbours."""
    return Path(os.path.abspath(path))  # noqa: PTH100


def _stem(scan: Path) -> str:
    if os.path.isdir(scan):  # noqa: PTH112 - pathlib raises for a path that may not be read
        return scan.name
    return re.sub(r"(?i)(?<=.)(\.seg)?\.\w+?(\.gz)?$", "", scan.name)


def _new_folder(output: Path, name: str) -> Path:
    for number in itertools.count(1):
        folder = output / (name[-80:] + f"-{number}" * (number > 1))
        try:
            folder.mkdir()
        except FileExistsError:
            continue
        return folder
    raise AssertionError


def _arguments_for(scan: Path, folder: Path, arguments: argparse.Namespace) -> argparse.Namespace:
    def filled(value: Any) -> Any:
        if isinstance(value, Path):
            parts = {"{folder}": str(scan.parent), "{name}": _stem(scan)}
            return _absolute(re.sub("{folder}|{name}", lambda match: parts[match[0]], str(value)))
        return list(map(filled, value)) if isinstance(value, list) else value

    own = copy.copy(arguments)
    own.scans, own.output, own.quiet = [], Path(arguments.output_name), True
    for name, value in vars(own).items():
        is_output = name in OUTPUTS and value
        setattr(own, name, folder / str(value).replace("{name}", _stem(scan)) if is_output else filled(value))
    own.scans = [scan]
    setattr(own, own.scan_argument, [scan] if own.scan_has_parts else scan)
    return own


def _paths(values: Sequence[Any]) -> Iterator[Path]:
    for value in values:
        if isinstance(value, list):
            yield from _paths(value)
        elif isinstance(value, Path):
            yield value
