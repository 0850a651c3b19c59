"""Generated anatomy: blobs, tubes, sheets, shells, folds and packed cells, with random contrast."""

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from voxelflow.imaging.filters import blurred, resized

VOXELS = np.ones(3)


def log_uniform(rng, low, high, size=None):
    return np.exp(rng.uniform(np.log(low), np.log(high), size))


def waves(rng, shape, length):
    """Smooth noise with a deviation of about 1, which changes over `length` voxels."""
    coarse = np.maximum(np.ceil(np.divide(shape, length)).astype(int), 1) + 1
    noise = rng.standard_normal(np.minimum(coarse, shape), np.float32)
    if length > 3:
        noise = blurred(resized(noise, np.minimum(2 * coarse, shape)), 0.8, VOXELS)
    return resized(noise, shape) * np.float32(1.9 if length > 3 else 1.3)


def window(shape, centre, reach):
    """A box round a point, and the offsets of its voxels from that point."""
    box = tuple(slice(int(max(c - reach, 0)), int(min(c + reach + 1, n))) for c, n in zip(centre, shape, strict=True))
    return box, [(axis - c).astype(np.float32) for axis, c in zip(np.ogrid[box], centre, strict=True)]


def blob(rng, shape, centre, radius):
    """A box, and a level that is below 1 inside the blob and about 0 in its middle."""
    radii = radius * log_uniform(rng, 0.65, 1.5, 3)
    if rng.random() < 0.25:
        radii[0] *= rng.choice([0.4, 1.8, 2.5])
    box, offsets = window(shape, centre, 1.45 * radii.max() + 2)
    turn = (Rotation.random(rng=rng).as_matrix() / radii[:, None]).astype(np.float32)
    x, y, z = (row[0] * offsets[0] + row[1] * offsets[1] + row[2] * offsets[2] for row in turn)
    if rng.random() < 0.4:
        y += np.float32(rng.uniform(0, 0.9)) * (x * x - np.float32(0.3))
    x, y, z = x * x, y * y, z * z
    level = np.sqrt(x + y + z) if rng.random() < 0.8 else np.sqrt(np.sqrt(x * x + (y + z) ** 2))
    level += waves(rng, level.shape, radius * rng.uniform(0.7, 1.5)) * np.float32(rng.uniform(0.02, 0.2))
    if rng.random() < 0.35:
        level += waves(rng, level.shape, max(radius * 0.3, 2)) * np.float32(rng.uniform(0.02, 0.14))
    return box, level


def tubes(rng, shape, centre, radius):
    """As `blob`, for a winding tube that may branch."""
    level = np.full(shape, 3, np.float32)
    heading = rng.normal(size=3) * ([3, 1, 1] if rng.random() < 0.5 else 1)
    length, bend = max(shape) * rng.uniform(0.3, 1.1), log_uniform(rng, 0.01, 0.08)
    branching, pending = rng.choice([0, 0.03]), [(centre, sign * heading, radius, length) for sign in (1, -1)]
    for _ in range(7):
        if not pending:
            break
        point, heading, width, left = pending.pop(0)
        curve = rng.normal(size=3)
        while left > 0 and (point > -width).all() and (point < np.add(shape, width) - 1).all():
            step = max(0.6 * width, 1)
            box, (z, y, x) = window(shape, np.clip(point, 0, np.subtract(shape, 1)), 1.5 * width + 1)
            np.minimum(level[box], np.sqrt(z * z + y * y + x * x) / np.float32(width), out=level[box])
            curve = 0.9 * curve + 0.44 * rng.normal(size=3)
            heading = heading / np.linalg.norm(heading) + bend * step * curve
            point, left = point + step * heading / np.linalg.norm(heading), left - step
            width = max(width * np.exp(rng.normal(-0.002, 0.02)), 0.9)
            if rng.random() < branching * step:
                pending.append((point, heading + rng.normal(size=3), max(0.7 * width, 0.9), 0.6 * left))
    return (slice(None),) * 3, level


