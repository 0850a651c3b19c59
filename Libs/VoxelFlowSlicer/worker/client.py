"""Slicer's side of the worker. It uses no threads, which starve under PythonQt, and only `wait` blocks."""

import atexit
import contextlib
import functools
import itertools
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import slicer

from voxelflow.errors import InputError
from voxelflow.hints import Hint
from VoxelFlowSlicer.errors import DeclinedError, WorkerError
from VoxelFlowSlicer.i18n import tr as _
from VoxelFlowSlicer.worker import install, parcels, process
from VoxelFlowSlicer.worker.parcels import Parcel

PLAIN_TEXT = 0  # Qt.PlainText


@dataclass(eq=False)
class Job:
    number: int
    progress: float = 0.0
    reply: Parcel | None = None
    error: Exception | None = None

    @property
    def done(self) -> bool:
        return self.reply is not None or self.error is not None

    def result(self) -> Parcel:
        if self.reply is None:
            raise self.error or WorkerError(_("The computation has not finished."))
        return self.reply


class Worker:
    """Installs, starts and restarts the process as jobs need it. `ask` puts a question to the user."""

    def __init__(self, ask: Callable[[str], bool]) -> None:
        self.ask = ask
        self.pid: int | None = None
        self.device, self.device_reason = "", ""
        self.installation: install.Installation | None = None
        self._note = ""
        self._numbers = itertools.count(1)
        self._jobs: dict[int, Job] = {}
        self._warm_ups: dict[str, Job] = {}
        self._process: subprocess.Popen[bytes] | None = None
        self._exchange: Path | None = None
        self._image_stamp: Hashable = None
        self._unsent, self._unread = b"", b""

    @property
    def busy(self) -> bool:
        return bool(self._jobs or self.installation)

    @property
    def working(self) -> bool:
        """Whether it is busy with more than a warm-up."""
        return bool(set(self._jobs.values()) - set(self._warm_ups.values()) or self.installation)

    @property
    def note(self) -> str:
        """Why a job is not advancing, if there is a reason."""
        return self.installation.note if self.installation else self._note

    @property
    def log(self) -> Path:
        return install.home() / "worker.log"

    def warm(self, task: str) -> None:
        """Run a tool's warm-up once, unless that would need a question. Another tool's gives way to it."""
        self.poll()
        if install.CPU.installed and task not in self._warm_ups:
            for other, job in list(self._warm_ups.items()):
                if not job.done:
                    del self._warm_ups[other]
                    self.cancel(job)
            self._warm_ups[task] = self.submit(task, {})

    def install(self, packages: install.Packages, warm_up: str) -> Job:
        """Start installing. The job ends when the worker has run `warm_up` with the new packages."""
        if self.installation is None and not packages.installed:
            self.stop()
            self.installation = install.Installation(packages)
        return self.submit(warm_up, {})

    def submit(self, task: str, arguments: Parcel, image: tuple[Hashable, Callable[[], Parcel]] | None = None) -> Job:
        """`image` is a stamp and a function, which is called only if the worker lacks the image with that stamp."""
        self.poll()
        if not install.CPU.installed and self.installation is None:
            self._install_with_consent()
        job = Job(next(self._numbers))
        try:
            self._exchange = self._exchange or Path(tempfile.mkdtemp(prefix="voxelflow-"))
            self._exchange.mkdir(mode=0o700, exist_ok=True)  # systems clear out old temporary folders
            if image is not None and image[0] != self._image_stamp:
                parcel, self._image_stamp = image[1](), None
                parcels.write(self._exchange / f"image-{job.number}", parcel)
                self._image_stamp = image[0]
            request = {"task": task, "needs_image": image is not None, **arguments}
            parcels.write(self._exchange / f"request-{job.number}", request)
        except OSError as error:
            self.stop()
            raise _no_files(error) from error
        self._jobs[job.number] = job
        self._unsent += b"run %d\n" % job.number
        self.poll()
        return job

    def cancel(self, job: Job) -> None:
        """Returns at once. The job gets no reply."""
        if self._jobs.pop(job.number, None):
            self._unsent += b"cancel %d\n" % job.number
            self.poll()

    def wait(self, job: Job, progress: Callable[[float], object] | None = None) -> Parcel:
        try:
            while not job.done:
                if progress is not None:
                    progress(job.progress)
                time.sleep(0.005)
                self.poll()
        finally:
            self.cancel(job)
        return job.result()

    def poll(self) -> None:
        """Advance the jobs. A failure is left in every job that it ends."""
        try:
            if self.installation is not None:
                if not self.installation.finished():
                    return
                self.installation = None
            if self._process is None and self._unsent:
                self._start()
            if self._process is not None:
                self._converse(self._process)
        except WorkerError as error:
            self.stop(error)
        except OSError as error:
            self.stop(_no_files(error))
        except MemoryError:
            self.stop(_no_memory())

    def stop(self, error: Exception | None = None) -> None:
        """End the process or its installation. The next job starts afresh."""
        if self.installation is not None:
            self.installation.close()
        if self._process is not None:
            process.release(self._process)
        if self._exchange is not None:
            parcels.discard(self._exchange)
        for job in self._jobs.values():
            job.error = error or WorkerError(_("The computation was interrupted. Try again."))
        self._jobs, self._warm_ups = {}, {}
        self.installation = self._process = self._exchange = self.pid = self._image_stamp = None
        self.device = self.device_reason = self._note = ""
        self._unsent = self._unread = b""

    def _install_with_consent(self) -> None:
        question = _(
            "VoxelFlow needs to download its solver once: about 130 MB, which take 430 MB on disk. It comes from the "
            "Python Package Index, and goes into {folder}. Slicer itself stays as it is. Download now?"
        )
        if not self.ask(question.format(folder=install.home())):
            raise DeclinedError(_("Nothing was installed, so VoxelFlow cannot compute. Try again to be asked again."))
        self.installation = install.Installation(install.CPU)

    def _start(self) -> None:
        folders = [packages.folder for packages in (install.CPU, install.GPU) if packages.installed]
        cache = {"NUMBA_CACHE_DIR": os.environ.get("NUMBA_CACHE_DIR", str(install.home() / "compiled"))}
        self._process = process.launch(["serve", str(self._exchange), *folders], self.log, cache, replies=True)
        os.set_blocking(self._process.stdout.fileno(), False)  # type: ignore[union-attr]
        self._note = _("Starting…")

    def _converse(self, child: Any) -> None:
        ended = child.poll() is not None
        try:
            if self._unsent:
                self._unsent = self._unsent[child.stdin.write(self._unsent) :]
            while chunk := os.read(child.stdout.fileno(), 65536):
                self._unread += chunk
            ended = True
        except BlockingIOError:
            pass
        except OSError:
            ended = True
        *lines, self._unread = self._unread.split(b"\n")
        for line in lines:
            with contextlib.suppress(json.JSONDecodeError, UnicodeDecodeError):  # the launcher may print too
                if isinstance(message := json.loads(line), dict):
                    self._receive(message)
        if ended:
            text = _(
                "The computing process ended unexpectedly, perhaps for lack of memory. Nothing was changed; "
                "try again. If it happens at once every time, delete {folder} to reinstall. Log: {log}"
            )
            raise WorkerError(text.format(folder=install.CPU.folder, log=self.log))

    def _receive(self, message: dict[str, Any]) -> None:
        job = self._jobs.get(message["job"])
        if "pid" in message:
            self.pid = message["pid"]
            return
        if message.get("code") == "compiling":
            message["note"] = _("Preparing the solver for this computer. This is done once, and may take a minute.")
        self._note = message.get("note", "" if "end" in message or self._note == _("Starting…") else self._note)
        if job is not None:
            job.progress = message.get("progress", job.progress)
        if "end" not in message:
            return
        folder = Path(str(self._exchange), f"reply-{message['job']}")
        if message["end"] in ("failed", "out of memory"):
            self._image_stamp = None
        if job is not None and message["end"] == "done":
            job.reply = parcels.take(folder)
            self.device = job.reply.get("device", self.device)
            self.device_reason = job.reply.get("device_reason", self.device_reason)
        elif job is not None:
            job.error = self._error(message)
        self._jobs.pop(message["job"], None)
        parcels.discard(folder)

    def _error(self, message: dict[str, Any]) -> Exception:
        end, cause = message["end"], message.get("message", "")
        if end == "refused":
            return InputError(Hint(cause, message["code"], message["labels"]))
        if end == "out of memory":
            return _no_memory()
        text = _("The computation failed ({cause}). Nothing was changed. Log: {log}")
        return WorkerError(text.format(cause=cause, log=self.log))


def _no_memory() -> WorkerError:
    return WorkerError(
        _("There is too little memory. Nothing was changed. Crop or resample the volume, then try again.")
    )


def _no_files(error: OSError) -> WorkerError:
    return WorkerError(_("Cannot reach the computing process ({cause}). Is the disk full?").format(cause=error))


def _ask_in_dialog(question: str) -> bool:
    if not hasattr(slicer, "app"):
        raise WorkerError(_("The packages that VoxelFlow needs are missing; call the logic's install() first."))
    return bool(slicer.util.confirmOkCancelDisplay(question, "VoxelFlow", textFormat=PLAIN_TEXT))


@functools.cache
def shared_worker() -> Worker:
    worker = Worker(_ask_in_dialog)
    atexit.register(worker.stop)
    return worker
