"""Files made and placed by other libraries than the code under test."""

import numpy as np
import SimpleITK as sitk  # noqa: N813

from voxelflow.io import Segments, write_segments

LPS = np.diag([-1, -1, 1, 1])


def index_to_lps(image):
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = np.reshape(image.GetDirection(), (3, 3)) * image.GetSpacing(), image.GetOrigin()
    return matrix


def read_by_itk(path):
    """The voxels, and their matrix to RAS."""
    image = sitk.ReadImage(path)
    return sitk.GetArrayFromImage(image), LPS @ index_to_lps(image)


def write_segmentation(labels, segments, grid, path):
    """On the grid of a SimpleITK image."""
    write_segments(Segments(labels[None], LPS @ index_to_lps(grid), segments), path)
