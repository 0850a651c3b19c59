"""What BIDS sidecars and dcm2niix's file names say about a scan."""

import json
import math
import os
import re
from pathlib import Path
from typing import Any

from voxelflow.errors import InputError

ECHO_IN_NAME = re.compile(r"(?:_e|echo-?)(\d+)(?=[_.])", re.IGNORECASE)
# How each part is marked in a file's name. In an image type it is its word, or that word's first letter.
PARTS = {
    "phase": r"_ph\.|_part-phase|_phase(diff|[12])\.",
    "imaginary": r"_imaginary\.|_part-imag",
    "real": r"_real\.|_part-real",
    "magnitude": r"_part-mag|_magnitude[12]\.",
}


def part_of(image_type: object, name: str = "") -> str:
    """A key of `PARTS`, or nothing."""
    words = re.findall(r"\w+", str(image_type).lower())
    found = [part for part in PARTS if part in words] + [part for part in PARTS if part[0] in words]
    return next(iter(found or [part for part, mark in PARTS.items() if re.search(mark, name)]), "")


def sidecars_of(path: Path) -> list[Path]:
    """Those that apply to a file, from the most general to its own: BIDS lets it inherit from the folders above."""
    path = Path(os.path.abspath(path))  # noqa: PTH100 - a link keeps its own neighbours
    stem, folders = Path(re.sub(r"(?i)\.gz$", "", path.name)).stem, path.parents
    *entities, suffix = stem.split("_")
    roots = [n + 1 for n, folder in enumerate(folders) if folder.name in entities and folder.name.startswith("sub-")]
    roots = roots or [n for n, folder in enumerate(folders) if os.path.isfile(folder / "dataset_description.json")]  # noqa: PTH113
    inherited = [
        file
        for folder in (folders[roots[0] :: -1] if roots else ())
        for file in sorted(folder.glob("*.json"), key=lambda file: file.name.count("_"))
        if file.stem.split("_")[-1] == suffix and {*file.stem.split("_")[:-1]} <= {*entities}
    ]
    return list(filter(os.path.isfile, dict.fromkeys([*inherited, path.parent / f"{stem}.json"])))


def read_sidecars(path: Path) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for sidecar in sidecars_of(path):
        try:
            fields |= json.loads(sidecar.read_bytes())
        except (OSError, ValueError, TypeError, RecursionError) as error:
            raise InputError(f"Cannot read {sidecar}: {error}. Mend it or move it away.") from error
    return fields


def echo_times(fields: dict[str, Any], path: Path, *, alone: bool) -> tuple[float, ...] | None:
    """In milliseconds. A file that is not `alone` is one echo among others."""
    own = fields.get("EchoTime")
    try:
        if {"EchoTime1", "EchoTime2"} <= fields.keys() and (own is None or (alone and _is_difference(fields, path))):
            seconds = [float(fields["EchoTime2"]) - float(fields["EchoTime1"])]
        elif own is None:
            return None
        else:
            seconds = [*map(float, own if isinstance(own, list) else [own])]
    except (ValueError, TypeError):
        seconds = [math.nan]
    if not all(0 < time < 1 for time in seconds):
        raise InputError(f"The echo time in the sidecar of {path} must be a number of seconds between 0 and 1.")
    return tuple(round(1000 * time, 6) for time in seconds)


def _is_difference(fields: dict[str, Any], path: Path) -> bool:
    """dcm2niix gives every Siemens phase the first two times. A field map is a second echo that has no first."""
    first = path.with_name(ECHO_IN_NAME.sub(lambda echo: echo[0].removesuffix(echo[1]) + "1", path.name))
    is_echo = re.search(r"_echo-|_phase[12]\.", path.name) or (first != path and first.exists())
    is_mapping = "fm" in str(fields.get("SequenceName", "fm")) and fields["EchoTime"] == fields["EchoTime2"]
    return "phasediff" in path.name or (is_mapping and not is_echo)
