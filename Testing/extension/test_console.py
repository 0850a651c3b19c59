"""One blocking call per feature."""

import json
import re

import numpy as np
import pytest
import slicer
from scipy import ndimage

import voxelflow
from MaxFlowSegLib.settings import Row, Settings, center_of, channels_of, roi_of
from support.slicer_scene import ROOT, add_node, contents, dice, id_of, node_ids, paint, segmentation_of, voxels
from voxelflow import InputError


def test_strokes_grow_into_the_structures(logic, case):
    fractions = []
    logic.segment(*case.nodes, progress=fractions.append)
    assert dice(case.voxels("Core"), case.truth == 1) > 0.95
    assert dice(case.voxels("Oedema"), case.truth == 2) > 0.95
    assert not case.segmentation.GetDisplayNode().GetSegmentVisibility(id_of(case.segmentation, "Background"))
    assert fractions == sorted(fractions)
    assert fractions[-1] > 0


def test_the_result_is_the_librarys(logic, case):
    expected = voxelflow.segment(
        slicer.util.arrayFromVolume(case.volume), case.strokes, spacing=(1.5, 1, 1), smoothness=2, device="cpu"
    )
    logic.segment(*case.nodes, smoothness=2)
    for value, name in enumerate(("Core", "Oedema", "Background"), 1):
        assert dice(case.voxels(name), expected.labels == value) > 0.999


def test_only_chosen_segments_take_part(logic, case):
    logic.segment(*case.nodes, segments=["Oedema", "Background"])
    assert np.array_equal(case.voxels("Core"), case.strokes == 1)
    assert case.voxels("Oedema")[case.truth == 2].mean() > 0.9


def test_one_painted_segment_is_enough(logic, case):
    segmentation = segmentation_of(case.volume, Core=case.strokes == 1, Unused=case.strokes == 9)
    notes = logic.segment(case.volume, segmentation)
    assert dice(case.voxels("Core", segmentation), case.truth == 1) > 0.8
    assert any("Unused" in note for note in notes)


def test_intensity_scale_and_offset_do_not_matter(logic, case):
    image = slicer.util.arrayFromVolume(case.volume) * np.float32(1e-4) - 3
    rescaled = slicer.util.addVolumeFromArray(image, np.diag([1, 1, 1.5, 1]))
    other = segmentation_of(rescaled, Core=case.strokes == 1, Oedema=case.strokes == 2, Background=case.strokes == 3)
    logic.segment(*case.nodes)
    logic.segment(rescaled, other)
    assert dice(case.voxels("Oedema"), case.voxels("Oedema", other)) > 0.995


def test_refining_moves_outlines_both_ways_and_keeps_overlaps(logic, case):
    rough, marker = np.roll(case.truth < 3, 2, axis=2), case.strokes == 1
    segmentation = segmentation_of(case.volume, Tumour=rough, Marker=marker)
    logic.refine(case.volume, segmentation, distance=4)
    refined = case.voxels("Tumour", segmentation)
    assert dice(refined, case.truth < 3) > dice(rough, case.truth < 3) + 0.03
    assert (rough & ~refined).any()
    assert refined[marker].all()


def test_a_group_is_exactly_the_union_of_its_members(logic, case):
    logic.add_group(case.segmentation, "Whole", ["Core", "Oedema"])
    logic.add_group(case.segmentation, "Not core", ["Oedema", "Background"])
    logic.add_group(case.segmentation, "All", ["Whole", "Not core"])
    logic.segment(*case.nodes)
    core, oedema, background = map(case.voxels, ("Core", "Oedema", "Background"))
    assert dice(oedema, case.truth == 2) > 0.95
    assert np.array_equal(case.voxels("Whole"), core | oedema)
    assert np.array_equal(case.voxels("Not core"), oedema | background)
    assert np.array_equal(case.voxels("All"), core | oedema | background)


def test_a_stroke_on_a_group_goes_to_a_member(logic, case, editor):
    stroke = np.zeros(case.truth.shape, bool)
    stroke[18:22, 46:50, 74:78] = True
    assert (case.truth[stroke] == 3).all()
    logic.add_group(case.segmentation, "Whole", ["Core", "Oedema"])
    logic.configure(case.segmentation, fill_groups=False)
    paint(editor, "Whole", stroke)
    logic.segment(*case.nodes)
    assert (case.voxels("Core") | case.voxels("Oedema"))[stroke].all()
    assert not case.voxels("Whole").any()


