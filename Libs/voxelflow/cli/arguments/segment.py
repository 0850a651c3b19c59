"""The arguments of `segment` and `refine`."""

from pathlib import Path

from voxelflow.cli.arguments import LABEL_FILE, SCAN, Commands, add_scans, new_command
from voxelflow.options import RefineOptions, SegmentOptions


def add(commands: Commands) -> None:
    for name, summary, options, marks, meaning in (
        ("segment", "grow strokes into a segmentation", SegmentOptions, "seeds", "0 is unmarked"),
        ("refine", "snap existing segments to the image", RefineOptions, "segments", "0 is the background"),
    ):
        command = new_command(commands, name, summary, run="voxelflow.cli.segment:run", options=options)
        add_scans(command, "image", SCAN, output_name="labels.seg.nrrd")
        add_argument = command.add_argument
        add_argument("labels", metavar=marks, type=Path, help=f"a label map ({meaning}) or a Slicer .seg.nrrd")
        add_argument("-o", "--output", type=Path, required=True, help=LABEL_FILE)
        add_argument("--channel", type=Path, action="append", default=[], help="another contrast; may be repeated")
        add_argument("--mask", type=Path, help="label only where this file is non-zero")
        add_argument("--model", type=Path, help="a label model (JSON) with groups, weights and star shapes")
        add_argument("--preview", type=Path, help="also save a picture of the result (.png)")
        add_argument("--uncertainty", type=Path, help="also save the uncertainty map")
