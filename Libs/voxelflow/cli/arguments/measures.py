"""The arguments of `combine` and `compare`."""

from pathlib import Path

from voxelflow.cli.arguments import SCAN, VOLUME_FILE, Commands, add_scans, new_command
from voxelflow.measures.options import CombineOptions
from voxelflow.options import RunOptions


def add(commands: Commands) -> None:
    command = new_command(
        commands,
        "combine",
        "weigh channels for the best contrast between two tissues",
        run="voxelflow.cli.combine:run",
        options=CombineOptions,
    )
    add_scans(command, "image", f"{SCAN}; the volumes of a 4-D file are its channels", output_name="combined.nii.gz")
    add_argument = command.add_argument
    add_argument("labels", type=Path, help="the painted tissues: a label map or a Slicer .seg.nrrd")
    add_argument("-o", "--output", type=Path, required=True, help=VOLUME_FILE)
    add_argument("--channel", type=Path, action="append", default=[], help="another contrast; may be repeated")
    add_argument("--tissues", type=int, nargs=2, metavar=("BRIGHT", "DARK"), help="their label values")
    add_argument("--noise", type=int, metavar="LABEL", help="measure noise in this label, not within the tissues")
    add_argument("--table", type=Path, help="also save the weights and CNRs (.csv)")

    command = new_command(
        commands,
        "compare",
        "measure how well two segmentations agree",
        run="voxelflow.cli.compare:run",
        options=RunOptions,
    )
    add_scans(command, "segments", "a label map or a Slicer .seg.nrrd", output_name="agreement.csv")
    add_argument = command.add_argument
    add_argument("reference", type=Path, help="the one to compare it with")
    add_argument("-o", "--output", type=Path, help="also save the table (.csv)")
