"""A cohort's output folder: a folder for each scan, with a record of what was done there."""

import argparse
import copy
import itertools
import json
import os
import re
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from voxelflow import __version__
from voxelflow.errors import InputError
from voxelflow.files import replacing

RECORD, RECORD_FORMAT = "voxelflow.json", 1
OUTPUTS = ("output", "labels_output", "preview", "table", "uncertainty")
# These change how the work is done, but not its result.
INCIDENTAL = ("scans", "jobs", "scheduler", "quiet", "threads", "memory_limit", "device")

Record = dict[str, Any]


@dataclass(frozen=True)
class Case:
    """`arguments` are those of the command for this scan alone, with absolute paths."""

    scan: Path
    folder: Path
    arguments: argparse.Namespace

    def signature(self) -> str:
        """Changes with the settings, and with the size or date of any input."""
        settings = {name: value for name, value in vars(self.arguments).items() if name not in INCIDENTAL}
        inputs = _paths([value for name, value in settings.items() if name not in OUTPUTS])
        files = sorted(file for path in inputs for file in (path, *path.rglob("*")) if file.is_file())
        stamps = [(file, file.stat().st_size, file.stat().st_mtime_ns) for file in files]
        return f"{zlib.crc32(ascii((__version__, sorted(settings.items()), stamps)).encode()):08x}"

    def is_finished(self) -> bool:
        record = read_record(self.folder)
        made = all((self.folder / name).exists() for name in record.get("files", ()))
        return record.get("status") == "done" and made and record.get("signature") == self.signature()

    def record(self, status: str, **details: Any) -> None:
        record = {"format": RECORD_FORMAT, "command": self.arguments.command, "scan": str(self.scan), "status": status}
        with replacing(self.folder / RECORD) as path:
            path.write_text(json.dumps(record | details, indent=1, default=lambda number: number.item()))


def read_record(folder: Path) -> Record:
    """Empty for a folder that is not a scan's."""
    try:
        record = json.loads((folder / RECORD).read_bytes())
    except (OSError, ValueError):
        return {}
    if not isinstance(record, dict) or record.get("format") != RECORD_FORMAT:
        raise InputError(f"{folder / RECORD} is damaged or from a newer VoxelFlow; choose another output folder.")
    return record


def records(output: Path) -> dict[Path, Record]:
    return {folder: record for folder in sorted(output.iterdir()) if (record := read_record(folder))}


def cases_of(arguments: argparse.Namespace) -> list[Case]:
    """A scan keeps the folder that it had in earlier runs, and never takes another's."""
    output, scans = _absolute(arguments.output), list(dict.fromkeys(map(_absolute, arguments.scans)))
    for name in (name for name in (*OUTPUTS[1:], "output_name") if getattr(arguments, name, None)):
        if len(Path(getattr(arguments, name)).parts) > 1:
            raise InputError(f"--{name.replace('_', '-')} must be a plain file name: each scan's folder gets its own.")
    output.mkdir(parents=True, exist_ok=True)
    earlier = records(output)
    if other := {record["command"] for record in earlier.values()} - {arguments.command}:
        raise InputError(f"{output} holds the results of 'voxelflow {other.pop()}'; choose another folder.")
    folders, stems = {record["scan"]: folder for folder, record in earlier.items()}, Counter(map(_stem, scans))
    cases = []
    for scan in scans:
        name = _stem(scan) if stems[_stem(scan)] == 1 else f"{scan.parent.name}_{_stem(scan)}"
        folder = folders.get(str(scan)) or _new_folder(output, name)
        cases.append(Case(scan, folder, _arguments_for(scan, folder, arguments)))
        if str(scan) not in folders:
            cases[-1].record("waiting")
    return cases


def _absolute(path: Path | str) -> Path:
    """Links are not followed: data kept by git-annex would lose its name and its neighbours."""
    return Path(os.path.abspath(path))  # noqa: PTH100


def _stem(scan: Path) -> str:
    return scan.name if scan.is_dir() else re.sub(r"(?i)(?<=.)(\.seg)?\.\w+?(\.gz)?$", "", scan.name)


def _new_folder(output: Path, name: str) -> Path:
    for number in itertools.count(1):
        folder = output / (name[:100] + f"-{number}" * (number > 1))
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
        setattr(own, name, folder / value if name in OUTPUTS and value else filled(value))
    own.scans = [scan]
    setattr(own, own.scan_argument, [scan] if own.scan_has_parts else scan)
    return own


def _paths(values: Sequence[Any]) -> Iterator[Path]:
    for value in values:
        if isinstance(value, list):
            yield from _paths(value)
        elif isinstance(value, Path):
            yield value
