"""The arguments of `interpolate` and `fill`."""

from pathlib import Path

from voxelflow.cli.arguments import LABEL_FILE, SCAN, VOLUME_FILE, Commands, add_scans, new_command
from voxelflow.slices.options import FillOptions, InterpolateOptions

AXES = ("k", "j", "i")


def add(commands: Commands) -> None:
    summary, run = "estimate slices between thick ones", "voxelflow.cli.slices:interpolate"
    command = new_command(commands, "interpolate", summary, run=run, options=InterpolateOptions)
    add_scans(command, "image", SCAN, output_name="image.nii.gz")
    add_argument = command.add_argument
    add_argument("-o", "--output", type=Path, help=VOLUME_FILE)
    add_argument("--axis", choices=AXES, help="the file's axis to refine; by default the coarsest")
    add_argument("--positions", type=float, nargs="+", metavar="MM", help="where each slice lies, if they are uneven")
    add_argument("--labels", type=Path, help="a label map or Slicer .seg.nrrd to carry along")
    add_argument("--labels-output", type=Path, help=f"where those labels go: {LABEL_FILE}")
    add_argument("--check", action="store_true", help="leave slices out in turn, and print each method's error")

    summary, run = "fill segments between the slices they were drawn on", "voxelflow.cli.slices:fill"
    command = new_command(commands, "fill", summary, run=run, options=FillOptions)
    add_scans(
        command, "labels", "a label map (0 where nothing is drawn) or a Slicer .seg.nrrd", output_name="labels.seg.nrrd"
    )
    add_argument = command.add_argument
    add_argument("--image", type=Path, help=f"{SCAN}; without it, only the drawn shapes count")
    add_argument("-o", "--output", type=Path, required=True, help=LABEL_FILE)
    add_argument("--axis", choices=AXES, help="the axis to fill along; by default it is found for each segment")
    add_argument("--channel", type=Path, action="append", default=[], help="another contrast; may be repeated")
    add_argument("--mask", type=Path, help="fill only where this file is non-zero")
    add_argument("--only", type=int, nargs="+", metavar="VALUE", help="the label values to fill; by default all")
