"""Trains the default model of the spinal cord."""

import voxelflow
from public_scans import arguments, for_training, read
from voxelflow.cord.model import DEFAULT_PATH

CREDIT = (
    "Trained on the gray matter dictionary of the Spinal Cord Toolbox (S. Dupont, J. Cohen-Adad et al., NeuroPoly), "
    "github.com/spinalcordtoolbox/spinalcordtoolbox at 16c1b50, data/gm_model/dictionary_slices.pklz.\n\n"
)

if __name__ == "__main__":
    given = arguments(__doc__, DEFAULT_PATH)
    (folder,) = (given.data / name for name in for_training(given.data, ["cord_training"]))
    licence = (folder / "LICENSE.txt").read_text("utf-8")
    voxelflow.train_cord([read(folder, "image", "labels")], credit=CREDIT + licence).save(given.output)
