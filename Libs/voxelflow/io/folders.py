"""Folders of labelled scans. Needs no image library, so a panel can use it directly."""

from pathlib import Path

from voxelflow.errors import InputError
from voxelflow.hints import Hint

SUFFIXES = (".nii.gz", ".nii", ".nrrd", ".mha")
NIFTI_SUFFIXES = (".nii", ".nii.gz", ".hdr", ".hdr.gz", ".img", ".img.gz", ".mgz", ".mgh")
TIFF_SUFFIXES = (".tif", ".tiff", ".lsm")
PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", *TIFF_SUFFIXES)
READABLE = (*SUFFIXES, *PICTURE_SUFFIXES, ".nhdr", ".mhd", ".mgz")


def atlas_files(folder: Path) -> tuple[list[list[Path]], list[Hint]]:
    """For each folder within `folder`, its images and then its label map; and hints."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder.")
    library, hints = [], []
    for case in sorted(path for path in folder.glob("[!.]*") if path.is_dir()):
        scans, labels = (
            sorted(path for path in case.glob(pattern) if path.is_dir() or path.name.lower().endswith(READABLE))
            for pattern in ("image*", "labels*")
        )
        if not scans and not labels:  # such as a folder for results
            hints.append(Hint("{folder} holds no image* or labels*, and is not an atlas.", "not-an-atlas", folder=case))
        elif not scans or len(labels) != 1:
            raise InputError(f"{case} must hold an image named image* and one label map named labels*.")
        else:
            library.append([*scans, *labels])
    if not library:
        raise InputError(f"{folder} must hold a folder for each atlas, with files named image* and labels*.")
    return library, hints
