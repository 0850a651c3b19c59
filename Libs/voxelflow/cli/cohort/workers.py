"""Running cases in child processes or on a Dask cluster. Either way, a crash costs one case."""

import multiprocessing
import os
import pkgutil
import threading
from collections.abc import Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool

from voxelflow.cli import shell
from voxelflow.cli.cohort.cases import RECORD, Case
from voxelflow.errors import InputError

CRASHED = "Its process ended abruptly; it may have run out of memory."
CONNECT_SECONDS = 10


def run_case(case: Case) -> None:
    """The outcome goes into the case's record."""
    signature = case.signature()
    case.record("running")
    try:
        with shell.collecting_notes() as notes:
            rows = pkgutil.resolve_name(case.arguments.run)(case.arguments)
    except Exception as error:  # noqa: BLE001 - no scan may stop the others
        case.record("failed", message=str(error) if isinstance(error, InputError) else repr(error))
    else:
        files = sorted(path.name for path in case.folder.glob("[!.]*") if path.name != RECORD)
        case.record("done", signature=signature, files=files, rows=rows, message=" ".join(notes))


def _follow_parent() -> None:
    def end_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
        os._exit(1)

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
        futures = {client.submit(run_case, case, pure=False): case for case in cases}
        for future in distributed.as_completed(futures, loop=client.loop):
            if future.status != "finished":
                cause = future.exception() if future.status == "error" else "the task was cancelled"
                futures[future].record("failed", message=f"On the cluster: {cause}")
            yield futures[future]