def tissues(rng, shape):
    """An image of unlabelled surroundings."""
    image = np.zeros(shape, np.float32)
    for _ in range(rng.choice([0, 1, 2, 3, 4])):
        field = waves(rng, shape, log_uniform(rng, 10, 60))
        where = field > rng.uniform(0, 1.2) if rng.random() < 0.7 else abs(field) < rng.uniform(0.05, 0.3)
        image[where] = rng.normal(0, 0.8)
    return image


def add_structures(rng, image, labels, count):
    """Paint structures into `image` and `labels`. The image's own contrasts should be about 1."""
    shape, last = np.array(image.shape), None
    for _ in range(count):
        radius = log_uniform(rng, 3.5, 0.36 * np.median(shape) + 4)
        centre = shape * rng.uniform(0.2, 0.8, 3)
        kind = rng.choice(["blob", "shell", "tube", "sheet", "folds"], p=[0.5, 0.2, 0.2, 0.05, 0.05])
        if last is not None and rng.random() < 0.45:  # a neighbour, which often looks alike
            direction = rng.normal(size=3)
            radius = np.clip(last[1] * log_uniform(rng, 0.6, 1.4), 3, 35)
            centre = last[0] + direction / np.linalg.norm(direction) * (last[1] + radius) * rng.uniform(0.65, 1)
            centre = centre.clip(0, shape - 1)
        is_tube = kind == "tube" or (kind == "shell" and rng.random() < 0.3)
        if is_tube:
            radius = log_uniform(rng, *((1.1, 9) if kind == "tube" else (4, 12)))
        box, level = (tubes if is_tube else blob)(rng, shape, centre, radius)
        inside = level < 1
        if kind == "sheet":
            inside &= (level > 1 - rng.uniform(0.2, 0.4)) & (waves(rng, level.shape, 2 * radius) > -0.4)
        if rng.random() < 0.5:
            inside &= labels[box] == 0
        if inside.sum() < 20:
            continue
        brightness = float(np.median(image[box][inside])) + rng.choice([-1, 1]) * log_uniform(rng, 0.2, 2)
        if last is not None and rng.random() < 0.3:
            brightness = last[2] + rng.normal(0, 0.08)
        parts = [inside]
        if kind == "shell":
            wall = level + waves(rng, level.shape, radius) * np.float32(rng.uniform(0, 0.18))
            parts.append(inside & (wall < rng.uniform(0.4, 0.82)))
        if kind == "folds":
            parts.append(inside & (waves(rng, level.shape, rng.uniform(4, 10)) + 4 * level < 2.9))
        if rng.random() < 0.25:  # a capsule or a line of fat
            rim = (level >= 1) & (level < 1 + rng.uniform(0.8, 2.2) / radius) & (labels[box] == 0)
            image[box][rim & (waves(rng, level.shape, radius) > rng.uniform(-2, 0))] = brightness + rng.normal(0, 1)
        last = centre, radius, brightness
        for part in parts:
            _fill(rng, image[box], part, level, brightness, radius)
            labels[box][part] = labels.max() + 1
            brightness += rng.choice([-1, 1]) * log_uniform(rng, 0.3, 2)


def _fill(rng, image, part, level, brightness, radius):
    tissue = np.full(part.shape, brightness, np.float32)
    if rng.random() < 0.6:
        tissue += waves(rng, part.shape, log_uniform(rng, 1.5, radius + 2)) * np.float32(log_uniform(rng, 0.03, 0.35))
    if rng.random() < 0.25:  # necrosis, vessels or nucleoli, which belong to the structure
        spots = waves(rng, part.shape, log_uniform(rng, 2.5, radius + 3)) - 2 * level > rng.uniform(-0.8, 0.4)
        tissue[spots] += rng.normal(0, 0.8)
    opacity = part.astype(np.float32) * np.float32(1 if rng.random() < 0.8 else rng.uniform(0.5, 0.9))
    if rng.random() < 0.2:
        opacity = blurred(opacity, rng.uniform(0.5, 0.8 + 0.12 * radius), VOXELS)
    image += opacity * (tissue - image)


