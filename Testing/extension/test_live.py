"""The preview follows its inputs, and failures leave the scene as it was."""

import os
import signal

import numpy as np
import pytest
import slicer

from MaxFlowSegLib.computation import MaxFlow
from support.slicer_scene import add_node, dice, editor_logic, follow, id_of, node_ids, paint, voxels
from voxelflow.solver.model_file import model_from_json
from VoxelFlowSlicer.errors import WorkerError
from VoxelFlowSlicer.live import LivePreview

STRAY = np.zeros((40, 96, 96), bool)
STRAY[19:22, 46:50, 73:77] = True  # in the background


@pytest.fixture
def shown(live, case, editor):
    """Starts a preview, and reads a segment of it once it is up to date."""

    def read(name):
        follow(live)
        return case.voxels(name, live.preview.node)

    live.initialize(editor.GetSegmentEditorNode())
    return read


def test_the_preview_follows_painting_erasing_and_undo(shown, case, editor):
    first = shown("Core")
    assert dice(first, case.truth == 1) > 0.95
    paint(editor, "Core", STRAY)
    assert shown("Core")[STRAY].all()
    paint(editor, "Core", STRAY, erase=True)
    assert np.array_equal(shown("Core"), first)
    editor.Undo()
    assert shown("Core")[STRAY].all()
    editor.Undo()
    assert np.array_equal(shown("Core"), first)
    assert np.array_equal(case.voxels("Core"), case.strokes == 1)


def test_the_preview_follows_settings_and_the_volume(shown, logic, case, editor):
    first = shown("Core")
    logic.configure_segment(case.segmentation, "Core", bias=-50)
    assert shown("Core").sum() < first.sum() / 2
    logic.configure_segment(case.segmentation, "Core", bias=0)
    image = slicer.util.arrayFromVolume(case.volume)
    original = slicer.util.addVolumeFromArray(image.copy(), np.diag([1, 1, 1.5, 1]))
    image[:] = np.roll(image, 3, axis=2)
    slicer.util.arrayFromVolumeModified(case.volume)
    assert dice(shown("Core"), np.roll(case.truth == 1, 3, axis=2)) > 0.93
    editor.SetSourceVolumeNode(original)
    assert np.array_equal(shown("Core"), first)
    transform = add_node("LinearTransform")
    original.SetAndObserveTransformNodeID(transform.GetID())
    shown("Core")
    slicer.util.updateTransformMatrixFromArray(transform, np.eye(4) + 3 * np.eye(4, k=3))
    assert dice(shown("Core"), np.roll(case.truth == 1, 3, axis=2)) > 0.93


def test_a_newer_stroke_supersedes_a_running_solve(shown, live, editor, monkeypatch):
    edits, show = [], live.preview.show
    monkeypatch.setattr(live.preview, "show", lambda edit: (edits.append(edit), show(edit)))
    paint(editor, "Core", STRAY)
    assert shown("Core")[STRAY].all()
    assert len(edits) == 1


def test_apply_waits_for_the_latest_stroke_even_without_auto_update(shown, live, case, editor):
    shown("Core")
    live.auto_update = False
    paint(editor, "Core", STRAY)
    for _ in range(3):
        live.poll()
    assert live.progress is None
    live.apply(editor.SaveStateForUndo)
    follow(live, lambda: not live.active)
    assert case.voxels("Core")[STRAY].all()
    assert dice(case.voxels("Core"), case.truth == 1) > 0.9


def test_cancel_restores_the_scene_and_the_preview_is_never_saved(live, case, editor, tmp_path):
    before = node_ids(), case.contents()
    live.initialize(editor.GetSegmentEditorNode())
    live.preview.in_3d = True
    follow(live)
    surface = live.preview.node.GetClosedSurfaceInternalRepresentation(id_of(case.segmentation, "Core"))
    assert np.ptp(np.reshape(surface.GetBounds(), (3, 2)), axis=1) == pytest.approx([22] * 3, abs=2.5)
    slicer.mrmlScene.Commit(str(tmp_path / "scene.mrml"))
    assert (tmp_path / "scene.mrml").read_text("utf-8").count("<Segmentation\n") == 1
    live.cancel()
    assert (node_ids(), case.contents()) == before


