"""Phase filtering: `phase.py JOB --data FOLDER`, with Testing on the path. The options are those of score.py."""

import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import SimpleITK as sitk  # noqa: N813
from scipy import ndimage

import score
from support.phase_scenes import chirp, head, noise

METHODS = ("max-flow", "cyclic", "augmented-lagrangian", "proximal-bregman", "homodyne", "laplacian", "unwrap")
SCALES = (0.35, 0.5, 0.7, 1, 2, 4)
PROFILE = np.arange(-5, 6)


def homodyne(signal, fraction):
    k = np.hypot(*np.meshgrid(*[2 * np.fft.fftfreq(n) for n in signal.shape], indexing="ij"))
    return np.angle(np.fft.ifft2(np.fft.fft2(signal) * np.cos(np.pi / 2 * np.minimum(k / fraction, 1)) ** 2))


def unwrap_and_smooth(signal, mask, sigma):
    from skimage.restoration import unwrap_phase

    unwrapped = unwrap_phase(np.ma.array(np.angle(signal), mask=~mask)).filled(0)
    return ndimage.gaussian_filter(unwrapped, sigma) / np.maximum(ndimage.gaussian_filter(mask * 1.0, sigma), 1e-6)


def filtered(product, scene, **options):
    return product.filter_phase(
        np.angle(scene.signal), abs(scene.signal), spacing=scene.spacing, mask=scene.mask, **options
    )


def vein_profiles(ridges, inside, count=90):
    """Pixel coordinates of lines across the clearest bright lines of a (k, j, i) volume, within their slices."""
    jj, ji, ii = (ndimage.gaussian_filter(ridges, (0, 1, 1), order=(0, *n)) for n in ((2, 0), (1, 1), (0, 2)))
    bends, directions = np.linalg.eigh(np.stack([np.stack([jj, ji], -1), np.stack([ji, ii], -1)], -1))
    line = (-bends[..., 0] - 2 * abs(bends[..., 1])) * ndimage.minimum_filter(inside, (1, 11, 11), mode="constant")
    line *= line == ndimage.maximum_filter(line, (1, 5, 5))
    centres = np.unravel_index(np.argsort(line, axis=None)[-count:], line.shape)
    across = np.pad(directions[centres][..., 0], ((0, 0), (1, 0))).T
    return np.array(centres)[..., None] + across[..., None] * PROFILE


def vein_figures(local, profiles):
    """Baxter 2.7.2: the vein's peak over the profile's tails, which start two pixels away, and over their deviation."""
    values = ndimage.map_coordinates(local, profiles, order=1)
    tails = values[:, abs(PROFILE) >= 2]
    peaks = abs(values[:, abs(PROFILE) <= 1].max(1) - tails.mean(1))
    return {"peak": peaks.mean(), "cnr": (peaks / tails.std(1)).mean()}


def phase(options, product):
    """Background error over the raw phase's, beside two peers that get their best width per phantom."""
    rng = np.random.default_rng(options.seed)
    for n in range(6):
        scene = chirp(rng, poles_inside=n >= 3)
        raw = scene.error(np.angle(scene.signal))
        peers = [homodyne(scene.signal, fraction) for fraction in (0.3, 0.5, 0.7, 1)]
        peers += [unwrap_and_smooth(scene.signal, scene.mask, sigma) for sigma in (1, 1.5, 2, 3)]
        row = {"peer_error": min(map(scene.error, peers)) / raw}
        row["peer_time"] = score.timed(unwrap_and_smooth, scene.signal, scene.mask, 2)[1]
        for _ in range(2 if product else 0):
            result, seconds = score.timed(filtered, product, scene)
            row |= {"error": scene.error(result.background) / raw, "time": seconds}
            row["vein_contrast"] = scene.contrast(result.local)
        yield f"poles_{'inside' if n >= 3 else 'outside'}_{n}", row


