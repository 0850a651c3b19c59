"""Slice interpolation and filling beside their peers. Usage: thick_slices.py JOB --data FOLDER [--only TEXT]"""

import itertools
import os
import tracemalloc

import numpy as np
from scipy import ndimage
from scipy.interpolate import CubicSpline

import score
from score import cases, mean_dice, read, timed

LEAST_VOXELS = 200


def blended(volume, factor, flow_of=None):
    """Straight-line blends of neighbouring slices, along a flow if there is one."""
    grid, slices = np.indices(volume.shape[1:], np.float32), []
    for first, second in itertools.pairwise(volume):
        flow = flow_of(first, second) if flow_of else 0
        for s in np.arange(factor) / factor:
            ends = ((first, -s), (second, 1 - s))
            a, b = (ndimage.map_coordinates(plane, grid + t * flow, order=1, mode="nearest") for plane, t in ends)
            slices.append(a + s * (b - a))
    return np.stack([*slices, volume[-1]])


def tv_l1(volume, factor):
    from skimage.registration import optical_flow_tvl1

    def flow_of(*pair):
        first, second = (np.array(pair) - volume.min()) / np.ptp(volume)
        return (optical_flow_tvl1(first, second) - optical_flow_tvl1(second, first)) / 2

    return blended(volume, factor, flow_of)


def morphological(labels):
    """The ITK filter that Slicer's Fill between slices calls."""
    os.environ["ITK_GLOBAL_DEFAULT_THREADER"] = "Platform"  # ITK's pool crashes at exit after this filter
    import itk

    return itk.array_from_image(
        itk.morphological_contour_interpolator(itk.image_from_array(labels.astype("u1")), axis=2)
    )


def middle_slices(image, factor, gaps=12):
    count = min(gaps, (len(image) - 1) // factor) * factor + 1
    return image[(len(image) - count) // 2 :][:count].astype(np.float32)


def interpolation(options, product):
    """Keep every fourth slice, or every second of thick ones, and rebuild the rest. Errors are over linear's."""
    for folder in cases(options, "volumes"):
        image, spacing = read(folder, "image")
        factor = 4 if spacing[0] < 2 else 2
        truth = middle_slices(image, factor)
        thick, keywords = truth[::factor], {"spacing": (spacing[0] * factor, *spacing[1:]), "axis": 0}
        product.interpolate_slices(thick[:3], factor, **keywords)
        own, seconds = timed(product.interpolate_slices, thick, factor, **keywords)
        peer, peer_seconds = timed(tv_l1, thick, factor)
        rebuilt = {
            "error": own,
            "linear_motion": product.interpolate_slices(thick, factor, method="linear-motion", **keywords),
            "cubic": CubicSpline(range(0, len(truth), factor), thick, bc_type="natural")(range(len(truth))),
            "peer_error": peer,
        }
        linear = abs(blended(thick, factor) - truth).mean()
        errors = {name: abs(volume - truth).mean() / linear for name, volume in rebuilt.items()}
        yield folder.name, errors | {"time": seconds, "peer_time": peer_seconds}


def enlarged(image, labels, spacing):
    """On voxels of about 1 x 0.7 x 0.7 mm, as CT is acquired. The labels are smoothed on the way."""
    zoom = np.ceil(np.divide(spacing, (1.2, 0.8, 0.8)))
    shares = (ndimage.gaussian_filter(np.float32(labels == value), 0.5) for value in range(labels.max() + 1))
    labels = np.argmax([ndimage.zoom(share, zoom, order=1) for share in shares], 0).astype(np.uint8)
    image = ndimage.zoom(image.astype(np.float32), zoom, order=1)
    noise = np.random.default_rng(0).normal(0, image.std() / 20, image.shape)
    return (image + noise).astype(np.int16), labels, tuple(spacing / zoom)


def filling(options, product):
    scans = ((folder.name, read(folder, "image", "labels")) for folder in cases(options, "seeded"))
    return filled_beside_the_peer(scans, product)


def fine_filling(options, product):
    """The body scans that were published on coarse voxels."""
    scans = ((folder.name, read(folder, "image", "labels")) for folder in cases(options, "seeded"))
    return filled_beside_the_peer(((name, enlarged(*scan)) for name, scan in scans if min(scan[2]) > 1.2), product)


def filled_beside_the_peer(scans, product):
    """Keep each label's end slices and one about every 10 mm; 1 - Dice on the others."""
    for n, (case, (image, truth, spacing)) in enumerate(scans):
        keys = np.arange(len(truth)) % max(3, round(10 / spacing[0])) == 0
        keys[[k for box in ndimage.find_objects(truth) for k in (box[0].start, box[0].stop - 1)]] = True
        if np.bincount(truth[~keys].ravel(), minlength=truth.max() + 1).min() < LEAST_VOXELS:
            continue
        drawn = truth * keys[:, None, None]
        for _ in range(2 if n == 0 else 1):
            own, seconds = timed(product.fill_between_slices, drawn, image, spacing=spacing, axis=0)
            peer, peer_seconds = timed(morphological, drawn)
        filled = {
            "error": own,
            "without_image": product.fill_between_slices(drawn, spacing=spacing, axis=0),
            "peer_error": peer,
        }
        errors = {name: 1 - mean_dice(labels[~keys], truth[~keys]) for name, labels in filled.items()}
        yield case, errors | {"time": seconds, "peer_time": peer_seconds}


def large(options, product):
    """512 x 512 x 100 refined fivefold. Memory is the peak of what the call allocates, over the output's size."""
    image = read(options.data / "volumes/abdomen_ct_512", "image")[0]
    volume = np.pad(image, ((0, 100 - len(image)), (0, 0), (0, 0)), "reflect")
    for dtype in (np.uint8, np.int16, np.float32):
        typed = (volume.clip(-128, 127) + 128 if dtype is np.uint8 else volume).astype(dtype)
        product.interpolate_slices(typed[:3], 2, spacing=(5, 1, 1))
        seconds = timed(product.interpolate_slices, typed, 5, spacing=(5, 1, 1))[1]
        tracemalloc.start()
        size = product.interpolate_slices(typed, 5, spacing=(5, 1, 1)).nbytes
        yield dtype.__name__, {"time": seconds, "memory": tracemalloc.get_traced_memory()[1] / size}
        tracemalloc.stop()


if __name__ == "__main__":
    score.main(interpolation, filling, fine_filling, large)