def test_an_extra_channel_shows_what_the_source_cannot(logic, case):
    noise = np.random.default_rng(1).normal(0, 1, case.truth.shape).astype(np.float32)
    blank = slicer.util.addVolumeFromArray(noise, np.diag([1, 1, 1.5, 1]))
    alone = segmentation_of(blank, Core=case.strokes == 1, Oedema=case.strokes == 2, Background=case.strokes == 3)
    logic.segment(blank, alone)
    logic.configure(case.segmentation, channels=[case.volume])
    logic.segment(blank, case.segmentation)
    assert dice(case.voxels("Oedema"), case.truth == 2) > max(
        0.9, dice(case.voxels("Oedema", alone), case.truth == 2) + 0.1
    )


def test_uncertainty_lies_at_the_outlines_and_changes_no_segment(logic, case):
    before, view = case.contents(), add_node("Slice")
    view.SetOrientationToAxial()
    volume = logic.uncertainty(*case.nodes)
    entropy = slicer.util.arrayFromVolume(volume)
    outlines = ndimage.morphological_gradient(case.truth, 3) > 0
    assert entropy[outlines].mean() > 2 * entropy[~outlines].mean()
    assert volume.GetSpacing() == case.volume.GetSpacing()
    assert logic.uncertainty(*case.nodes) is volume

    logic.go_to_uncertain_slice(*case.nodes)
    entropy = slicer.util.arrayFromVolume(volume)
    assert view.GetSliceOffset() == pytest.approx(1.5 * entropy.sum((1, 2)).argmax())
    assert case.contents() == before


@pytest.mark.parametrize(("preset", "count"), [("wall", 4), ("layers", 6), ("tumour", 4)])
def test_presets_add_their_segments_once(logic, preset, count):
    segmentation = add_node("Segmentation")
    logic.use_preset(segmentation, preset)
    logic.use_preset(segmentation, preset)
    assert segmentation.GetSegmentation().GetNumberOfSegments() == count
    assert max(map(len, Settings.of(segmentation).groups(segmentation).values())) == count // 2


def test_a_saved_model_carries_over_to_another_segmentation_by_name(logic, case, tmp_path):
    logic.use_preset(case.segmentation, "tumour")
    logic.configure_segment(case.segmentation, "Oedema", smoothness=3, bias=0.2)
    assert Settings.of(case.segmentation).row(id_of(case.segmentation, "Core")).star is None
    logic.configure_segment(case.segmentation, "Core", star="straight")
    logic.save_model(case.segmentation, tmp_path / "model.json")
    other = segmentation_of(case.volume, Oedema=case.strokes == 2)
    logic.load_model(other, tmp_path / "model.json")
    stored, core = Settings.of(other), id_of(other, "Core")
    assert stored.row("Oedema") == Row(3, 0.2)
    assert stored.row(core).star == "straight"
    assert stored.row(id_of(other, "Whole tumour")).members == (core, "Oedema")
    assert np.array_equal(case.voxels("Oedema", other), case.strokes == 2)


def test_a_model_from_the_library_loads_with_its_star_centre(logic, case, tmp_path):
    voxelflow.save_model(voxelflow.LabelModel([voxelflow.Group([1, 2], 2.0, (20, 48, 40))]), tmp_path / "model.json")
    logic.load_model(case.segmentation, tmp_path / "model.json")
    group = id_of(case.segmentation, "Core + Oedema group")
    assert Settings.of(case.segmentation).row(group).smoothness == 2
    assert tuple(center_of(case.segmentation, group).GetNthControlPointPositionWorld(0)) == (40, 48, 30)


def test_a_model_never_turns_a_painted_segment_into_a_group(logic, case):
    segmentation = segmentation_of(case.volume, Vessel=case.truth == 1)
    with pytest.raises(InputError, match="'Vessel' a group"):
        logic.use_preset(segmentation, "wall")
    assert list(contents(segmentation, case.volume)) == ["Vessel"]


def test_the_model_survives_saving_and_reopening_the_scene(logic, case, tmp_path):
    odd = 'a;b: "c" <d> 100%'
    case.segmentation.GetSegmentation().AddEmptySegment(odd, "Ödem")
    center, roi = add_node("MarkupsFiducial", "centre"), add_node("MarkupsROI", "box")
    center.AddControlPoint(48, 48, 30)
    roi.SetSize(10, 10, 10)
    channel = slicer.util.addVolumeFromArray(case.truth.astype(np.uint8), name="second")
    logic.add_group(case.segmentation, "Whole", ["Core", odd])
    logic.configure_segment(case.segmentation, odd, center=center, smoothness=0.123456789)
    logic.configure(case.segmentation, roi=roi, channels=[channel], smoothness=2.5)
    before = Settings.of(case.segmentation)
    assert slicer.mrmlScene.WriteToMRB(str(tmp_path / "scene.mrb"))
    slicer.mrmlScene.Clear(0)
    assert slicer.mrmlScene.ReadFromMRB(str(tmp_path / "scene.mrb"), True)

    (reopened,) = slicer.util.getNodesByClass("vtkMRMLSegmentationNode")
    assert Settings.of(reopened) == before
    assert before.groups(reopened) == {id_of(reopened, "Whole"): [id_of(reopened, "Core"), odd]}
    nodes = [center_of(reopened, odd), roi_of(reopened), *channels_of(reopened)]
    assert [node.GetName() for node in nodes] == ["centre", "box", "second"]


