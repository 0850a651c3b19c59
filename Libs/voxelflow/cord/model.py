"""A trained model, and its file: NumPy's .npz, read without pickle."""

import functools
import zipfile
import zlib
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path

import numpy as np

from voxelflow.cord.gray import SAMPLE_LENGTH
from voxelflow.cord.outline import RAYS
from voxelflow.cord.ppca import Ppca
from voxelflow.errors import InputError
from voxelflow.files import replacing

FORMAT, VERSION, KIND = "voxelflow-cord-model", 1, "ppca"
DEFAULT_PATH = Path(__file__).with_name("default_model.npz")
MAX_BYTES = 20e6
MAX_MODES = 500


@dataclass(frozen=True, eq=False)
class CordModel:
    """The cord's outlines, its gray matter's appearance, and whom to credit for the data."""

    outline: Ppca = field(repr=False)
    gray: Ppca = field(repr=False)
    slice_count: int
    credit: str = ""

    def save(self, path: str | PathLike[str]) -> None:
        with replacing(Path(path)) as temporary, temporary.open("wb") as file:
            np.savez_compressed(
                file,
                format=FORMAT,
                version=VERSION,
                kind=KIND,
                credit=self.credit,
                slice_count=self.slice_count,
                outline=np.vstack([self.outline.mean, self.outline.modes]),
                gray=np.vstack([self.gray.mean, self.gray.modes]),
            )


def load_cord_model(path: str | PathLike[str]) -> CordModel:
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MAX_BYTES:
                raise InputError(f"it unpacks to more than {MAX_BYTES / 1e6:g} MB, which no cord model does.")
        with np.load(path, allow_pickle=False) as stored:
            return _model(dict(stored))
    except InputError as error:
        raise InputError(f"Cannot use {path}: {error}") from error
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error
    except (ValueError, TypeError, KeyError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path} is damaged or is not a cord model; make one with train-cord.") from error


@functools.cache
def default_model() -> CordModel:
    return load_cord_model(DEFAULT_PATH)


def _model(stored: dict[str, np.ndarray]) -> CordModel:
    if str(stored["format"]) != FORMAT:
        raise ValueError(FORMAT)
    if (found := (int(stored["version"]), str(stored["kind"]))) != (VERSION, KIND):
        raise InputError(
            f"it has version {found[0]} and kind {found[1]!r}, and this VoxelFlow reads version {VERSION} of kind "
            f"{KIND!r}; update VoxelFlow."
        )
    outline, gray = _ppca(stored["outline"], RAYS), _ppca(stored["gray"], SAMPLE_LENGTH)
    return CordModel(outline, gray, int(stored["slice_count"]), str(stored["credit"]))


def _ppca(rows: np.ndarray, length: int) -> Ppca:
    if rows.shape[1:] != (length,) or not 2 <= len(rows) <= MAX_MODES + 1 or not (abs(rows) < 1e4).all():
        raise ValueError(rows.shape)
    return Ppca(rows[0], rows[1:])
