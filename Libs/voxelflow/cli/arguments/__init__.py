"""What each command takes: one module per family, each with an `add(commands)`. None imports anything heavy."""

import argparse
from typing import Any, TypeAlias

from voxelflow.options import Options

Commands: TypeAlias = "argparse._SubParsersAction[Any]"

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
        if option.choices:
            kind = {"choices": option.choices}
        elif isinstance(option.default, bool):
            kind = {"action": argparse.BooleanOptionalAction}
        flag = f"--{option_name.replace('_', '-')}"
        group.add_argument(flag, default=option.default, help=f"{option.help} Default: {option.default}.", **kind)
    return command
