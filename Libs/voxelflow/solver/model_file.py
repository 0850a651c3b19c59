"""The label model as versioned JSON. Needs no numba, so that Slicer can import it."""

import dataclasses
import json
from collections import Counter
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from voxelflow.errors import InputError
from voxelflow.files import replacing
from voxelflow.solver.model import Group, Label, LabelModel

FORMAT, VERSION = "voxelflow-label-model", 1
LABEL_KEYS = ("value", "name", "color", "smoothness", "bias")
GROUP_KEYS = ("labels", "name", "value", "smoothness", "weights", "star", "star_center")


def model_to_json(model: LabelModel) -> str:
    for group in model.groups:
        if group.star_metric is not None or not np.isscalar(group.smoothness):
            raise InputError(f"The group {group.name or group.labels} holds a field, which a model file cannot store.")
    content = {
        "format": FORMAT,
        "version": VERSION,
        "labels": [_entry(label, LABEL_KEYS) for label in model.labels],
        "groups": [_entry(group, GROUP_KEYS) for group in model.groups],
    }
    return json.dumps(content, indent=2, ensure_ascii=False) + "\n"


def model_from_json(text: str | bytes) -> LabelModel:
    try:
        content = json.loads(text, object_pairs_hook=_without_repeats)
    except InputError:
        raise
    except (ValueError, RecursionError) as error:
        raise InputError(f"The label model is not valid JSON: {error}.") from error
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise InputError(f'This is not a label model: it needs "format": "{FORMAT}".')
    if type(content.get("version")) is not int:
        raise InputError(f'The label model needs "version": {VERSION}, a number without quotes.')
    if content["version"] != VERSION:
        raise InputError(
            f"The label model has version {content.get('version')!r} and this VoxelFlow reads version {VERSION}; "
            "if it comes from a later release, update VoxelFlow."
        )
    _check_keys("the label model", content, ("format", "version", "labels", "groups"))
    model = LabelModel(_items(content, "groups", Group, GROUP_KEYS), _items(content, "labels", Label, LABEL_KEYS))
    for group in model.groups:
        group.plain_smoothness()
    return model


def save_model(model: LabelModel, path: str | PathLike[str]) -> None:
    text = model_to_json(model)
    with replacing(Path(path)) as temporary:
        temporary.write_text(text, encoding="utf-8")


def load_model(path: str | PathLike[str]) -> LabelModel:
    try:
        return model_from_json(Path(path).read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except InputError as error:
        raise error.within(path=str(path)) from error


def _entry(item: Label | Group, keys: tuple[str, ...]) -> dict[str, Any]:
    defaults = {field.name: field.default for field in dataclasses.fields(item)}
    values = {key: getattr(item, key) for key in keys}
    plain = {key: value if isinstance(value, str) else np.asarray(value).tolist() for key, value in values.items()}
    return {key: value for key, value in plain.items() if value != defaults[key]}


def _items(content: dict[str, Any], name: str, kind: type, keys: tuple[str, ...]) -> list[Any]:
    entries = content.get(name, [])
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise InputError(f'"{name}" must be a list of objects.')
    for number, entry in enumerate(entries, 1):
        _check_keys(f'entry {number} of "{name}"', entry, keys)
        if keys[0] not in entry:
            raise InputError(f'Entry {number} of "{name}" lacks "{keys[0]}".')
        if not isinstance(text := entry.get("name", ""), str) or text != text.encode(errors="replace").decode():
            raise InputError(f'The name in entry {number} of "{name}" must be text, in quotes.')
    return [kind(**entry) for entry in entries]


def _check_keys(where: str, entry: dict[str, Any], keys: tuple[str, ...]) -> None:
    if unknown := [key for key in entry if key not in keys]:
        raise InputError(f"Unknown key {unknown[0]!r} in {where}; the keys are {', '.join(keys)}.")


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if repeated := [key for key, count in Counter(key for key, _ in pairs).items() if count > 1]:
        raise InputError(f"The key {repeated[0]!r} appears twice in one object.")
    return dict(pairs)
