"""The arguments of `cord` and `train-cord`."""

from pathlib import Path

from voxelflow.cli.arguments import LABEL_FILE, SCAN, Commands, add_scans, new_command
from voxelflow.cord.options import CordOptions, TrainCordOptions


def add(commands: Commands) -> None:
    command = new_command(
        commands,
        "cord",
        "find the spinal cord, and its gray and white matter",
        run="voxelflow.cli.cord:run",
        options=CordOptions,
    )
    add_scans(command, "image", SCAN, output_name="labels.seg.nrrd")
    add_argument = command.add_argument
    add_argument("-o", "--output", type=Path, required=True, help=f"{LABEL_FILE}; 1 is white matter and 2 gray")
    add_argument("--table", type=Path, help="also save the areas of each slice (.csv)")
    add_argument("--channel", type=Path, action="append", default=[], help="another contrast; may be repeated")
    add_argument("--click", type=float, nargs=3, metavar=("I", "J", "K"), help="the indices of a voxel in the cord")
    add_argument("--mask", type=Path, help="the cord, where this file is non-zero; replaces the search")
    add_argument("--seeds", type=Path, help="strokes to follow: 1 is white matter, 2 gray, 3 outside the cord")
    add_argument(
        "--model",
        type=Path,
        action="append",
        default=[],
        help="a model from train-cord; several networks vote",
    )

    add_argument = new_command(
        commands,
        "train-cord",
        "learn a spinal cord model from segmented scans",
        run="voxelflow.cli.cord:train",
        options=TrainCordOptions,
    ).add_argument
    add_argument(
        "--case",
        type=Path,
        nargs="+",
        action="append",
        required=True,
        metavar="FILE",
        help="a scan, any further channels, and last its labels (1 white matter, 2 gray); may be repeated",
    )
    add_argument("-o", "--output", type=Path, required=True, help="the model file (.npz)")
    add_argument("--credit", default="", help="text to store in the model, such as the source of the scans")
    add_argument(
        "--subject",
        action="append",
        metavar="NAME",
        help="for mdgru: whom a case shows; once for each case, or not at all",
    )
    add_argument("--start", type=Path, help="for mdgru: a network to train further")
