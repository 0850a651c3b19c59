"""What another site, sequence or patient might change. Each change returns a new image, labels and spacing."""

import numpy as np
from scipy import ndimage


def _white(image, labels):
    return np.median(image[labels == 1])


def _centre(labels):
    return np.array(ndimage.center_of_mass(labels > 0))


def _outside(labels, spacing):
    return np.array([ndimage.distance_transform_edt(plane == 0, spacing[1:]) for plane in labels])


def _moved(image, labels, spacing, matrix, new_spacing):
    """Resampled about the cord's centre; `matrix` maps new millimetres to old."""
    shape = np.rint(np.multiply(image.shape, spacing) / new_spacing).astype(int)
    matrix, centre = matrix * np.array(new_spacing) / np.array(spacing)[:, None], _centre(labels)
    offset = centre - matrix @ (centre * spacing / new_spacing)
    blur = 0.4 * np.sqrt((np.divide(new_spacing, spacing) ** 2 - 1).clip(0))

    def resampled(volume, order):
        volume = ndimage.gaussian_filter(volume.astype(np.float32), blur)
        return np.array(
            [
                ndimage.affine_transform(
                    plane, matrix[1:, 1:], offset[1:] + k * matrix[1:, 0], shape[1:], order=order, mode="nearest"
                )
                for k, plane in enumerate(volume)
            ]
        )

    new_labels = (resampled(labels > 0, 1) > 0.5).astype(np.uint8) + (resampled(labels == 2, 1) > 0.5)
    return resampled(image, 3), new_labels, new_spacing


def unchanged(image, labels, spacing, random):
    return image, labels, spacing


def cropped_off_centre(image, labels, spacing, random):
    _, rows, columns = np.nonzero(labels)
    box = np.s_[:, max(rows.min() - 3, 0) :, : columns.max() + 4]
    return image[box], labels[box], spacing


def cropped_tightly(image, labels, spacing, random):
    box = ndimage.find_objects(ndimage.maximum_filter(labels > 0, 2 * round(2 / spacing[1]) + 1).astype(int))[0]
    return image[box], labels[box], spacing


def pixels_of_0_3_mm(image, labels, spacing, random):
    return _moved(image, labels, spacing, np.eye(3), (spacing[0], 0.3, 0.3))


def pixels_of_0_6_by_1_mm(image, labels, spacing, random):
    return _moved(image, labels, spacing, np.eye(3), (spacing[0], 0.6, 1))


def turned_25_degrees(image, labels, spacing, random):
    cos, sin = np.cos(np.radians(25)), np.sin(np.radians(25)) * random.choice([-1, 1])
    return _moved(image, labels, spacing, np.array([[1, 0, 0], [0, cos, sin], [0, -sin, cos]]), spacing)


def tilted_25_degrees(image, labels, spacing, random):
    gap = min(spacing[0], 3)
    matrix = np.array([[1, 0, 0], [np.sin(np.radians(25)), np.cos(np.radians(25)), 0], [0, 0, 1]])
    return _moved(image, labels, (gap, *spacing[1:]), matrix, (gap, *spacing[1:]))


def upside_down(image, labels, spacing, random):
    return image[:, ::-1], labels[:, ::-1], spacing


def cord_a_quarter_smaller(image, labels, spacing, random):
    return image, labels, (spacing[0], 0.75 * spacing[1], 0.75 * spacing[2])


def bias_field(image, labels, spacing, random):
    y = (np.arange(image.shape[1]) - _centre(labels)[1]) * spacing[1]
    return image * np.exp(-1.2 * np.tanh(y / 30))[:, None], labels, spacing


def noise_of_10_percent(image, labels, spacing, random):
    noise = random.normal(0, 0.1 * _white(image, labels), (2, *image.shape))
    return np.hypot(image + noise[0], noise[1]), labels, spacing


def _scaled_csf(image, labels, spacing, factor):
    level = np.array([np.percentile(plane[marks > 0], 70) for plane, marks in zip(image, labels, strict=True)])
    outside = _outside(labels, spacing)
    excess = (image - level[:, None, None]).clip(0) * ((12 - outside) / 3).clip(0, 1) * (labels != 2)
    return (image - (1 - factor) * excess).clip(0.1 * level.min())


