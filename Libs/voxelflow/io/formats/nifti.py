"""NIfTI-1 and 2, Analyze and FreeSurfer's MGH, through nibabel."""

import contextlib
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from voxelflow.io.formats import logged
from voxelflow.io.image import LPS, Admit, Forms, Image

MILLIMETRES = {"meter": 1000.0, "micron": 0.001}


def read(path: Path, admit: Admit) -> Image:
    with logged("nibabel.global"):
        file = _opened(path)
    header, stored = file.header, file.dataobj
    admit(stored.shape, stored.dtype.itemsize)
    is_scaled = (stored.slope, stored.inter) != (1, 0)
    with nib.openers.ImageOpener(file.file_map["image"].filename) as stored.file_like:
        voxels = np.asarray(stored, np.promote_types(stored.dtype, np.float32) if is_scaled else None)
        stored.file_like.read(1)  # gzip tests its checksum at the end
    voxels = voxels.reshape(voxels.shape + (1,) * (3 - voxels.ndim)).T
    channels = bool(voxels.dtype.names) or (stored.shape[3:-1] == (1,))
    if voxels.dtype.names:
        voxels = np.moveaxis(structured_to_unstructured(voxels), -1, 0)
    affine, forms, fields = file.affine.astype(float), None, {}
    if isinstance(header, nib.AnalyzeHeader):
        # A rotated matrix gives the voxel size less exactly than pixdim, which would make equal sizes differ.
        lengths, sizes = np.linalg.norm(affine[:3, :3], axis=0), header["pixdim"][1:4]
        if lengths.all() and np.allclose(lengths, sizes, rtol=1e-5, atol=0):
            affine[:3, :3] *= sizes / lengths
        affine, forms = _matrices(header, affine)
        fields = {"descrip": header["descrip"].item().decode("latin-1"), "scl_slope": stored.slope * is_scaled}
    located = not forms or bool(forms.qform_code or forms.sform_code)
    flat = len(stored.shape) < 3
    return Image(voxels, affine, channels=channels, flat=flat, located=located, forms=forms, fields=fields)


def _opened(path: Path) -> Any:
    if not path.name.lower().endswith((".nii", ".nii.gz")):
        return nib.load(path, mmap=False)
    with nib.openers.ImageOpener(str(path)) as stream:  # `load` would look for scan.nii when given scan.Nii
        kind = nib.Nifti2Image if nib.Nifti2Header.may_contain_header(stream.read(540)) else nib.Nifti1Image
    return kind.from_file_map({"image": nib.FileHolder(str(path))}, mmap=False)


def _matrices(header: Any, affine: np.ndarray) -> tuple[np.ndarray, Forms]:
    is_nifti = isinstance(header, nib.Nifti1Header)
    codes = (int(header["qform_code"]), int(header["sform_code"])) if is_nifti else (0, 0)
    unit = {1: "meter", 3: "micron"}.get(int(header["xyzt_units"]) % 8 if is_nifti else 0, "mm")
    qform = affine
    if codes[0]:
        with contextlib.suppress(ValueError):  # a quaternion that is no rotation, beside a sound sform
            qform = header.get_qform()
    elif not codes[1]:  # nibabel centres such a file, and ITK does not
        qform = (LPS if is_nifti else np.diag([-1, 1, 1, 1])) @ np.diag([*np.linalg.norm(affine[:3, :3], axis=0), 1])
    scale = np.diag([MILLIMETRES.get(unit, 1)] * 3 + [1])
    return scale @ affine, Forms(*codes, scale @ qform @ np.linalg.pinv(scale @ affine), unit)


def write(image: Image, path: Path) -> None:
    # A qform cannot hold a shear.
    forms = image.forms or Forms(int(not image.is_sheared), 1, np.eye(4))
    voxels = image.voxels[:, None] if image.channels and image.voxels.ndim == 4 else image.voxels
    voxels = voxels[0] if image.flat and voxels.shape[:-2] == (1,) else voxels
    kind = nib.Nifti1Image if max(voxels.shape) < 2**15 else nib.Nifti2Image
    file = kind(voxels.T, None, dtype=voxels.dtype)
    scale = np.diag([1 / MILLIMETRES.get(forms.unit, 1)] * 3 + [1])
    file.header.set_qform(scale @ forms.to_qform @ image.affine, forms.qform_code)
    file.header.set_sform(scale @ image.affine, forms.sform_code)
    file.header.set_xyzt_units(forms.unit)
    file.header.set_intent("vector" if image.channels else "none")
    file.header["descrip"] = image.fields.get("descrip", "").encode("latin-1", "replace")
    with nib.openers.ImageOpener(str(path), "wb") as stream:
        file.to_stream(stream)