def test_segments_can_come_and_go_during_a_preview(shown, live, case, editor):
    content = case.segmentation.GetSegmentation()
    content.AddEmptySegment("", "New")
    paint(editor, "New", STRAY)
    assert shown("New")[STRAY].all()
    content.RemoveSegment(id_of(case.segmentation, "Core"))
    assert shown("Oedema")[case.truth == 2].mean() > 0.9
    assert id_of(live.preview.node, "Core") == ""


def test_erasing_every_stroke_clears_the_preview_until_undo(shown, live, errors, case, editor):
    first = shown("Core")
    for name in ("Core", "Oedema", "Background"):
        paint(editor, name, case.truth > 0, erase=True)
    follow(live, lambda: live.preview.node is None)
    assert "Paint strokes" in live.message
    for _ in range(3):
        editor.Undo()
    assert np.array_equal(shown("Core"), first)
    assert not errors


def kill_worker(case, live):
    os.kill(live.worker.pid, signal.SIGKILL)


@pytest.mark.parametrize(
    ("accident", "message"),
    [
        (kill_worker, "ended unexpectedly"),
        (lambda case, live: slicer.mrmlScene.RemoveNode(case.volume), "was deleted"),
        (lambda case, live: slicer.mrmlScene.RemoveNode(case.segmentation), "was deleted"),
        (lambda case, live: slicer.mrmlScene.Clear(0), "scene was closed"),
    ],
    ids=["worker killed", "volume deleted", "segmentation deleted", "scene closed"],
)
def test_an_accident_mid_solve_gives_one_message_and_the_next_try_works(
    shown, live, errors, logic, case, editor, accident, message
):
    shown("Core")
    layer = case.segmentation.GetSegmentation().GetNthSegment(0).GetRepresentation("Binary labelmap")
    strokes = np.array(layer.GetPointData().GetScalars())
    os.kill(pid := live.worker.pid, signal.SIGSTOP)  # or the solve might end before the accident
    live.initialize(editor.GetSegmentEditorNode())
    accident(case, live)
    os.kill(pid, signal.SIGCONT)
    follow(live, lambda: not live.active)
    live.poll()
    assert len(errors) == 1
    assert message in errors[0]
    assert not slicer.util.getNodes("*preview")
    assert np.array_equal(layer.GetPointData().GetScalars(), strokes)

    volume, segmentation = logic.load_sample()
    live.initialize(editor_logic(segmentation, volume).GetSegmentEditorNode())
    follow(live)
    assert dice(voxels(live.preview.node, "Core", volume), case.truth == 1) > 0.95


def test_a_second_preview_of_a_segmentation_replaces_the_first(shown, live, editor):
    shown("Core")
    second = LivePreview(live.worker, MaxFlow, pytest.fail)
    second.initialize(editor.GetSegmentEditorNode())
    assert (live.active, second.active) == (False, True)
    second.cancel()


def test_a_console_call_drops_its_result_if_the_scene_changes(logic, case, editor):
    with pytest.raises(WorkerError, match="scene changed"):
        logic.segment(*case.nodes, progress=lambda _fraction: paint(editor, "Core", STRAY))
    assert np.array_equal(case.voxels("Core"), (case.strokes == 1) | STRAY)


def test_names_and_colours_reach_the_preview_and_names_the_library(shown, live, case, monkeypatch):
    shown("Core")
    models, submit, core = [], live.worker.submit, id_of(case.segmentation, "Core")

    def recording(task, request, image):
        models.append(model_from_json(request["model"]))
        return submit(task, request, image)

    monkeypatch.setattr(live.worker, "submit", recording)
    segment = case.segmentation.GetSegmentation().GetSegment(core)
    segment.SetName("Necrosis")
    segment.SetColor(0, 1, 0)
    follow(live)
    previewed = live.preview.node.GetSegmentation().GetSegment(core)
    assert (previewed.GetName(), previewed.GetColor()) == ("Necrosis", (0, 1, 0))
    assert [label.name for label in models[-1].labels] == ["Necrosis", "Oedema", "Background"]
