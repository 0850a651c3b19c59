"""Labelled public scans, bent and recoloured so that their anatomy cannot be learnt by heart."""

import json

import numpy as np
import SimpleITK as sitk  # noqa: N813
import torch
from scipy import ndimage
from scipy.spatial.transform import Rotation

from stroke_prior.anatomy import VOXELS, add_structures, log_uniform, waves
from voxelflow.imaging.filters import blurred

# How often a scan of each folder is drawn. The hippocampus atlases are left out: their licence is share-alike.
FOLDERS = {"seeded": 1, "atlases_headneck": 0.1, "cord": 0.15, "cord_outlines": 0.08, "series": 0.4}
MOST_VOXELS = 650_000


class Scans:
    def __init__(self, data, leave_out=()):
        sources = json.loads((data / "SOURCES.json").read_text())
        excluded = {*(data / "test_cases.txt").read_text().split(), *leave_out}
        self.scans, weights = [], []
        for name, source in sources.items():
            folder, _, case = name.partition("/")
            if folder in FOLDERS and case not in excluded:
                found = list(_read(data / name))
                self.scans += found
                weights += [FOLDERS[folder] * (0.7 if "same_scan_as" in source else 1) / len(found)] * len(found)
        self.weights = np.divide(weights, sum(weights))

    def draw(self, rng):
        """An image whose contrasts are about 1, its labels and its spacing."""
        image, labels, spacing, boxes = self.scans[rng.choice(len(self.scans), p=self.weights)]
        image, labels, spacing = _bent(rng, image, labels, spacing, boxes[rng.integers(len(boxes))])
        if rng.random() < 0.4:  # another contrast
            knots = np.linspace(-4, 4, 9)
            image = np.interp(image, knots, np.cumsum(rng.normal(0.8, 0.7, 9))).astype(np.float32)
        for label in np.unique(labels[::2, ::2, ::2])[1:]:
            if rng.random() < 0.2:
                image += blurred(labels == label, 0.7, spacing / spacing.min()) * np.float32(rng.normal(0, 0.4))
        return image, labels, spacing * log_uniform(rng, 0.85, 1.18, 3)

    def draw_with_lesions(self, rng):
        """Generated structures in real surroundings."""
        image, _, _ = self.draw(rng)
        labels = np.zeros(image.shape, np.uint8)
        add_structures(rng, image, labels, rng.integers(2, 6))
        return image, labels, VOXELS.copy()


def _read(folder):
    files = [sitk.ReadImage(folder / f"{name}.nii.gz") for name in ("image", "labels")]
    images, labelled = map(sitk.GetArrayFromImage, files)
    spacing = np.array(files[0].GetSpacing()[2::-1])
    for image, labels in zip(*(each.reshape(-1, *each.shape[-3:]) for each in (images, labelled)), strict=True):
        if labels.any():
            boxes = [box for box in ndimage.find_objects(labels.astype(np.uint8)) if box]
            # Beyond the labelled slices of a cord or a heart the structure goes on unlabelled.
            kept = slice(None) if folder.parent.name in ("seeded", "atlases_headneck") else _labelled_slices(labels)
            near = image[ndimage.maximum_filter(labels > 0, 7)].astype(np.float32)
            low, middle, high = np.percentile(near, [10, 50, 90])
            scaled = ((image[kept] - middle) / (high - low) * 1.5).astype(np.float32)
            boxes = [box for box in ndimage.find_objects(labels[kept].astype(np.uint8)) if box]
            yield scaled, labels[kept].astype(np.float32), spacing / spacing.min(), boxes


def _labelled_slices(labels):
    return ndimage.find_objects((labels > 0).astype(np.uint8))[0][0]


def _bent(rng, image, labels, spacing, box):
    """A turned and warped window round `box`. Thick slices stay whole."""
    start, stop = np.array([(side.start, side.stop) for side in box]).T
    extent = (stop - start) * spacing
    sides = np.minimum(extent + max(extent.max(), 30) * rng.uniform(1, 2.5), image.shape * spacing)
    middle = ((start + stop) / 2 * spacing).clip(sides / 2, image.shape * spacing - sides / 2)
    step = log_uniform(rng, 0.75, 1.3)
    thick = spacing.max() > 2
    while True:
        steps = np.where(thick & (spacing > 2), np.maximum(spacing, step), step * spacing)
        if np.prod(shape := np.maximum((sides / steps).astype(int), 1)) <= MOST_VOXELS:
            break
        step *= 1.08
    turn = Rotation.from_rotvec(rng.normal(0, 0.35, 3) * (spacing == spacing.max() if thick else 1)).as_matrix()
    offsets = [
        ((axis - (n - 1) / 2) * s).astype(np.float32)
        for axis, n, s in zip(np.ogrid[*map(slice, shape)], shape, steps, strict=True)
    ]
    grid, strength = np.empty((*shape, 3), np.float32), rng.uniform(0, 0.07) * np.median(extent)
    for axis, row in enumerate(turn.astype(np.float32)):
        place = row[0] * offsets[0] + row[1] * offsets[1] + row[2] * offsets[2] + np.float32(middle[axis])
        if spacing[axis] <= 2:
            place += waves(rng, shape, max(0.6 * np.median(extent) / step, 8)) * np.float32(strength)
        grid[..., 2 - axis] = place * np.float32(2 / (image.shape[axis] * spacing[axis])) - 1

    def sampled(volume, mode):
        source = torch.from_numpy(volume)[None, None]
        return torch.nn.functional.grid_sample(source, torch.from_numpy(grid)[None], mode, "border", False)[
            0, 0
        ].numpy()

    return sampled(image, "bilinear"), sampled(labels, "nearest").astype(np.uint8), steps / steps.min()
