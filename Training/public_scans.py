"""The scans that fitting may see, and the arguments of the commands that fit."""

import argparse
import json
from pathlib import Path

from voxelflow.io import read_image


def arguments(description, shipped):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, required=True, help="the folder with SOURCES.json and test_cases.txt")
    parser.add_argument("--output", type=Path, default=shipped, help="by default, the file that the library ships")
    return parser.parse_args()


def for_training(data, names):
    """Those of `names` that are no test case, and share no scan with one."""
    sources = json.loads((data / "SOURCES.json").read_bytes())

    def scan(name):
        return Path(sources.get(name, {}).get("same_scan_as", name)).name

    tests = set((data / "test_cases.txt").read_text("utf-8").split())
    tests |= {scan(name) for name in sources if Path(name).name in tests}
    return [name for name in names if not {Path(name).name, scan(name)} & tests]


def read(folder, *names):
    """The named volumes of a case, then their spacing."""
    images = [read_image(folder / f"{name}.nii.gz") for name in names]
    return *(image.voxels for image in images), images[0].spacing
