"""Every public function keeps its promise on awkward grids, however the arrays are stored.

To check the kernels' indexing too, run this with NUMBA_BOUNDSCHECK=1 and an empty NUMBA_CACHE_DIR.
"""

import math
import sys

import numpy as np
import pytest
from scipy import ndimage

import voxelflow
from support.necks import neck
from support.phase_scenes import wrap
from voxelflow import Group, InputError

SEEDS = range(16)
# Tiles have sides of 8 and 16 in a volume, 32 in a slice and 1024 in a line.
SIDES = (1, 1, 2, 3, 5, 7, 8, 9, 15, 16, 17, 31, 32, 33)
LINES = (1023, 1024, 1025)
DTYPES = ("u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8", "longdouble")


def any_shape(rng, least_voxels=1):
    while True:
        shape = rng.choice(SIDES, rng.choice([2, 3, 3]))
        if rng.random() < 0.1:
            shape = rng.permutation([rng.choice(LINES), *[1] * (len(shape) - 1)])
        if least_voxels <= shape.prod() <= 6000:
            return tuple(shape.tolist())


def any_spacing(rng, shape):
    return tuple(10 ** (rng.uniform(-2, 2) + rng.uniform(-1, 1, len(shape)) * rng.choice([0, 0.3, 1.5])))


def scene(rng, shape):
    """An image of whole numbers that every dtype holds, and its labels 0, 1 and 2."""
    field = ndimage.gaussian_filter(rng.normal(size=shape), 2)
    labels = 2 - field.argsort(None).argsort().reshape(shape) * 3 // field.size
    return 20.0 + 35 * labels + rng.integers(-15, 16, shape), labels


def any_mask(rng, shape):
    mask = rng.random(shape) < rng.choice([0.5, 0.95, 1])
    mask.flat[0] = True
    return mask


def disguised(rng, array):
    """The same values, read-only, in any dtype, byte order, alignment, order of axes and strides."""
    dtypes = [dtype for dtype in DTYPES if array.min() >= 0 or dtype[0] != "u"]
    dtype = np.dtype(rng.choice(["c8", "c16"] if array.dtype.kind == "c" else dtypes))
    dtype = dtype.newbyteorder(rng.choice(["<", ">"])) if dtype.char != "g" else dtype
    order = rng.permutation(array.ndim) if rng.random() < 0.5 else np.arange(array.ndim)
    steps = rng.choice([1, -1, 2, -2], array.ndim) if rng.random() < 0.5 else np.ones(array.ndim, int)
    shape, offset = np.take(array.shape, order) * abs(steps), rng.integers(2)
    stored = np.full(offset + shape.prod() * dtype.itemsize, 255, np.uint8)[offset:].view(dtype).reshape(shape)
    view = stored[tuple(slice(None, None, step) for step in steps)].transpose(order.argsort())
    view[...] = array
    view.flags.writeable = False
    return view