def packed_cells(rng, shape):
    """Cells that look alike, apart or pressed together with a membrane between."""
    radius = log_uniform(rng, 6, 18)
    nearest, second = np.full((2, *shape), 9, np.float32)
    labels, crowding = np.zeros(shape, np.uint8), log_uniform(rng, 0.3, 1.3)
    centres = np.empty((0, 3))
    for centre in rng.random((int(min(crowding * np.prod(shape) / radius**3 / 3, 90)) + 2, 3)) * shape:
        if (np.linalg.norm(centres - centre, axis=1) > 1.4 * radius).all():
            centres = np.vstack([centres, centre])
            box, level = blob(rng, shape, centre, radius)
            labels[box][level < nearest[box]] = len(centres)
            second[box] = np.minimum(second[box], np.maximum(level, nearest[box]))
            np.minimum(nearest[box], level, out=nearest[box])
    reach = rng.uniform(0.8, 1.35)
    labels[nearest > reach] = 0
    brightness = np.append(0, rng.normal(rng.choice([0.1, 1, 1]), rng.uniform(0.02, 0.25), len(centres)))
    image = brightness.astype(np.float32)[labels]
    image += (labels > 0) * waves(rng, shape, log_uniform(rng, 1.5, 6)) * np.float32(log_uniform(rng, 0.03, 0.35))
    membrane = (np.minimum(second, reach) - nearest < rng.uniform(0.8, 2.5) / radius) & (labels > 0)
    image[membrane] -= rng.uniform(0.2, 1) * (1 if brightness[1:].mean() > 0.5 else 1.5)
    return image, labels


def generated(rng):
    """A clean image and its labels, on cubic voxels."""
    shape = tuple(rng.integers(52, 100, 3))
    if rng.random() < 0.12:
        return packed_cells(rng, shape)
    image, labels = tissues(rng, shape), np.zeros(shape, np.uint8)
    if rng.random() < 0.6:
        image += waves(rng, shape, log_uniform(rng, 1.5, 12)) * np.float32(log_uniform(rng, 0.03, 0.3))
    add_structures(rng, image, labels, rng.integers(1, 10))
    return image, labels


def scanned(rng, image, labels, spacing, harshness=1.0):
    """As a scanner would see it: blur, thick slices, a bias field, noise or speckle, and a cut field of view."""
    if rng.random() < 0.85 * harshness:
        image = blurred(image, log_uniform(rng, 0.35, 1.3), spacing / spacing.min())
    if rng.random() < 0.35 and spacing[0] < 1.6 * spacing.min() and len(image) > 36:
        factor = int(rng.integers(2, 7 if len(image) > 60 else 4))
        count = len(image) // factor
        image = image[: count * factor].reshape(count, factor, *image.shape[1:]).mean(1)
        labels, spacing = labels[factor // 2 :: factor][:count], spacing * [factor, 1, 1]
    if rng.random() < 0.5:
        image = image + waves(rng, image.shape, rng.uniform(25, 70)) * np.float32(log_uniform(rng, 0.02, 0.25))
    if rng.random() < 0.95 * harshness:
        noise = rng.standard_normal(image.shape, np.float32)
        if rng.random() < 0.5:
            noise = blurred(noise, rng.uniform(0.5, 1.3), spacing / spacing.min())
            noise /= noise.std()
        if rng.random() < 0.25:
            noise *= np.clip(image - np.percentile(image[::2, ::4, ::4], 2), 0.1, 2)
        image = image + noise * np.float32(log_uniform(rng, 0.02, 0.45 * harshness))
    if rng.random() < 0.08:
        beyond = waves(rng, image.shape, 70) > 1
        image, labels = np.where(beyond, np.float32(rng.choice([-3, -30, np.nan])), image), labels * ~beyond
    if (chance := rng.random()) < 0.1 and labels.any():  # a flat image, or a slab
        at, half = int(ndimage.center_of_mass(labels[:, ::3, ::3] > 0)[0] if labels[:, ::3, ::3].any() else 0), 0
        half = 0 if chance < 0.06 else int(rng.integers(1, 6))
        image, labels = (each[max(at - half, 0) : at + half + 1] for each in (image, labels))
    return np.ascontiguousarray(image, np.float32), np.ascontiguousarray(labels), spacing
