"""The arguments of `phase`."""

from pathlib import Path

from voxelflow.cli.arguments import Commands, add_scans, new_command
from voxelflow.phase.options import MAPS, PhaseOptions


def add(commands: Commands) -> None:
    summary = "turn MRI phase into local phase and a susceptibility-weighted image"
    command = new_command(commands, "phase", summary, run="voxelflow.cli.phase:run", options=PhaseOptions)
    meaning = "phase or complex values: a 2-D to 5-D file, or one for each echo"
    add_scans(command, "phase", meaning, output_name="", has_parts=True)
    add_argument = command.add_argument
    add_argument("-o", "--output", type=Path, required=True, help="a folder for the maps")
    add_argument("-m", "--magnitude", type=Path, nargs="+", default=[], help="the magnitude, in the same form")
    add_argument("--imaginary", type=Path, nargs="+", default=[], help="imaginary parts; the first files are then real")
    add_argument("--mask", type=Path, help="filter only where this file is non-zero; made from the magnitude otherwise")
    add_argument("--echo-times", type=float, nargs="+", metavar="MS", help="overrides those in BIDS sidecars")
    add_argument("--maps", nargs="+", choices=MAPS, help="what to save; by default all that the input allows")
    add_argument("--format", choices=("nii.gz", "nii", "nrrd"), default="nii.gz", help="Default: nii.gz.")