def solve(rng, given):
    shape, count = any_shape(rng), int(rng.integers(1, 5))
    costs, mask, spacing = rng.integers(0, 100, (count, *shape)), any_mask(rng, shape), any_spacing(rng, shape)
    seeds = np.where(rng.random(shape) < 0.05, rng.integers(0, count, shape), -1)
    star = {"star_center": [int(rng.integers(side)) for side in shape]} if rng.random() < 0.3 else {}
    result = voxelflow.solve(
        given(costs),
        given(rng.integers(0, 20, shape)),
        groups=[Group(range((count + 1) // 2), 5, **star)],
        mask=given(mask),
        seeds=given(seeds),
        spacing=spacing,
        max_iterations=50,
    )
    assert np.array_equal(result.labels >= 0, mask)
    assert np.array_equal(result.labels[mask & (seeds >= 0)], seeds[mask & (seeds >= 0)])
    return result.labels


def segment(rng, given):
    image, labels = scene(rng, shape := any_shape(rng))
    seeds, mask = (labels + 1) * (rng.random(shape) < 0.1), any_mask(rng, shape)
    seeds.flat[0] = 3
    channels, axis = [image, *rng.integers(0, 100, (rng.choice([0, 1, 4]), *shape))], int(rng.integers(len(shape) + 1))
    result = voxelflow.segment(
        given(np.stack(channels, axis)),
        given(seeds),
        spacing=any_spacing(rng, shape),
        channel_axis=axis,
        mask=given(mask),
        groups=[Group([3], star=str(rng.choice(["straight", "geodesic"])))] if rng.random() < 0.3 else [],
        background=str(rng.choice(["auto", "implicit"])),
        max_iterations=50,
    )
    assert np.array_equal(result.labels[seeds > 0], seeds[seeds > 0])
    assert not result.labels[~mask & (seeds == 0)].any()
    assert np.isfinite(result.uncertainty).all()
    return result.labels


def update(rng, given):
    image, labels = scene(rng, shape := any_shape(rng))
    spacing, seeds = any_spacing(rng, shape), np.zeros_like(labels)
    session = voxelflow.Session(given(image), spacing=spacing)
    for voxel in rng.integers(labels.size, size=3):
        seeds.flat[voxel] = labels.flat[voxel] + 1
        result = session.update(given(seeds))
    assert np.array_equal(result.labels, voxelflow.segment(image, seeds, spacing=spacing).labels)
    return result.labels


def refine(rng, given):
    image, labels = scene(rng, shape := any_shape(rng))
    rough, mask, spacing = np.roll(labels, 1, -1), any_mask(rng, shape), any_spacing(rng, shape)
    result = voxelflow.refine(given(image), given(rough), mask=given(mask), spacing=spacing)
    assert np.array_equal(result.labels[~mask], rough[~mask])
    for value in (1, 2):
        assert (result.labels == value).any() == (rough == value).any()
        moved = ndimage.distance_transform_edt(rough != value, spacing)[result.labels == value]
        assert (moved <= max(3, 1.001 * min(spacing))).all()
    return result.labels


def interpolate(rng, given):
    image, labels = scene(rng, shape := any_shape(rng, 2))
    if max(shape) in LINES:
        image, labels = np.concatenate([image, image + 1], shape.index(1)), labels.repeat(2, shape.index(1))
    axis = int(rng.choice([axis for axis, side in enumerate(image.shape) if 1 < side < min(LINES)]))
    keywords = {"spacing": any_spacing(rng, shape), "axis": axis, "factor": 2}
    keywords["method"] = str(rng.choice(["spline-motion", "spline-motion", "linear-motion", "linear", "cubic"]))
    result = voxelflow.resample_slices(given(image), labels=given(labels), **keywords)
    for new, old in ((result.volume, image), (result.labels, labels)):
        assert np.array_equal(new.compress(result.acquired, axis), old)
        assert keywords["method"] == "cubic" or old.min() <= new.min() <= new.max() <= old.max()
    return np.stack([result.volume.astype(float) * 1e-3, result.labels])  # whole-numbered types are rounded


def check_interpolation(rng, given):
    image, _ = scene(rng, shape := (int(rng.integers(3, 5)), *rng.choice(SIDES, rng.integers(1, 3))))
    check = voxelflow.check_interpolation(given(image), spacing=any_spacing(rng, shape), axis=0)
    errors = np.array(list(check.errors.values()))
    assert (errors <= np.ptp(image)).all()
    return errors * 1e-3


def fill(rng, given):
    image, labels = scene(rng, shape := any_shape(rng))
    axis, mask = int(rng.integers(len(shape))), any_mask(rng, shape)
    drawn = labels * (np.indices(shape)[axis] % rng.integers(2, 6) == 0)
    drawn.flat[0] = 1
    filled = voxelflow.fill_between_slices(
        given(drawn),
        given(image) if rng.random() < 0.7 else None,
        spacing=any_spacing(rng, shape),
        axis=axis if rng.random() < 0.5 else None,
        mask=given(mask),
    )
    assert np.array_equal(filled[(drawn > 0) | ~mask], drawn[(drawn > 0) | ~mask])
    return filled


def filter_phase(rng, given):
    shape, echoes = any_shape(rng), int(rng.integers(1, 3))
    stored = (np.tensordot(rng.integers(-9, 9, len(shape)), np.indices(shape), 1) + rng.integers(0, 9, shape)) % 99 + 1
    stored, magnitude = np.stack([stored] * echoes), rng.integers(50, 100, (echoes, *shape))
    signal = np.rint(magnitude * np.exp(2j * np.pi * stored / 100))
    keywords = {"spacing": any_spacing(rng, shape), "echo_times": [5, 10][:echoes], "mask": given(any_mask(rng, shape))}
    keywords["method"] = str(rng.choice([*["max-flow"] * 4, "cyclic", "homodyne", "laplacian", "unwrap"]))
    if rng.random() < 0.3:
        result = voxelflow.filter_phase(given(signal), **keywords)
    else:
        result = voxelflow.filter_phase(given(stored), given(magnitude), period=100, **keywords)
    assert abs(wrap(result.background + result.local - np.angle(signal)))[:, result.mask].max() < 0.02
    assert all(np.isfinite(values).all() for values in (result.frequency, result.swi, result.mip))
    return np.exp(1j * result.local)


def fuse_atlases(rng, given):
    image, labels = scene(rng, shape := any_shape(rng, 3))
    atlases = [(given(image + rng.integers(0, 3, shape)), given(labels)) for _ in range(rng.integers(1, 3))]
    registration = str(rng.choice(["none", "affine", "deformable"]))
    spacing = any_spacing(rng, shape)
    try:
        result = voxelflow.fuse_atlases(given(image), atlases, spacing=spacing, registration=registration)
    except InputError as error:
        if image.size < 1000 and "could be registered" in str(error):
            return np.empty(0)
        raise
    assert np.isin(result.labels, labels).all()
    assert np.isfinite(result.uncertainty).all()
    return result.labels


def segment_cord(rng, given):
    scan = neck(int(rng.integers(99)), slices=rng.integers(1, 4), pixel=rng.choice([0.5, 0.9, 1.9]))
    centre, reach = np.argwhere(scan.truth[0]).mean(0), rng.uniform(3.9, 14, (2, 2)) / scan.spacing[1]
    box = (slice(None), *map(slice, (centre - reach[0]).astype(int), np.ceil(centre + reach[1]).astype(int)))
    image, cord = (scan.image[box] / 2).round().clip(0), scan.truth[box] > 0
    masked, spacing = rng.random() < 0.4, (10 ** rng.uniform(-1, 1.5), *scan.spacing[1:])
    result = voxelflow.segment_cord(given(image), spacing=spacing, mask=given(cord) if masked else None)
    assert not masked or np.array_equal(result.labels > 0, cord)
    assert len(result.areas) == result.labels.any((1, 2)).sum()
    return result.labels


def combine_channels(rng, given):
    image, labels = scene(rng, shape := any_shape(rng, 9))
    channels, axis = [image, rng.integers(0, 100, shape)], int(rng.integers(len(shape) + 1))
    method = str(rng.choice(["max-cnr", "energy"]))
    result = voxelflow.combine_channels(
        given(np.stack(channels, axis)), given(labels), channel_axis=axis, method=method
    )
    np.testing.assert_allclose(result.image, np.tensordot(result.weights, channels, 1), atol=1e-3)
    return result.weights


def compare(rng, given):
    (_, first), (_, second) = scene(rng, shape := any_shape(rng)), scene(rng, shape)
    spacing = any_spacing(rng, shape)
    found = voxelflow.compare(given(first), given(second), spacing=spacing).labels[2]
    assert found.dice == pytest.approx(((first == 2) & (second == 2)).sum() / (first == 2).sum())
    assert found.volume == pytest.approx((first == 2).sum() * math.prod(spacing))
    return np.array([found.hausdorff, found.modified_hausdorff, found.hausdorff_95])


FUNCTIONS = (
    solve, segment, update, refine, interpolate, check_interpolation, fill, filter_phase, fuse_atlases, segment_cord,
    combine_channels, compare,
)  # fmt: skip


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("function", FUNCTIONS)
def test_any_grid_works_and_storage_does_not_matter(function, seed):
    storage = np.random.default_rng([seed, 1])
    plain = function(np.random.default_rng(seed), lambda array: array)
    found = function(np.random.default_rng(seed), lambda array: disguised(storage, array))
    assert found.shape == plain.shape
    assert np.isclose(found, plain, atol=1e-3).all()


def test_no_kernel_is_compiled_twice():
    """Besides the wait, processes that save different versions of a kernel at once can mix up numba's cache."""
    for function in FUNCTIONS:
        for seed in range(3):
            function(rng := np.random.default_rng(seed), lambda array, rng=rng: disguised(rng, array))
    modules = [module for name, module in sys.modules.items() if name.startswith("voxelflow.")]
    kernels = [value for module in modules for value in vars(module).values() if hasattr(value, "signatures")]
    counts = {kernel.__name__: len(kernel.signatures) for kernel in kernels if kernel.stats.cache_path}
    assert max(counts.values()) == 1, counts


def test_a_distance_beyond_any_grid_is_no_limit():
    image, labels = scene(np.random.default_rng(0), (9, 17))
    assert np.array_equal(*(voxelflow.refine(image, labels, distance=far).labels for far in (100, 1e30)))