def methods(options, product):
    """Every method on one phantom with poles, at the scale where its error is least."""
    scene = chirp(np.random.default_rng(options.seed), poles_inside=True)
    profiles, raw = vein_profiles(scene.veins[None], scene.mask[None]), scene.error(np.angle(scene.signal))
    for method in (method for method in METHODS if options.only in method):
        runs = [score.timed(filtered, product, scene, method=method, scale=scale) for scale in SCALES]
        result, seconds = min(runs, key=lambda run: scene.error(run[0].background))
        row = {"scale": result.scale, "error": scene.error(result.background) / raw, "time": seconds}
        yield method, row | {"vein_contrast": scene.contrast(result.local)} | vein_figures(result.local[None], profiles)


def thick(options, product):
    """3-D beside slice by slice, which is the peer here. Errors are in radians."""
    rng = np.random.default_rng(options.seed)
    for name, settings in {
        "2mm_snr_20": {},
        "2mm_snr_4": {"snr": 4},
        "2mm_steep": {"air": 15},
        "5mm_snr_20": {"shape": (10, 96, 96), "spacing": (5, 1, 1)},
    }.items():
        scene, row = head(rng, **settings), {}
        for prefix, per_slice in (("", False), ("peer_", True)):
            result = filtered(product, scene, per_slice=per_slice)
            row |= {f"{prefix}error": scene.error(result.background), f"{prefix}contrast": scene.contrast(result.local)}
        yield name, row


def brain(options, product):
    """Vein CNR on a real scan at the default scale. The veins are the darkest lines of its magnitude."""
    folder = options.data / "phase/brain_gre_3echo"
    wrapped, magnitude, spacing = score.read(folder, "phase", "magnitude")
    profiles = vein_profiles(-magnitude[-1], np.ones(magnitude.shape[1:], bool))
    settings = {"spacing": spacing[1:], "echo_times": (4, 8, 12), "period": 0.0073488}
    # The usual filters blur by half the scale and the default by all of it, so two more runs match their widths.
    for method, scale in [*((method, 4) for method in METHODS), ("max-flow", 2), ("unwrap", 8)]:
        if options.only in method:
            result, seconds = score.timed(
                product.filter_phase, wrapped, magnitude, method=method, scale=scale, **settings
            )
            yield f"{method}_{scale}mm", vein_figures(result.combined, profiles) | {"time": seconds}


def large(options, product):
    """The command on 448 x 448 x 100 voxels and six echoes: peak memory in GB. --only sets the number of bins."""
    rng = np.random.default_rng(options.seed)
    scene = head(rng, shape=(10, 448, 448), spacing=(1.25, 0.5, 0.5))
    there_and_back = np.resize([*range(10), *range(9, -1, -1)], 100)
    with tempfile.TemporaryDirectory() as folder:
        for echo in range(1, 7):
            signal = (
                scene.mask * np.exp(1j * (scene.background + scene.veins) * echo / 2)
                + noise(rng, scene.mask.shape) / 20
            )
            for name, part in (("phase", np.angle(signal)), ("magnitude", abs(signal))):
                image = sitk.GetImageFromArray(part.astype(np.float32)[there_and_back])
                image.SetSpacing(scene.spacing[::-1])
                sitk.WriteImage(image, f"{folder}/{name}_e{echo}.nii")
        command = [sys.executable, "-m", "voxelflow", "phase", *Path(folder).glob("phase*"), "-o", f"{folder}/out"]
        command += [
            "-m",
            *Path(folder).glob("magnitude*"),
            "--echo-times",
            *map(str, range(4, 28, 4)),
            "--format",
            "nii",
        ]
        _, seconds = score.timed(subprocess.run, command + ["--bins", options.only] * bool(options.only), check=True)
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    yield (
        "six_echoes",
        {"memory": usage.ru_maxrss / 1e6 * 1.024, "time": seconds, "cpu_time": usage.ru_utime + usage.ru_stime},
    )


if __name__ == "__main__":
    score.main(phase, methods, thick, brain, large)
