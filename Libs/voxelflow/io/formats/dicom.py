"""A DICOM series as volumes: its frames by position, echo and time."""

import dataclasses
from pathlib import Path

import numpy as np
from scipy import ndimage

from voxelflow.hints import Hint
from voxelflow.io.formats import FormatError, itk
from voxelflow.io.formats.dicom_frames import Plane, datasets, frames
from voxelflow.io.image import LPS, Admit, Image
from voxelflow.slices.plan import is_even

PLACING_TAGS = ("ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing")
SAME_PLACE_MM = 0.01
ROUNDED_PIXELS = 0.25  # a smaller shift within the plane comes from rounded positions, not from a tilt


def read(path: Path, admit: Admit, part: str) -> Image:
    """`part` chooses in a series that holds several, such as magnitude and phase."""
    files = datasets(path)
    first = files[0]
    admit((sum(int(data.get("NumberOfFrames") or 1) for data in files), first.Rows, first.Columns), 4)
    is_slice = all(map(first.get, PLACING_TAGS)) and int(first.get("NumberOfFrames") or 1) == 1
    if len(files) == 1 and not is_slice and "PerFrameFunctionalGroupsSequence" not in first:
        return itk.read(Path(first.filename), admit)  # a radiograph, a dose or a loop
    found = [frame for _ in range(len(files)) for frame in frames(files.pop(), admit)]
    parts = sorted({frame.part for frame in found})
    if len(parts) > 1 and part not in parts:
        raise FormatError(f"the series mixes {' and '.join(p or 'other' for p in parts)} images; give one kind")
    found = [frame for frame in found if len(parts) == 1 or frame.part == part]
    image, times = _volumes(found, path), sorted({frame.echo_time / 1000 for frame in found})
    # The phase of a Siemens field map is a difference, of echoes whose times it does not give.
    is_difference = len(times) == 1 and "fm2d" in str(first.get("SequenceName"))
    fields = {"ImageType": found[0].part, "EchoTime": times if all(times) and not is_difference else None}
    return dataclasses.replace(image, fields=fields | {"parts": parts})


def _volumes(found: list[Plane], path: Path) -> Image:
    steps, shape = found[0].steps, found[0].pixels.shape
    if any(frame.pixels.shape != shape or not np.allclose(frame.steps, steps, atol=1e-3) for frame in found):
        raise FormatError("its slices differ in size, pixel spacing or orientation; take out any other stacks")
    if not np.cross(*steps).any():
        raise FormatError("its orientation or pixel spacing is zero, so its place is unknown")
    normal = np.cross(*steps) / np.linalg.norm(np.cross(*steps))
    found = sorted(found, key=lambda frame: frame.corner @ normal)
    starts = np.flatnonzero(np.diff([frame.corner @ normal for frame in found], prepend=-np.inf) > SAME_PLACE_MM)
    places = [sorted(place, key=lambda f: (f.echo_time, f.order)) for place in np.split(np.array(found), starts[1:])]
    times = [frame.echo_time for frame in places[0]]
    if any([frame.echo_time for frame in place] != times for place in places) and len(found) > len(places):
        raise FormatError("its volumes or echoes do not have the same slices; some files are missing or there twice")
    voxels = np.array([[frame.pixels for frame in volume] for volume in zip(*places, strict=True)])
    axes = np.c_[steps.T, normal]
    offsets = np.linalg.solve(axes, np.array([place[0].corner - places[0][0].corner for place in places]).T).T
    start, hints, depths = np.zeros(2), [], offsets[:, 2]
    if abs(offsets[:, :2]).max() > ROUNDED_PIXELS:
        start = np.floor(offsets[:, :2].min(0) + 1e-3)
        voxels = _upright(voxels, offsets[:, 1::-1] - start[::-1])
        text = "The slices in {path} are tilted, and were shifted within their planes onto an upright grid."
        hints.append(Hint(text, "tilt-corrected", path=path))
    if voxels.min() >= -(2**15) and voxels.max() < 2**15 and np.array_equal(voxels, voxels.round()):
        voxels = voxels.astype(np.int16)
    affine = np.eye(4)
    affine[:3, :3] = axes * [1, 1, depths[-1] / (len(depths) - 1) if len(depths) > 1 else found[0].thickness]
    affine[:3, 3] = places[0][0].corner + start @ steps
    if has_colours := len(shape) == 3:
        voxels = np.moveaxis(voxels, 2, 1)
    elif len({times.count(time) for time in times}) == 1:  # (repeats, echoes, k, j, i)
        voxels = voxels.reshape(len({*times}), -1, *voxels.shape[1:]).swapaxes(0, 1)
    positions = None if len(depths) < 3 or is_even(depths) else depths
    return Image(voxels, LPS @ affine, channels=has_colours and len(times) == 1, positions=positions, hints=hints)


def _upright(voxels: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    """Each slice moved by its (j, i) pixels, on a grid that holds them all. Tools take no sheared grid."""
    margins = [(0, 0)] * (voxels.ndim - 2) + [(0, n) for n in np.ceil(shifts.max(0) - 1e-3).astype(int)]
    lowest = voxels.min()
    grown = np.pad(voxels, margins, constant_values=lowest)
    for volume, k, *colour in np.ndindex(grown.shape[:-2]):
        plane = grown[volume, k, *colour]
        plane[:] = ndimage.shift(plane, shifts[k], order=1, mode="grid-constant", cval=lowest)
    return grown
