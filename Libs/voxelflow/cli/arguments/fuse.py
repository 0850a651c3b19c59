"""The arguments of `fuse`."""

from pathlib import Path

from voxelflow.atlas.options import AtlasOptions
from voxelflow.cli.arguments import LABEL_FILE, SCAN, Commands, add_scans, new_command


def add(commands: Commands) -> None:
    command = new_command(
        commands, "fuse", "label a scan from labelled atlases", run="voxelflow.cli.fuse:run", options=AtlasOptions
    )
    add_scans(command, "image", SCAN, output_name="labels.seg.nrrd")
    add_argument = command.add_argument
    add_argument("-o", "--output", type=Path, required=True, help=LABEL_FILE)
    add_argument(
        "--atlas",
        type=Path,
        nargs="+",
        action="append",
        default=[],
        metavar="FILE",
        help="an atlas's image, its other channels if any, and its labels; may be repeated",
    )
    add_argument("--atlases", type=Path, metavar="FOLDER", help="holds a folder per atlas, with image* and labels*")
    add_argument("--channel", type=Path, action="append", default=[], help="another contrast; may be repeated")
    add_argument("--model", type=Path, help="a label model (JSON) with names, groups and weights")
    add_argument("--preview", type=Path, help="also save a picture of the result (.png)")
    add_argument("--uncertainty", type=Path, help="also save the uncertainty map")
