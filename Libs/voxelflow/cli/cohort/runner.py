"""Working through a cohort, and summing it up."""

import argparse
import contextlib
import sys
from pathlib import Path

from tqdm import tqdm

from voxelflow.cli import shell
from voxelflow.cli.arguments import FILE_ENDINGS
from voxelflow.cli.cohort import workers
from voxelflow.cli.cohort.cases import SUMMARY, Record, cases_of, read_record, records
from voxelflow.cli.cohort.pairing import refuse_second_pattern
from voxelflow.cli.outputs import checksum, keep_copy
from voxelflow.compute.runtime import core_count
from voxelflow.errors import InputError
from voxelflow.files import replacing
from voxelflow.measures.tables import write_table

HEADING = b"scan,folder,status"


def run(arguments: argparse.Namespace) -> None:
    shell.options_of(arguments)  # a wrong setting would fail every scan
    if arguments.output is None or arguments.output.name.lower().endswith(FILE_ENDINGS):
        raise InputError("For many scans, -o must name a folder. Other files go after their own options.")
    if arguments.jobs is not None and arguments.jobs < 1:
        raise InputError(f"--jobs is {arguments.jobs}; give a whole number from 1 up.")
    refuse_second_pattern(arguments)
    summary = arguments.output / SUMMARY
    try:
        earlier = records(arguments.output) if summary.exists() else {}
        if summary.exists() and not earlier and HEADING not in summary.read_bytes()[:30]:
            raise InputError(f"{summary} is not a table that VoxelFlow wrote; move it, or choose another folder.")
        cases = cases_of(arguments)
        todo = [case for case in cases if not case.is_finished()]
    except OSError as error:
        raise InputError(f"Cannot use {error.filename}: {error.strerror}.") from error
    jobs = min(arguments.jobs or 1, len(todo))
    for case in todo:
        case.record("waiting")
        if not (arguments.scheduler or arguments.threads):
            case.arguments.threads = max(core_count() // jobs, 1)
    ended = workers.on_cluster(todo, arguments.scheduler) if arguments.scheduler else workers.in_processes(todo, jobs)
    failed = 0
    try:
        with contextlib.closing(ended):
            for case in tqdm(ended, total=len(todo), unit="scan", leave=False, disable=arguments.quiet or None):
                record = read_record(case.folder)
                if record.get("status") != "done":
                    failed += 1
                    tqdm.write(f"voxelflow: {case.scan}: {record.get('message', 'no record')}", sys.stderr)
    finally:
        _write_summary(summary, earlier)
    outcome = f"{len(todo) - failed} done, {len(cases) - len(todo)} already done, {failed} failed"
    outcome += f"; see {summary}."
    if failed:
        raise InputError(outcome)
    if not arguments.quiet:
        sys.stdout.write(f"{outcome}\n")


def _write_summary(summary: Path, earlier: dict[Path, Record]) -> None:
    """Of every scan in the folder, whichever run it came from. A table that the records do not explain is kept."""
    with replacing(summary) as path:
        ours = set()
        for found in (earlier, records(summary.parent)):
            write_table([row for folder, record in found.items() for row in _rows(folder, record)], path)
            ours.add(checksum(path))
        if summary.exists() and checksum(summary) not in ours:
            shell.note([keep_copy(summary)])


def _rows(folder: Path, record: Record) -> list[Record]:
    own = {"scan": record["scan"], "folder": folder.name, "status": record["status"], "message": record.get("message")}
    rows = record["rows"] if isinstance(record.get("rows"), list) else ()
    return [own | row for row in rows if isinstance(row, dict)] or [own]
