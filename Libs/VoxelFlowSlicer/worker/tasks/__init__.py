"""What the worker can do. The task "family.name" is the function `name` in this package's file `family`.

Each takes a `Context` and a parcel's entries, and returns a parcel. A tool's warm-up is a task too.
"""

import importlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from VoxelFlowSlicer.worker.parcels import Parcel


@dataclass(frozen=True)
class Context:
    """`image` holds `channels` and `spacing`. What a task adds to it lasts until another image arrives."""

    image: Parcel
    progress: Callable[[float], None]
    cancel: Callable[[], bool]

    @property
    def hooks(self) -> dict[str, Any]:
        """The keywords that let a library call report and be cancelled."""
        return {"progress": self.progress, "cancel": self.cancel}


def find_task(task: str) -> Callable[..., Parcel]:
    family, name = task.split(".")
    return getattr(importlib.import_module(f"{__name__}.{family}"), name)


def hints_of(result: Any) -> Parcel:
    """The entries of a reply that `Edit.noting` reads."""
    places = {hint: hint.voxel for hint in result.hints if hint.voxel}
    return {"hints": result.hints, "places": places}


def device_of(result: Any) -> Parcel:
    """The entries of a reply that fill the panels' device line."""
    return {"device": result.device, "device_reason": result.device_reason}
