import nibabel as nib
import numpy as np
import pytest
import slicerio

from voxelflow import InputError
from voxelflow.io import Image, Segment, Segments, read_segments, write_segments
from voxelflow.names import name_key

GRID = Image(np.zeros((2, 3, 8)), np.diag([1.0, 2, 3, 1]))
COLUMNS = np.indices(GRID.shape)[2]


@pytest.mark.parametrize("order", [1, -1])
def test_overlaps_survive_a_file_and_the_smaller_segment_wins_in_one_label_map(order, tmp_path):
    layers = np.array([300 * (COLUMNS < 6), 2 * (abs(COLUMNS - 5) < 2)][::order], np.uint16)
    segments = [Segment(300, "Leber ä", (1, 0, 0), "a"), Segment(2, "Tumour", (0, 1, 0), "b")][::order]
    write_segments(Segments.on(GRID, layers, segments), path := tmp_path / "both.seg.nrrd")
    assert np.array_equal(slicerio.read_segmentation(str(path))["voxels"].swapaxes(1, 3), layers)
    found = read_segments(str(path), like=GRID)
    assert [(s.value, s.name, s.color) for s in found.segments] == [(s.value, s.name, s.color) for s in segments]
    assert found.labels[0, 0].tolist() == [300, 300, 300, 300, 2, 2, 2, 0]
    assert found.flattened(below=[2])[0, 0].tolist() == [300] * 6 + [2, 0]
    with pytest.raises(InputError, match=r"write a \.seg\.nrrd"):
        write_segments(found, tmp_path / "both.nii")


@pytest.mark.parametrize(("stored", "highest"), [("i2", 2), ("i2", 200), ("u1", 7), ("u1", 40)])
def test_labels_under_a_headers_scaling_are_whole_numbers(stored, highest, tmp_path):
    labels = np.arange(240).reshape(4, 6, 10) % (highest + 1)
    nib.Nifti1Image(labels.T.astype(float), np.eye(4), dtype=stored).to_filename(path := tmp_path / "labels.nii")
    assert not np.array_equal(nib.load(path).get_fdata().T, labels)
    assert np.array_equal(read_segments(path).labels, labels)
    assert np.array_equal(read_segments(path, binary=True).labels, labels > 0)


@pytest.mark.parametrize("stored", ["u1", "f4"])
def test_blended_labels_are_not_rounded(stored, tmp_path):
    nib.Nifti1Image(COLUMNS / 5, np.eye(4), dtype=stored).to_filename(tmp_path / "labels.nii")
    with pytest.raises(InputError, match="whole numbers"):
        read_segments(tmp_path / "labels.nii")


def test_names_match_whatever_their_case_spaces_and_spelling_of_gray():
    assert len({*map(name_key, ["Gray matter", " grey  MATTER ", "Grey_Matter", "gray\tmatter_"])}) == 1
    assert len({*map(name_key, ["L1", "L 1", "L11"])}) == 3
