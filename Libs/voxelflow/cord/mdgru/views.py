"""What the network sees: a square in the cord's own frame, high-pass filtered. Stored weights depend on it."""

import numpy as np
from scipy import ndimage

from voxelflow.cord.frames import Frames
from voxelflow.cord.gray import details_of
from voxelflow.cord.outline import Outlines
from voxelflow.cord.patches import Patches, interpolate

SIDE, EXTENT = 36, 1.17  # pixels, and the cord's radii from the centre to the edge
GRID = np.array(np.meshgrid(*[np.linspace(-EXTENT, EXTENT, SIDE)] * 2, indexing="ij"))
RIM = 0.4  # mm next to the outline, where CSF shines in
TREND = (7, 5)  # pixels, about 2 mm


def input_count(channels: int) -> int:
    return 2 * channels + 3


def channel_count(inputs: int) -> int:
    return (inputs - 3) // 2


def points_of(frames: Frames, grid: np.ndarray = GRID) -> np.ndarray:
    """Where each view's pixels lie on its patch."""
    return np.einsum("nij,jyx->niyx", frames.matrices, grid) + frames.centres[..., None, None]


def viewed(channels: np.ndarray, patches: Patches, points: np.ndarray) -> np.ndarray:
    """As (slices, channels, rows, columns)."""
    return np.stack([patches.sample(channel, points, order=3) for channel in channels], 1)


def drawn(views: np.ndarray, frames: Frames, patches: Patches) -> np.ndarray:
    """A view per slice, back on the patches."""
    offsets = patches.points - frames.centres[..., None, None]
    points = np.einsum("nij,njyx->niyx", np.linalg.inv(frames.matrices), offsets)
    return interpolate(views, (points / EXTENT + 1) / 2 * (SIDE - 1))


def depth_of(outlines: Outlines, patches: Patches) -> np.ndarray:
    """Below a smoothed outline, so that one traced from labels looks like one that was found."""
    return Outlines(outlines.centres, ndimage.gaussian_filter1d(outlines.radii, 1.2, mode="wrap")).depth(patches)


def gray_bright(channels: np.ndarray, detail: np.ndarray, patches: Patches, outlines: Outlines) -> np.ndarray:
    """Each channel, negated if it runs against `detail`, in which gray matter is bright."""
    agreement = (details_of(channels, patches, outlines) * detail).sum((1, 2, 3), keepdims=True)
    return np.where(agreement < 0, -channels, channels)


def high_pass(views: np.ndarray, depth: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The views less their Gaussian mean within the cord; the rest's spread there; and the weights of "within"."""
    inside = ((depth[:, None] - RIM) / 0.4 + 0.5).clip(1e-6, 1)
    trend, weight = (ndimage.gaussian_filter(part, TREND, axes=(2, 3)) for part in (views * inside, inside))
    detail = views - trend / weight
    spread = np.sqrt((detail**2 * inside).sum((2, 3), keepdims=True) / inside.sum((2, 3), keepdims=True))
    return detail, spread + 1e-6, inside


def inputs_of(views: np.ndarray, depth: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Each channel's detail in the cord, then its strong edges; the depth below the outline; the position in mm."""
    detail, spread, inside = high_pass(views, depth)
    y, x = np.moveaxis(GRID * sizes[..., None, None], 1, 0)
    geometry = np.stack([np.tanh(depth), y / 3, abs(x) / 2 - 1.5], 1)
    planes = [(detail / spread).clip(-3, 3) * inside, np.tanh(detail / spread / 6), geometry]
    return np.concatenate(planes, 1, dtype=np.float32)
