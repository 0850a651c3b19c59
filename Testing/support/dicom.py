"""DICOM files as scanners write them."""

import struct

import numpy as np
from pydicom import uid
from pydicom.dataset import Dataset, FileMetaDataset

AXIAL = [1, 0, 0, 0, 1, 0]


def item(**fields):
    data = Dataset()
    data.update(fields)
    return data


def image(pixels, kind=uid.MRImageStorage, **fields):
    data = item(SOPClassUID=kind, Modality="MR", SeriesInstanceUID="2.25.3", **fields)
    data.file_meta = FileMetaDataset()
    data.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    colour = pixels.dtype == np.uint8
    data.set_pixel_data(*(pixels, "RGB", 8) if colour else (np.rint(pixels).astype(np.uint16), "MONOCHROME2", 16))
    return data


def slices(volume, corners, **fields):
    """With pixels 0.5 mm wide and 0.75 mm high, unless `fields` say otherwise."""
    fields = {"ImageOrientationPatient": AXIAL, "PixelSpacing": [0.75, 0.5], "SliceThickness": 9} | fields
    return [
        image(pixels, ImagePositionPatient=np.round(corner, 6).tolist(), **fields)
        for pixels, corner in zip(volume, corners, strict=True)
    ]


def enhanced(frames):
    """From (pixels, height, slope, time index) for each frame."""
    data = image(np.array([frame[0] for frame in frames]), uid.EnhancedMRImageStorage)
    data.SharedFunctionalGroupsSequence = [
        item(
            PixelMeasuresSequence=[item(PixelSpacing=[0.75, 0.5], SliceThickness=9)],
            PlaneOrientationSequence=[item(ImageOrientationPatient=AXIAL)],
        )
    ]
    data.PerFrameFunctionalGroupsSequence = [
        item(
            PlanePositionSequence=[item(ImagePositionPatient=[0, 0, height])],
            PixelValueTransformationSequence=[item(RescaleSlope=slope, RescaleIntercept=-7)],
            FrameContentSequence=[item(DimensionIndexValues=[1, int(height) + 1, time])],
        )
        for _, height, slope, time in frames
    ]
    return data


def mosaic(volume, *, with_header=True):
    """Three slices 2 mm apart, in two by two tiles. The position is that of the whole mosaic about their centre."""
    rows, columns = volume.shape[1:]
    tiles = np.block([[volume[0], volume[1]], [volume[2], 0 * volume[0]]])
    fields = {"ImageType": ["ORIGINAL", "PRIMARY", "M", "MOSAIC"], "Manufacturer": "SIEMENS", "SpacingBetweenSlices": 2}
    [data] = slices([tiles], [[-0.25 * columns, -0.375 * rows, 0]], **fields)
    tags = {"NumberOfImagesInMosaic": ("US", [3]), "AcquisitionMatrixText": ("SH", [f"{rows}*{columns}"])}
    header = b"SV10\4\3\2\1" + struct.pack("<2I", 3, 77)
    for name, (kind, values) in (tags | {"SliceNormalVector": ("FD", [0, 0, 1])}).items():
        header += struct.pack("<64si4s3i", name.encode(), len(values), kind.encode(), 0, len(values), 77)
        header += b"".join(struct.pack("<4i8s", 8, 8, 77, 8, str(value).encode()) for value in values)
    if with_header:
        data.private_block(0x29, "SIEMENS CSA HEADER", create=True).add_new(0x10, "OB", header)
    return data


def save(folder, files):
    """Under names in no order."""
    folder.mkdir()
    for name, data in zip(np.random.default_rng(0).permutation(len(files)), files, strict=True):
        data.save_as(folder / f"{name}.dcm", enforce_file_format=True)
    return folder
