"""Wheels for the worker, in a folder of the extension's own. Slicer's packages are never touched."""

import contextlib
import ctypes
import functools
import os
import platform
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from VoxelFlowSlicer.errors import WorkerError
from VoxelFlowSlicer.i18n import tr as _
from VoxelFlowSlicer.worker import parcels, process


@dataclass(frozen=True)
class Packages:
    """Change `name` with the requirements, so that an updated extension installs afresh."""

    name: str
    requirements: tuple[str, ...]

    @property
    def folder(self) -> Path:
        return home() / self.name

    @property
    def installed(self) -> bool:
        return self.folder.is_dir()


INTEL_MAC = "numba<0.63; sys_platform == 'darwin' and platform_machine == 'x86_64'"  # later ones have no wheels for it
CPU = Packages(
    "cpu-2", ("nibabel>=5.3", "numba>=0.62", INTEL_MAC, "numpy>=2.0", "psutil>=5.9", "scipy>=1.13", "tifffile>=2024.8")
)
# CUDA 12 runs on every newer driver too, and on older cards than CUDA 13.
GPU = Packages("gpu-1", ("cupy-cuda12x[ctk]>=14",))
OLDEST_DRIVER = 12000
ABANDONED_AFTER_SECONDS = 24 * 3600


def home() -> Path:
    """Per user and per Python, outside the extension's folder, which every update deletes."""
    if not (base := os.environ.get("VOXELFLOW_HOME")):
        data = {
            "win32": os.environ.get("LOCALAPPDATA") or "~/AppData/Local",
            "darwin": "~/Library/Application Support",
        }.get(sys.platform, os.environ.get("XDG_DATA_HOME") or "~/.local/share")
        base = f"{data}/VoxelFlow"
    return Path(base).expanduser().absolute() / f"{sys.implementation.cache_tag}-{platform.machine().lower()}"


@functools.cache
def has_nvidia_driver() -> bool:
    version = ctypes.c_int(0)
    with contextlib.suppress(OSError, AttributeError):
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
        driver.cuDriverGetVersion(ctypes.byref(version))
    return version.value >= OLDEST_DRIVER


class Installation:
    """A running pip. It fills a folder beside the final one, so a failure leaves nothing half installed."""

    def __init__(self, packages: Packages) -> None:
        self.packages, self._log = packages, home() / "install.log"
        try:
            home().mkdir(parents=True, exist_ok=True)
            for abandoned in home().glob("installing-*"):  # Slicer was closed during an installation
                if time.time() - abandoned.stat().st_mtime > ABANDONED_AFTER_SECONDS:
                    parcels.discard(abandoned)
            self._staging = Path(tempfile.mkdtemp(prefix="installing-", dir=home()))
            options = ["--only-binary=:all:", "--no-user", "--no-input", "--disable-pip-version-check"]
            options += ["--progress-bar=off", "--no-warn-script-location"]
            command = ["pip", "install", *options, "--target", str(self._staging / "new"), *packages.requirements]
            scratch = {"TMPDIR": str(self._staging)}  # so that cancelling leaves no downloads behind
            self._pip = process.launch(command, self._log, scratch, replies=False)
        except OSError as error:
            raise self._failure(str(error)) from error

    @property
    def note(self) -> str:
        if process.last_line(self._log, "Installing collected"):
            return _("Installing the solver: unpacking…")
        part = len(process.lines(self._log, "Collecting")) or 1
        return _("Installing the solver: downloading part {number}…").format(number=part)

    def finished(self) -> bool:
        if self._pip.poll() is None:
            return False
        try:
            if self._pip.returncode:
                raise self._failure(process.last_line(self._log, "ERROR") or process.last_line(self._log))
            (self._staging / "new").rename(self.packages.folder)
        except OSError as error:
            if not self.packages.installed:  # otherwise another Slicer was first
                raise self._failure(str(error)) from error
        finally:
            self.close()
        return True

    def close(self) -> None:
        process.release(self._pip)
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._pip.wait(0.3)
        parcels.discard(self._staging)

    def _failure(self, cause: str) -> WorkerError:
        message = _("Installing failed ({cause}). Check the network and the disk space, then try again. Log: {log}")
        return WorkerError(message.format(cause=cause, log=self._log))
