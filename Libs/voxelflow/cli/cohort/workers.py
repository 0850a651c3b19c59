"""Running cases in child processes or on a Dask cluster. Either way, a crash costs one case."""

import multiprocessing
import os
import pickle
import pkgutil
import signal
import subprocess
import sys
import threading
from collections.abc import Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path

from voxelflow.cli import shell
from voxelflow.cli.cohort.cases import OUTPUTS, Case, read_record
from voxelflow.cli.outputs import checksum, keep_copy
from voxelflow.errors import InputError

CRASHED = "Its process ended abruptly; it may have run out of memory."
CONNECT_SECONDS = 10


def run_case(case: Case) -> None:
    """The outcome goes into the case's record."""
    case.record("running")
    try:
        signature = case.signature()
        with shell.collecting_notes() as notes:
            shell.note([*map(keep_copy, _corrections(case))])
            before = _dates(case.folder)
            rows = pkgutil.resolve_name(case.arguments.run)(case.arguments)
    except Exception as error:  # noqa: BLE001 - no scan may stop the others
        case.record("failed", message=str(error) if isinstance(error, InputError) else repr(error))
    else:
        files = sorted(name for name, _ in _dates(case.folder) - before)
        checksums = read_record(case.folder)["checksums"] | {name: checksum(case.folder / name) for name in files}
        case.record("done", signature=signature, files=files, checksums=checksums, rows=rows, message=" ".join(notes))


def _dates(folder: Path) -> set[tuple[str, tuple[int, int]]]:
    stats = ((path.name, path.stat()) for path in folder.glob("[!.]*") if path.is_file())
    return {(name, (stat.st_mtime_ns, stat.st_ino)) for name, stat in stats}


def _corrections(case: Case) -> list[Path]:
    """The results that were edited since we wrote them, and the files that were put in the place of one."""
    written = read_record(case.folder)["checksums"]
    paths = {*(case.folder / name for name in written), *(vars(case.arguments).get(name) for name in OUTPUTS)}
    return sorted(path for path in paths if path and path.is_file() and checksum(path) != written.get(path.name))


def _run_in_child(case: Case) -> None:
    """A crash would take a Dask worker's other scans with it. Workers are daemons, which multiprocessing refuses."""
    program = "import pickle, sys; run, case = pickle.load(sys.stdin.buffer); run(case)"
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    task = pickle.dumps((run_case, case))
    if subprocess.run([sys.executable, "-c", program], input=task, env=environment, check=False).returncode:
        case.record("failed", message=CRASHED)


def _follow_parent() -> None:
    def end_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers for all
    threading.Thread(target=end_with_parent, daemon=True).start()


def in_processes(cases: Sequence[Case], jobs: int) -> Generator[Case, None, None]:
    """Yields each case when it has ended. Every job has a pool of its own, since a crash breaks a whole pool."""

    def new_pool() -> ProcessPoolExecutor:
        return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _follow_parent)

    waiting, idle = list(reversed(cases)), [new_pool() for _ in cases[:jobs]]
    busy: dict[Future[None], tuple[Case, ProcessPoolExecutor]] = {}
    try:
        while waiting or busy:
            while waiting and idle:
                case, pool = waiting.pop(), idle.pop()
                busy[pool.submit(run_case, case)] = case, pool
            for future in wait(busy, return_when=FIRST_COMPLETED).done:
                case, pool = busy.pop(future)
                if error := future.exception():
                    case.record("failed", message=CRASHED if isinstance(error, BrokenProcessPool) else str(error))
                    pool.shutdown()
                idle.append(new_pool() if error else pool)
                yield case
    finally:
        for child in multiprocessing.active_children() if busy else ():
            child.terminate()
        for pool in (*idle, *(pool for _, pool in busy.values())):
            pool.shutdown()


def on_cluster(cases: Sequence[Case], address: str) -> Generator[Case, None, None]:
    try:
        import distributed  # noqa: PLC0415 - an optional extra
    except ImportError as error:
        raise InputError("--scheduler needs Dask; install VoxelFlow with its 'dask' extra.") from error
    try:
        client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach a Dask scheduler at {address}: {error}.") from error
    with client:
        if not client.nthreads():
            shell.note([f"The cluster at {address} has no workers yet; waiting for some."])
        futures = {client.submit(_run_in_child, case, pure=False): case for case in cases}
        for future in distributed.as_completed(futures, loop=client.loop):
            if future.status != "finished":
                cause = future.exception() if future.status == "error" else "the task was cancelled"
                futures[future].record("failed", message=f"On the cluster: {cause}")
            yield futures[future]