def weak_csf(image, labels, spacing, random):
    weak = _scaled_csf(image, labels, spacing, 0.15)
    return weak + random.normal(0, 0.03 * _white(image, labels), image.shape), labels, spacing


def csf_like_gray_matter(image, labels, spacing, random):
    weak = _scaled_csf(image, labels, spacing, 0.04)
    return weak + random.normal(0, 0.03 * _white(image, labels), image.shape), labels, spacing


def no_csf_in_front_or_behind(image, labels, spacing, random):
    outside = _outside(labels, spacing)
    bone = ((outside - 0.5) / 0.6).clip(0, 1) * ((8 - outside) / 2).clip(0, 1)
    bone *= abs(np.arange(image.shape[2]) - _centre(labels)[2]) * spacing[2] < 6
    return image * (1 - 0.85 * bone), labels, spacing


def dark_csf(image, labels, spacing, random):
    return _scaled_csf(image, labels, spacing, -1.5), labels, spacing


def _remapped(image, labels, spacing, random, bone, white, csf):
    """The whole image on another brightness curve, so that gray matter lies between white matter and CSF."""
    level = np.array([np.median(plane[marks == 1]) for plane, marks in zip(image, labels, strict=True)])
    relative, outside = image / level[:, None, None], _outside(labels, spacing)
    bright = np.median(relative[(outside > 0.8) & (outside < 1.7) & (relative > 1.15)])
    remapped = np.interp(relative, (0, 0.9, bright), (bone, white, csf))
    return remapped + random.normal(0, 0.03, image.shape), labels, spacing


def dark_gray_matter(image, labels, spacing, random):
    level = np.array([np.median(plane[marks > 0]) for plane, marks in zip(image, labels, strict=True)])
    inner = np.array([ndimage.distance_transform_edt(plane > 0, spacing[1:]) for plane in labels])
    return image + 2 * (level[:, None, None] - image) * ((inner - spacing[1]) / 0.3).clip(0, 1), labels, spacing


def bright_lesion(image, labels, spacing, random):
    lesion = np.zeros(image.shape)
    for plane, marks in zip(lesion, labels, strict=True):
        y, x = (np.indices(marks.shape).T - _centre(marks)).T * np.array(spacing[1:])[:, None, None]
        plane[:] = (1.8 - np.hypot(y + 0.5, x - 3.8)).clip(0, 0.5) * 2 * (marks == 1)
    return image * (1 + 0.3 * lesion), labels, spacing


def displaced_slices(image, labels, spacing, random):
    shifts = np.rint(random.uniform(-1.5, 1.5, (len(image), 2)) / spacing[1:]).astype(int)
    moved = ([np.roll(p, shift, (0, 1)) for p, shift in zip(v, shifts, strict=True)] for v in (image, labels))
    return *map(np.array, moved), spacing


def one_slice(image, labels, spacing, random):
    k = random.integers(len(image))
    return image[k : k + 1], labels[k : k + 1], spacing


def like_t1(image, labels, spacing, random):
    return _remapped(image, labels, spacing, random, bone=0, white=1, csf=0.25)


def like_psir(image, labels, spacing, random):
    return _remapped(image, labels, spacing, random, bone=0, white=0.6, csf=-0.8)


def inverted(image, labels, spacing, random):
    return -image, labels, spacing


def wide_csf(image, labels, spacing, random):
    outside = _outside(labels, spacing)
    csf = np.array([np.percentile(plane[(d > 0) & (d < 3)], 85) for plane, d in zip(image, outside, strict=True)])
    share = ((outside - 0.8) / 0.5).clip(0, 1) * ((7 - outside) / 0.7).clip(0, 1)
    return image + share * (csf[:, None, None] * random.normal(1, 0.02, image.shape) - image), labels, spacing


def cord_a_quarter_larger(image, labels, spacing, random):
    return image, labels, (spacing[0], 1.25 * spacing[1], 1.25 * spacing[2])


def pixels_of_1_5_mm(image, labels, spacing, random):
    return _moved(image, labels, spacing, np.eye(3), (spacing[0], 1.5, 1.5))


CHANGES = [value for name, value in list(globals().items()) if callable(value) and not name.startswith("_")]
