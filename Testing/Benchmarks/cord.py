"""Spinal cord accuracy. Usage: cord.py JOB --data FOLDER

shipped   the default model, on the subjects that it has certainly not seen
left_out  for each volume, a model trained on the other subjects' volumes alone
rescan    the areas in two sessions of one subject
changed   altered copies of every volume, with the model of `shipped`, or else of `left_out`
alone     the slices that give no cord when each is all there is
absent    scans without a spinal cord that the method could see: whole, and every fifth slice alone
"""

import numpy as np
import SimpleITK as sitk  # noqa: N813

import cord_changes
import score
from voxelflow.cord.areas import cord_areas

AREAS = ("cord_mm2", "gray_mm2", "white_mm2")
PERHAPS_TRAINED_ON = "sct_testing_t2s"


def upright(folder, *names):
    images = [sitk.DICOMOrient(sitk.ReadImage(folder / f"{name}.nii.gz"), "RAS") for name in names]
    return *map(sitk.GetArrayFromImage, images), images[0].GetSpacing()[::-1]


def volumes(options):
    return {folder.name: upright(folder, "image", "labels") for folder in score.cases(options, "cord")}


def scored(product, image, truth, spacing, model=None):
    result, seconds = score.timed(product.segment_cord, image, spacing=spacing, model=model)
    return {
        "cord_dice": score.dice(result.labels > 0, truth > 0),
        "gray_dice": score.dice(result.labels == 2, truth == 2),
        "doubtful": len(result.doubts) / len(image),
        "seconds_per_slice": seconds / len(image),
    }


def shipped(options, product):
    cases = volumes(options)
    scored(product, *next(iter(cases.values())))
    for name, case in cases.items():
        if name != PERHAPS_TRAINED_ON:
            yield name, scored(product, *case)


def trained_without(name, cases, product):
    return product.train_cord(case for key, case in cases.items() if key.split("Ses")[0] != name.split("Ses")[0])


def left_out(options, product):
    cases = volumes(options)
    for name, case in cases.items():
        yield name, scored(product, *case, model=trained_without(name, cases, product))


def rescan(options, product):
    """Coefficients of variation in percent: of the volume's mean area, and the mean over slices of equal index."""
    sessions = [case for name, case in volumes(options).items() if "9709" in name]
    tables = {
        "": [product.segment_cord(image, spacing=spacing).areas for image, _, spacing in sessions],
        "reference_": [cord_areas(labels, spacing=spacing) for _, labels, spacing in sessions],
    }
    for key in AREAS:
        row = {}
        for prefix, pair in tables.items():
            areas = np.array([[line[key] for line in table] for table in pair])
            row[f"{prefix}first"], row[f"{prefix}second"] = means = areas.mean(1)
            row[f"{prefix}cv"] = 100 * means.std(ddof=1) / means.mean()
            row[f"{prefix}slice_cv"] = 100 * np.mean(areas.std(0, ddof=1) / areas.mean(0))
        yield key, row


def changed(options, product):
    cases, random = volumes(options), np.random.default_rng(options.seed)
    models = {name: trained_without(name, cases, product) for name in cases.keys() & {PERHAPS_TRAINED_ON}}
    for change in cord_changes.CHANGES:
        rows = [
            scored(product, *change(image.astype(np.float32), *rest, random), models.get(name))
            for name, (image, *rest) in cases.items()
        ]
        columns = {key: [row[key] for row in rows] for key in ("cord_dice", "gray_dice")}
        lowest = {f"lowest_{key}": min(column) for key, column in columns.items()}
        yield change.__name__, {key: np.mean(column) for key, column in columns.items()} | lowest


def alone(options, product):
    for name, (image, _, spacing) in volumes(options).items():
        missed = sum(not product.segment_cord(plane, spacing=spacing[1:]).areas for plane in image)
        yield name, {"slices": len(image), "missed": missed}


def absent(options, product):
    folders = {folder.name: folder for kind in ("seeded", "volumes") for folder in score.cases(options, kind)}
    for name, folder in folders.items():
        image, spacing = upright(folder, "image")
        if "cord" not in name and max(spacing[1:]) <= 2:
            alone = [bool(product.segment_cord(plane, spacing=spacing[1:]).areas) for plane in image[::5]]
            yield name, {"found": bool(product.segment_cord(image, spacing=spacing).areas), "alone": np.mean(alone)}


if __name__ == "__main__":
    score.main(shipped, left_out, rescan, changed, alone, absent)
