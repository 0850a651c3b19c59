"""What every long computation shares: threads, a memory budget, progress and cancellation."""

import contextlib
import itertools
import logging
import math
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from voxelflow.errors import Cancelled, InputError
from voxelflow.hints import Hint
from voxelflow.options import RunOptions

Progress = Callable[[float], object]
Cancel = Callable[[], bool]
Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

ALWAYS_AVAILABLE_BYTES = 200e6
# Address space, which `ulimit -v` limits: for the libraries, and for a thread's stack, heap and BLAS buffer.
LIBRARY_ADDRESSES, THREAD_ADDRESSES = 1.1e9, 250e6
MEMORY_REMEDY = Hint("Crop the volume, resample it to a coarser grid, or use fewer labels or channels.")
EXHAUSTION = ("Failed to allocate memory", "bad_alloc", "can't start new thread")  # as ITK and Python report it
OWN_CGROUPS, CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# By controller, for cgroup versions 2 and 1: the limit's file, and the entry of memory.stat without file caches.
CGROUP_MEMORY = {"": ("memory.max", b"anon"), "memory": ("memory.limit_in_bytes", b"total_rss")}


@dataclass(frozen=True)
class Runtime:
    """The resources of one call. Kernels release the GIL, so plain threads run them in parallel."""

    threads: int
    pool: ThreadPoolExecutor
    memory_limit: float
    progress: Progress | None
    cancel: Cancel | None
    progress_range: tuple[float, float] = (0.0, 1.0)

    def map(self, function: Callable[[Item], Outcome], items: Sequence[Item]) -> list[Outcome]:
        """`function` of every item, on all threads. The calling thread works too, and polls `cancel`."""
        outcomes: dict[int, Outcome] = {}
        pending = iter(range(len(items)))

        def work(before_each: Callable[[], None]) -> None:
            try:
                for index in pending:
                    before_each()
                    outcomes[index] = function(items[index])
            finally:
                list(pending)  # after a failure, the other threads find nothing left

        helpers = [self.pool.submit(work, lambda: None) for _ in range(min(self.threads, len(items)) - 1)]
        try:
            work(self.check_cancelled)
        finally:
            wait([helper for helper in helpers if not helper.cancel()])
        for helper in helpers:
            if not helper.cancelled():
                helper.result()
        return [outcomes[index] for index in range(len(items))]

    def map_ranges(self, function: Callable[[int, int], Outcome], count: int, step: int) -> list[Outcome]:
        """`function(start, stop)` over `range(count)`, cut into pieces of `step`."""
        pieces = list(itertools.pairwise([*range(0, count, max(step, 1)), count]))
        return self.map(lambda piece: function(*piece), pieces)

    def check_cancelled(self) -> None:
        if self.cancel is not None and self.cancel():
            raise Cancelled

    def report(self, fraction: float) -> None:
        self.check_cancelled()
        if self.progress is not None:
            start, stop = self.progress_range
            self.progress(start + fraction * (stop - start))

    def stage(self, start: float, stop: float) -> "Runtime":
        """The same resources, reporting into a part of the progress bar."""
        low, high = self.progress_range
        return replace(self, progress_range=(low + start * (high - low), low + stop * (high - low)))

    def require_memory(self, needed: float) -> None:
        require_memory(needed, self.memory_limit)


def require_memory(needed: float, limit: float = 0) -> None:
    """Refuse before allocating `needed` more bytes than `limit`, or else than there is room for."""
    available = limit
    if not available:
        if needed < ALWAYS_AVAILABLE_BYTES:
            return
        import psutil  # noqa: PLC0415 - small problems need only NumPy and numba

        available = min([psutil.virtual_memory().available, *_room_in_cgroups()])
        available = min(available, max(address_space() - psutil.Process().memory_info().vms, 0))
    if needed > available:
        text = "Too little memory: this needs about {needed:.3g} GB and {available:.3g} GB is available. {remedy}"
        raise InputError(
            Hint(text, "out-of-memory", needed=needed / 1e9, available=available / 1e9, remedy=MEMORY_REMEDY)
        )


def address_space() -> float:
    """The bytes that `ulimit -v` allows. Only Linux enforces it."""
    if sys.platform != "linux":
        return math.inf
    import resource  # noqa: PLC0415 - Windows has none

    limit = resource.getrlimit(resource.RLIMIT_AS)[0]
    return math.inf if limit == resource.RLIM_INFINITY else limit


def _cgroups() -> Iterator[tuple[str, Path]]:
    """The controller and folder of each group by which Linux limits a container or a batch job."""
    for line in OWN_CGROUPS.read_text("utf-8", "surrogateescape").splitlines() if OWN_CGROUPS.exists() else ():
        _, controller, name = line.split(":", 2)
        for group in (own := Path(name.lstrip("/")), *own.parents):
            yield controller, CGROUPS / controller / group


def _room_in_cgroups() -> Iterator[int]:
    """The bytes left under each limit. psutil sees none of them."""
    for controller, folder in _cgroups():
        with contextlib.suppress(KeyError, OSError, ValueError):  # another controller, or no limit
            limit, used = CGROUP_MEMORY[controller]
            usage = dict(map(bytes.split, (folder / "memory.stat").read_bytes().splitlines()))
            yield max(int((folder / limit).read_bytes()) - int(usage[used]), 0)


def log_hints(hints: Iterable[str]) -> None:
    """For functions that return a bare array."""
    for hint in hints:
        logging.getLogger("voxelflow").warning(hint)


def core_count() -> int:
    """The cores that this process may use. More threads than a container's quota would only be throttled."""
    counts = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    for controller, folder in _cgroups():
        names = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controller else ("cpu.max",)
        with contextlib.suppress(OSError, ValueError):  # another controller, or no limit
            quota, period = (int(word) for name in names for word in (folder / name).read_bytes().split())
            counts += [math.ceil(quota / period)] * (quota > 0)
    return int(min(*counts, max((address_space() - LIBRARY_ADDRESSES) / THREAD_ADDRESSES, 1)))


@contextlib.contextmanager
def running(options: RunOptions, progress: Progress | None = None, cancel: Cancel | None = None) -> Iterator[Runtime]:
    threads = options.threads or core_count()
    try:
        with ThreadPoolExecutor(threads, "voxelflow") as pool:
            yield Runtime(threads, pool, options.memory_limit * 1e9, progress, cancel)
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, RuntimeError) and not any(sign in str(error) for sign in EXHAUSTION):
            raise
        text = "Too little memory: an allocation failed. {remedy}"
        raise InputError(Hint(text, "out-of-memory", remedy=MEMORY_REMEDY)) from error
