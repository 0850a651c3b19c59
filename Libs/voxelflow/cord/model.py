"""Trained models, and their file: NumPy's .npz, read without pickle."""

import contextlib
import functools
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from voxelflow.cord.gray import SAMPLE_LENGTH
from voxelflow.cord.mdgru.network import weight_shapes
from voxelflow.cord.mdgru.views import channel_count, input_count
from voxelflow.cord.outline import RAYS
from voxelflow.cord.ppca import Ppca
from voxelflow.errors import InputError
from voxelflow.files import replacing

FORMAT, VERSION = "voxelflow-cord-model", 1
PPCA, MDGRU, CHECKPOINT = "ppca", "mdgru", "mdgru-checkpoint"  # the kinds of file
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
        outline, gray = (np.vstack([part.mean, part.modes]) for part in (self.outline, self.gray))
        write_arrays(
            path, PPCA, {"credit": self.credit, "slice_count": self.slice_count, "outline": outline, "gray": gray}
        )


@dataclass(frozen=True, eq=False)
class CordNetwork:
    """An MD-GRU. `validation_dice` is of the gray matter of the subjects kept out of training, if there were any."""

    weights: dict[str, np.ndarray] = field(repr=False)
    slice_count: int
    validation_dice: float | None = None
    credit: str = ""

    @property
    def channels(self) -> int:
        return channel_count(self.weights["residual0"].shape[1])

    def save(self, path: str | PathLike[str]) -> None:
        scores = {} if self.validation_dice is None else {"validation_dice": self.validation_dice}
        write_arrays(path, MDGRU, {"credit": self.credit, "slice_count": self.slice_count, **scores, **self.weights})


ModelSource = CordModel | CordNetwork | str | PathLike[str]


def write_arrays(path: str | PathLike[str], kind: str, arrays: Mapping[str, Any]) -> None:
    with replacing(Path(path)) as temporary, temporary.open("wb") as file:
        np.savez_compressed(file, **{"format": FORMAT, "version": VERSION, "kind": kind, **arrays})


@contextlib.contextmanager
def read_arrays(path: str | PathLike[str], noun: str) -> Iterator[dict[str, np.ndarray]]:
    """What goes wrong in making sense of the arrays is also blamed on the file."""
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MAX_BYTES:
                raise InputError(f"it unpacks to more than {MAX_BYTES / 1e6:g} MB, which no {noun} does.")
        with np.load(path, allow_pickle=False) as stored:
            if str(stored["format"]) != FORMAT:
                raise ValueError(FORMAT)
            if (version := int(stored["version"])) != VERSION:
                raise InputError(f"it has version {version}, and this VoxelFlow reads {VERSION}; update VoxelFlow.")
            yield dict(stored)
    except InputError as error:
        raise InputError(f"Cannot use {path}: {error}") from error
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error
    except (ValueError, TypeError, KeyError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path} is damaged or is not a {noun}; make a new one with train-cord.") from error


def load_cord_model(path: str | PathLike[str]) -> CordModel | CordNetwork:
    with read_arrays(path, "cord model") as stored:
        if (kind := str(stored["kind"])) == CHECKPOINT:
            raise InputError("it is a checkpoint; repeat its train-cord command to finish the model.")
        if kind not in (PPCA, MDGRU):
            raise InputError(f"it is of kind {kind!r}, which this VoxelFlow does not know; update VoxelFlow.")
        return _shape_model(stored) if kind == PPCA else _network(stored)


def model_of(source: object) -> CordModel | CordNetwork:
    if isinstance(source, str | PathLike):
        return load_cord_model(source)
    if isinstance(source, CordModel | CordNetwork):
        return source
    raise InputError(f"The model is a {type(source).__name__}; give the result of train_cord, or the path of its file.")


@functools.cache
def default_model() -> CordModel:
    with read_arrays(DEFAULT_PATH, "cord model") as stored:
        return _shape_model(stored)


def _network(stored: dict[str, np.ndarray]) -> CordNetwork:
    width, inputs = stored["residual0"].shape
    shapes = weight_shapes(input_count(max(channel_count(inputs), 1)), max(width, 1))
    if any(stored[name].shape != shape or not (abs(stored[name]) < 1e4).all() for name, shape in shapes.items()):
        raise ValueError(shapes)
    weights = {name: stored[name].astype(np.float32, casting="same_kind") for name in shapes}
    dice = float(stored["validation_dice"]) if "validation_dice" in stored else None
    return CordNetwork(weights, int(stored["slice_count"]), dice, str(stored["credit"]))


def _shape_model(stored: dict[str, np.ndarray]) -> CordModel:
    outline, gray = _ppca(stored["outline"], RAYS), _ppca(stored["gray"], SAMPLE_LENGTH)
    return CordModel(outline, gray, int(stored["slice_count"]), str(stored["credit"]))


def _ppca(rows: np.ndarray, length: int) -> Ppca:
    if rows.shape[1:] != (length,) or not 2 <= len(rows) <= MAX_MODES + 1 or not (abs(rows) < 1e4).all():
        raise ValueError(rows.shape)
    return Ppca(rows[0], rows[1:])
