"""Rebuild the shipped cord model. Usage: train_default_cord.py DATA"""

import sys
from pathlib import Path

import score
import voxelflow
from voxelflow.cord.model import DEFAULT_PATH

CREDIT = (
    "Trained on the gray matter dictionary of the Spinal Cord Toolbox (S. Dupont, J. Cohen-Adad et al., NeuroPoly), "
    "github.com/spinalcordtoolbox/spinalcordtoolbox at 16c1b50, data/gm_model/dictionary_slices.pklz.\n\n"
)

if __name__ == "__main__":
    folder = Path(sys.argv[1], "cord_training")
    licence = (folder / "LICENSE.txt").read_text("utf-8")
    voxelflow.train_cord([score.read(folder, "image", "labels")], credit=CREDIT + licence).save(DEFAULT_PATH)