VERSION_1 = """{"version": 1, "options": {"smoothness": 2.0}, "refine": true, "fill_groups": false, "rows": {
    "a": {"smoothness": 0.5, "bias": 0.1, "star": "geodesic", "members": null},
    "g": {"smoothness": 1.0, "bias": 0.0, "star": null, "members": ["a", "b"]}}}"""


def test_settings_of_version_1_open():
    segmentation = add_node("Segmentation")
    segmentation.SetAttribute(Settings.ATTRIBUTE, VERSION_1)
    rows = {"a": Row(0.5, 0.1, "geodesic"), "g": Row(members=("a", "b"))}
    assert Settings.of(segmentation) == Settings({"smoothness": 2.0}, True, False, rows)


@pytest.mark.parametrize("text", [json.dumps({"version": 2}), "{", "[]", VERSION_1.replace('"b"', '"g"')])
def test_unreadable_settings_are_reported_and_kept(logic, case, text):
    case.segmentation.SetAttribute(Settings.ATTRIBUTE, text)
    with pytest.raises(InputError, match="Cannot read the max-flow settings"):
        logic.configure(case.segmentation, smoothness=2)
    assert case.segmentation.GetAttribute(Settings.ATTRIBUTE) == text


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda logic, volume, node: logic.segment(node, volume), "a segmentation"),
        (lambda logic, volume, node: logic.segment(None, node), "a source volume"),
        (lambda logic, volume, node: logic.segment(volume, node, segments=["Liver"]), "0 segments are named 'Liver'"),
        (lambda logic, volume, node: logic.segment(volume, node, segments=[]), "Paint strokes"),
        (lambda logic, volume, node: logic.segment(volume, node, smoothness=-1), "smoothness is -1"),
        (lambda logic, volume, node: logic.segment(volume, node, smothness=1), "no option 'smothness'"),
        (lambda logic, volume, node: logic.segment(volume, node, memory_limit=1e-4), "Too little memory"),
        (lambda logic, volume, node: logic.configure(node, roi=volume), "a region of interest"),
        (lambda logic, volume, node: logic.configure(node, margin="wide"), "margin is 'wide'"),
        (lambda logic, volume, node: logic.configure_segment(node, "Core", star="round"), "star is 'round'"),
        (lambda logic, volume, node: logic.configure_segment(node, "Core", members=["Oedema"]), "Only a group"),
        (lambda logic, volume, node: logic.add_group(node, "Empty", []), "segments to group"),
        (lambda logic, volume, node: logic.use_preset(node, "heart"), "no preset 'heart'"),
        (lambda logic, volume, node: logic.load_model(node, __file__), "not valid JSON"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(logic, case, call, message):
    before = case.contents(), node_ids(), case.segmentation.GetAttribute(Settings.ATTRIBUTE)
    with pytest.raises(InputError, match=message):
        call(logic, *case.nodes)
    assert (case.contents(), node_ids(), case.segmentation.GetAttribute(Settings.ATTRIBUTE)) == before


def test_groups_cannot_contain_each_other(logic, case):
    logic.add_group(case.segmentation, "Inner", ["Core"])
    logic.add_group(case.segmentation, "Outer", ["Inner"])
    with pytest.raises(InputError, match="cannot contain itself"):
        logic.configure_segment(case.segmentation, "Inner", members=["Outer"])


@pytest.mark.parametrize(
    ("page", "segment", "least"),
    [("slicer", "Oedema", 10_000), ("tutorial", "Oedema", 10_000), ("slicer-slices", "Vessel", 3000)],
)
def test_the_examples_in_the_docs_run(desktop, page, segment, least, tmp_path, monkeypatch):
    monkeypatch.setattr("pathlib.Path.home", lambda: tmp_path)
    names = {"slicer": slicer}
    for example in re.findall(r"```python\n(.*?)```", (ROOT / f"docs/{page}.md").read_text("utf-8"), re.DOTALL):
        exec(example, names)
    assert voxels(names["segmentation"], segment, names["volume"]).sum() > least
