"""Failures that are not the input's fault, and what to tell the user."""

from voxelflow.errors import InputError
from VoxelFlowSlicer.i18n import tr as _


class WorkerError(RuntimeError):
    """The worker could not be installed or started, or it failed. The message says what to do."""


class DeclinedError(WorkerError):
    """The user said no to an installation."""


EXPECTED = (InputError, WorkerError, MemoryError)


def explained(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return _("Slicer has too little memory for this. Crop or resample the volume, then try again.")
    return str(error)
