"""The worker's loop: one job at a time, in the order received."""

import contextlib
import json
import logging
import os
import queue
import threading
import traceback
from pathlib import Path
from typing import Any, BinaryIO

from voxelflow.errors import Cancelled, InputError
from VoxelFlowSlicer.worker import parcels
from VoxelFlowSlicer.worker.tasks import Context, find_task


class Server(logging.Handler):
    """Also a log handler, so that the library's notices reach the status line."""

    def __init__(self, exchange: Path, requests: BinaryIO, replies: BinaryIO) -> None:
        super().__init__(logging.WARNING)
        self._exchange, self._requests, self._replies = exchange, requests, replies
        self._waiting: queue.SimpleQueue[int] = queue.SimpleQueue()
        self._cancelled: set[int] = set()
        self._image: parcels.Parcel = {}
        self._job, self._percent = 0, 0

    def run(self) -> None:
        logging.getLogger("voxelflow").addHandler(self)
        threading.Thread(target=self._listen, daemon=True).start()
        self._send(pid=os.getpid())
        while True:
            self._job, self._percent = self._waiting.get(), 0
            self._send(**self._outcome())
            self._cancelled.discard(self._job)

    def emit(self, record: logging.LogRecord) -> None:
        self._send(note=record.getMessage(), code=getattr(record.msg, "code", ""))

    def _listen(self) -> None:
        with contextlib.suppress(OSError):
            for line in self._requests:
                verb, number = line.split()
                (self._cancelled.add if verb == b"cancel" else self._waiting.put)(int(number))
        parcels.discard(self._exchange)
        os._exit(0)

    def _send(self, **message: Any) -> None:
        with contextlib.suppress(OSError):  # Slicer has gone, and `_listen` is about to exit
            self._replies.write(json.dumps({"job": self._job, **message}).encode() + b"\n")
            self._replies.flush()

    def _report(self, fraction: float) -> None:
        if (percent := int(100 * fraction)) != self._percent:
            self._percent = percent
            self._send(progress=fraction)

    def _outcome(self) -> dict[str, Any]:
        try:
            parcels.write(self._exchange / f"reply-{self._job}", self._work())
        except Cancelled:
            return {"end": "cancelled"}
        except InputError as error:
            return {"end": "refused", "message": str(error), "code": error.code, "labels": error.labels}
        except MemoryError:
            self._image = {}
            return {"end": "out of memory"}
        except Exception as error:  # noqa: BLE001 - reported, and the worker lives on
            traceback.print_exc()
            return {"end": "failed", "message": f"{type(error).__name__}: {error}"}
        return {"end": "done"}

    def _work(self) -> parcels.Parcel:
        # Even a cancelled job delivers its image, which later jobs rely on.
        if (folder := self._exchange / f"image-{self._job}").exists():
            self._image = {}
            self._image = parcels.take(folder)
        request = parcels.take(self._exchange / f"request-{self._job}")
        if self._job in self._cancelled:
            raise Cancelled
        if request.pop("needs_image") and not self._image:
            raise MemoryError
        context = Context(self._image, self._report, lambda: self._job in self._cancelled)
        return find_task(request.pop("task"))(context, **request)
