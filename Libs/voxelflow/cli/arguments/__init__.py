"""What each command takes: one module per family, each with an `add(commands)`. None imports anything heavy."""

import argparse
from pathlib import Path
from typing import Any, TypeAlias

from voxelflow.options import Options

Commands: TypeAlias = "argparse._SubParsersAction[Any]"

FILE_ENDINGS = (".nii.gz", ".nii", ".nrrd", ".mha", ".csv")  # of results, so not of a cohort's folder
SCAN = "a scan: NIfTI, NRRD, MHA, a picture, or a DICOM folder"
VOLUME_FILE = "a .nii.gz, .nii, .nrrd or .mha file"
LABEL_FILE = "a .nii.gz, .nii, .nrrd, .seg.nrrd or .mha file"


def new_command(
    commands: Commands, name: str, summary: str, *, run: str, options: type[Options]
) -> argparse.ArgumentParser:
    """A command with a flag for each option. `run` is the `module:function` that takes the parsed arguments."""
    command: argparse.ArgumentParser = commands.add_parser(name, help=summary)
    command.set_defaults(run=run, options=options)
    command.add_argument("-q", "--quiet", action="store_true", help="show no progress bar or summary")
    group = command.add_argument_group("settings")
    for option_name, option in options.declared():
        kind: dict[str, Any] = {"type": type(option.default), "metavar": option.unit.upper() or "N"}
        if option.or_label:
            kind = {"metavar": "VALUE|NAME"}
        elif option.choices:
            kind = {"choices": option.choices}
        elif isinstance(option.default, bool):
            kind = {"action": argparse.BooleanOptionalAction}
        flag = f"--{option_name.replace('_', '-')}"
        group.add_argument(flag, default=option.default, help=f"{option.help} Default: {option.default}.", **kind)
    return command


def add_scans(
    command: argparse.ArgumentParser, name: str, meaning: str, *, output_name: str, has_parts: bool = False
) -> None:
    """The first argument: one scan, which the runner finds under `name`, or a cohort.

    `has_parts` means that several files make up one scan, unless `--each` is given.
    """
    command.set_defaults(scan_argument=name, scan_has_parts=has_parts, output_name=output_name)
    command.add_argument("scans", metavar=name, type=Path, nargs="+", help=meaning)
    group = command.add_argument_group(
        "many scans",
        f"Give several files for '{name}' and a folder for -o. "
        "In other paths, {folder} and {name} stand for each scan's.",
    )
    if has_parts:
        group.add_argument("--each", action="store_true", help="take each file as a scan of its own")
    else:
        group.add_argument(
            "--output-name", metavar="NAME", help=f"the file in each scan's folder; default {output_name}"
        )
    sharing = group.add_mutually_exclusive_group()
    sharing.add_argument("--jobs", type=int, metavar="N", help="work on this many scans at once")
    sharing.add_argument("--scheduler", metavar="ADDRESS", help="use a Dask cluster that sees the same files")
