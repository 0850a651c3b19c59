"""Multi-atlas fusion: beside a SimpleITK pipeline, stage by stage, and on other anatomies."""

import time
from unittest import mock

import numpy as np
import SimpleITK as sitk  # noqa: N813

import score
from support.atlases import deformed

VOTE = {"fusion": "mean", "intensity_weight": 0, "smoothness": 0}


def leave_one_out(options):
    library = {folder.name: score.read(folder, "image", "labels") for folder in sorted(options.data.glob("atlases/*"))}
    for folder in score.cases(options, "atlases"):
        yield folder.name, library[folder.name], [case for name, case in library.items() if name != folder.name]


def simpleitk_vote(image, atlases, spacing):
    """Affine registration by mutual information, demons on two levels, and a majority vote."""

    def placed(array, steps):
        volume = sitk.GetImageFromArray(array)
        volume.SetSpacing(steps[::-1])
        return volume

    fixed, votes = sitk.Normalize(placed(image.astype(np.float32), spacing)), []
    for atlas_image, labels, steps in atlases:
        moving = sitk.Normalize(placed(atlas_image.astype(np.float32), steps))
        method = sitk.ImageRegistrationMethod()
        method.SetMetricAsMattesMutualInformation(32)
        method.SetMetricSamplingStrategy(method.RANDOM)
        method.SetMetricSamplingPercentage(0.2, seed=1)
        method.SetInterpolator(sitk.sitkLinear)
        method.SetOptimizerAsRegularStepGradientDescent(1.0, 0.01, 60)
        method.SetOptimizerScalesFromPhysicalShift()
        method.SetShrinkFactorsPerLevel([2, 1])
        method.SetSmoothingSigmasPerLevel([1, 0])
        centres = sitk.CenteredTransformInitializerFilter.GEOMETRY
        method.SetInitialTransform(sitk.CenteredTransformInitializer(fixed, moving, sitk.AffineTransform(3), centres))
        affine = method.Execute(fixed, moving)
        moved = sitk.HistogramMatching(sitk.Resample(moving, fixed, affine, useNearestNeighborExtrapolator=True), fixed)
        demons = sitk.FastSymmetricForcesDemonsRegistrationFilter()
        demons.SetNumberOfIterations(20)
        field = demons.Execute(sitk.BinShrink(fixed, [2] * 3), sitk.BinShrink(moved, [2] * 3))
        field = demons.Execute(fixed, moved, sitk.Resample(field, fixed, useNearestNeighborExtrapolator=True))
        both = sitk.CompositeTransform([affine, sitk.DisplacementFieldTransform(field)])
        votes.append(sitk.Resample(placed(labels.astype(np.uint8), steps), fixed, both, sitk.sitkNearestNeighbor))
    return sitk.GetArrayFromImage(sitk.LabelVoting(votes, 0))


def peer(options, product):
    """Each hippocampus from all the others."""
    for n, (name, (image, truth, spacing), atlases) in enumerate(leave_one_out(options)):
        labels, seconds = score.timed(simpleitk_vote, image, atlases, spacing)
        row = {"peer_error": 1 - score.mean_dice(labels, truth), "peer_time": seconds}
        for _ in range(bool(product) * (2 if n == 0 else 1)):
            result, seconds = score.timed(product.fuse_atlases, image, atlases, spacing=spacing)
            row |= {"error": 1 - score.mean_dice(result.labels, truth), "time": seconds}
        yield name, row


def stages(options, product):
    """Baxter's table 3.1. The hierarchy joins the hippocampus's two parts, and moves half the price to their union."""
    from voxelflow.atlas import alignment

    halved = [product.Label(value, smoothness=0.5) for value in (1, 2)]
    tree = {"model": product.LabelModel([product.Group([1, 2], 0.5)], halved)}
    variants = {
        "vote": VOTE,
        "MLF+IM+Potts": {"fusion": "mean"},
        "MLF+IM+HMF": {"fusion": "mean"} | tree,
        "JLF": VOTE | {"fusion": "joint"},
        "JLF+Potts": {"intensity_weight": 0},
        "JLF+HMF": {"intensity_weight": 0} | tree,
        "JLF+IM+Potts": {},
        "JLF+IM+HMF": tree,
    }
    register = alignment._register_all
    for name, (image, truth, spacing), atlases in leave_one_out(options):
        row, kept = {}, []

        def once(*arguments, kept=kept):
            kept[:] = kept or register(*arguments)
            return kept

        with mock.patch.object(alignment, "_register_all", once):
            for variant, settings in variants.items():
                labels = product.fuse_atlases(image, atlases, spacing=spacing, **settings).labels
                rows = product.compare(labels, truth, spacing=spacing).rows
                for short, key in (("dice", "dice"), ("avd", "volume_difference"), ("mhd", "modified_hausdorff")):
                    row[f"{variant}_{short}"] = np.mean([figures[key] for figures in rows])
        yield name, row


def anatomies(options, product):
    """Each seeded case from four distorted copies of itself. The whole brain is cut into 64 parcels of two tissues."""
    for folder in score.cases(options, "seeded"):
        image, truth, spacing = score.read(folder, "image", "labels")
        if "hippocampus" in folder.name:
            continue
        if "mni" in folder.name:
            k, j, i = (index * 4 // size for index, size in zip(np.indices(truth.shape), truth.shape, strict=True))
            parcels = np.where(truth, truth + 2 * (16 * k + 4 * j + i), 0)
            truth = np.unique(parcels, return_inverse=True)[1].reshape(truth.shape).astype(np.uint8)
        rng = np.random.default_rng(options.seed)
        atlases = [deformed(image, truth, spacing, rng) for _ in range(4)]
        vote = product.fuse_atlases(image, atlases, spacing=spacing, **VOTE).labels
        start = time.process_time()
        result, seconds = score.timed(product.fuse_atlases, image, atlases, spacing=spacing)
        row = {"time": seconds, "cpu_time": time.process_time() - start, "labels": truth.max()}
        yield folder.name, row | {"vote": score.mean_dice(vote, truth), "dice": score.mean_dice(result.labels, truth)}


if __name__ == "__main__":
    score.main(peer, stages, anatomies)
