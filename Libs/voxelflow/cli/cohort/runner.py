"""Working through a cohort, and summing it up."""

import argparse
import contextlib
import sys
from pathlib import Path

from tqdm import tqdm

from voxelflow.cli import shell
from voxelflow.cli.arguments import FILE_ENDINGS
from voxelflow.cli.cohort import workers
from voxelflow.cli.cohort.cases import SUMMARY, cases_of, read_record, records
from voxelflow.errors import InputError
from voxelflow.files import replacing
from voxelflow.measures.tables import write_table
from voxelflow.runtime import core_count

HEADING = b"scan,folder,status"


def run(arguments: argparse.Namespace) -> None:
    shell.options_of(arguments)  # a wrong setting would fail every scan
    if arguments.output is None or arguments.output.name.lower().endswith(FILE_ENDINGS):
        raise InputError("For many scans, -o must name a folder. Other files go after their own options.")
    if arguments.jobs is not None and arguments.jobs < 1:
        raise InputError(f"--jobs is {arguments.jobs}; give a whole number from 1 up.")
    summary = arguments.output / SUMMARY
    try:
        if summary.exists() and HEADING not in summary.read_bytes()[:30]:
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
        _write_summary(arguments.output)
    outcome = f"{len(todo) - failed} done, {len(cases) - len(todo)} already done, {failed} failed"
    outcome += f"; see {summary}."
    if failed:
        raise InputError(outcome)
    if not arguments.quiet:
        sys.stdout.write(f"{outcome}\n")


def _write_summary(output: Path) -> None:
    """Of every scan in the folder, whichever run it came from."""
    rows = [
        {"scan": record["scan"], "folder": folder.name, "status": record["status"], "message": record.get("message")}
        | row
        for folder, record in records(output).items()
        for row in record.get("rows") or [{}]
    ]
    with replacing(output / SUMMARY) as path:
        write_table(rows, path)
