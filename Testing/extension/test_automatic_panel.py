"""The automatic tools' pages and the Spinal cord effect, by clicking."""

import re
from types import SimpleNamespace

import numpy as np
import pytest
import slicer
from PySide6 import QtCore, QtTest, QtWidgets

from desktop_double.application import SampleDataLogic
from desktop_double.proxy import native
from desktop_double.user import User, Workplace
from desktop_double.widgets import qMRMLNodeComboBox
from MaxFlowSegLib.automatic import cord_sample
from MaxFlowSegLib.automatic.settings import CordSettings
from support import inversion
from support import slicer_scene as scene
from support.labelled_scans import column, labelled, organ_atlases, volume_of
from support.necks import neck
from voxelflow.cord.model import DEFAULT_PATH, load_cord_model
from VoxelFlowSlicer.scene.nodes import singleton
from VoxelFlowSlicer.scene.views import start_placing


class PageUser(User):
    def __init__(self, desktop, title, shown=None):
        slicer.util.setSliceViewerLayers(
            background=shown or slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLScalarVolumeNode")
        )
        self.desktop, self.module = desktop, desktop.widget("MaxFlowSeg")
        self.module.enter()
        self.panel, self.editor = self.module.panel, native(self.module.panel.editor.widget)
        tabs = native(self.panel.tabs)
        tabs.setCurrentIndex([tabs.tabText(n) for n in range(tabs.count())].index(title))
        super().__init__(tabs.currentWidget())

    def check(self, label, *nodes):
        for node in nodes:
            self.field(label).setCheckState(node, QtCore.Qt.Checked)

    def run(self, text, controls):
        self.click(text)
        self.desktop.wait(lambda: not controls.active)


@pytest.fixture
def answer(monkeypatch):
    """Sets what the file dialogs return."""

    def give(path):
        for name in ("getOpenFileName", "getSaveFileName"):
            monkeypatch.setattr(QtWidgets.QFileDialog, name, staticmethod(lambda *_: str(path)))

    return give


@pytest.fixture
def cord(desktop):
    SampleDataLogic.sources[cord_sample.NAME]["customDownloader"](None)
    volume, segmentation = (slicer.util.getNode(cord_sample.NAME + end) for end in ("", " segments"))
    return SimpleNamespace(volume=volume, segmentation=segmentation)


def test_the_effect_previews_without_segments_then_applies_and_undoes(desktop, cord):
    user = Workplace(desktop, cord, "Spinal cord")
    assert not user.editor.activeEffect().requireSegments
    user.click("Initialize")
    user.settle()
    previewed = scene.contents(user.live.preview.node, cord.volume)
    assert (list(previewed), scene.contents(cord.segmentation, cord.volume)) == (["White matter", "Gray matter"], {})
    user.click("Go to next doubtful slice")
    assert "No slice is doubtful." in user.text()
    user.click("Apply")
    assert scene.contents(cord.segmentation, cord.volume) == previewed
    user.editor.undo()
    assert scene.contents(cord.segmentation, cord.volume) == {}
    user.editor.redo()
    assert (scene.contents(cord.segmentation, cord.volume), desktop.errors) == (previewed, [])


def test_the_effect_stays_open_while_its_point_is_placed(desktop, cord):
    user = Workplace(desktop, cord, "Spinal cord")
    start_placing(scene.add_node("MarkupsFiducial"))
    assert user.editor.activeEffect() is not None


def test_the_preview_follows_a_mask_and_its_doubts_are_visited_in_turn(desktop):
    scan = neck(slices=9)
    volume, segmentation = labelled(scan.image, scan.truth > 0, scan.spacing, {"Cord": 1})
    user = Workplace(desktop, SimpleNamespace(volume=volume, segmentation=segmentation), "Spinal cord")
    view = singleton("vtkMRMLSliceNode", "Red")
    view.SetOrientation("Axial")
    user.choose("Cord", user.field("Cord mask:"))
    assert not user.field("Point in the cord:").isEnabled()
    user.click("Initialize")
    user.settle()
    bulges = np.roll(scan.truth > 0, 7, 2) & np.isin(range(9), (2, 6))[:, None, None]
    scene.paint(user.editor.logic, "Cord", bulges)
    user.settle()
    for number in (2, 6, 2):
        user.click("Go to next doubtful slice")
        assert view.GetSliceOffset() == pytest.approx(3 * number)
        assert f"Slice {number}: " in user.text()
    segmentation.GetSegmentation().RemoveSegment("Cord")
    user.settle()
    assert (user.field("Cord mask:").currentText(), "To check" in user.text()) == ("None", False)


def test_a_model_file_is_chosen_and_dropped(desktop, cord, answer, tmp_path):
    user = Workplace(desktop, cord, "Spinal cord")
    (tmp_path / "notes.npz").write_text("not a model")
    for path, shown in (("", "The default"), (DEFAULT_PATH, DEFAULT_PATH.name), (tmp_path / "notes.npz", "notes.npz")):
        answer(path)
        user.choose("Choose a file…")
        assert user.field("Model:").currentText() == shown
    user.click("Initialize")
    user.settle()
    assert "not a cord model" in desktop.errors.pop()
    user.choose("The default")
    assert CordSettings.of(cord.segmentation).model == ""


def test_from_a_bare_volume_to_a_table_a_plot_and_a_file(desktop, cord, answer, tmp_path):
    slicer.mrmlScene.RemoveNode(cord.segmentation)
    layout = singleton("vtkMRMLLayoutNode", "vtkMRMLLayoutNode")
    table_view, plot_view = scene.add_node("TableView"), scene.add_node("PlotView")
    user = PageUser(desktop, "Spinal cord", cord.volume)
    page = user.panel.cord
    assert not user.offers("Save CSV…")
    user.click("Initialize")
    user.run("Apply", page.preview)
    user.run("Measure areas", page.areas)
    report = page.areas.report
    assert (table_view.GetTableNode(), plot_view.GetPlotChartNode()) == (report.table, report.chart)
    assert layout.GetViewArrangement() == layout.SlicerLayoutFourUpPlotTableView
    assert column(report.table, "cord_mm2") == pytest.approx((cord_sample.truth() > 0).sum((1, 2)) / 4, 0.08)
    answer(tmp_path / "areas.csv")
    user.click("Save CSV…")
    assert (len((tmp_path / "areas.csv").read_text("utf-8").splitlines()), desktop.errors) == (11, [])


def test_training(desktop, answer, tmp_path):
    scan = neck()
    _volume, segmentation = labelled(scan.image, scan.truth, scan.spacing, {"WM": 1, "Grey Matter": 2})
    user = PageUser(desktop, "Spinal cord")
    training = user.panel.cord.training
    user.root = native(training.widget)
    user.check("Segmented cords:", segmentation)
    QtTest.QTest.keyClicks(user.field("White matter:"), "wm")
    user.field("Components:").setValue(5)
    answer(tmp_path / "ours.npz")
    user.click("Train…")
    user.click("Cancel")
    desktop.wait(lambda: not user.module.logic.worker.busy)
    assert not (tmp_path / "ours.npz").exists()
    user.run("Train…", training.controls)
    assert (len(load_cord_model(tmp_path / "ours.npz").gray.modes), "Trained on 5 slices" in user.text()) == (5, True)


def test_atlases_are_paired_fused_and_opened_in_the_editor(desktop, tmp_path):
    target, truth, atlases = organ_atlases()
    volume, segmentation = atlases[1]
    segmentation.RemoveNodeReferenceIDs(segmentation.GetReferenceImageGeometryReferenceRole())
    segmentation.GetSegmentation().SetConversionParameter("Reference image geometry", "")
    user = PageUser(desktop, "Atlases", target)
    user.check("Atlases:", *(segmentation for _volume, segmentation in atlases))
    user.click("Fuse")
    assert desktop.errors.pop() == "Choose the volume that 'Atlas 1 labels' labels."
    user.cell("Atlas 1 labels", "Its volume").pick(volume)
    slicer.mrmlScene.RemoveNode(atlases[2][1])
    assert list(user.rows()) == ["Atlas 0 labels", "Atlas 1 labels"]
    user.run("Fuse", user.panel.atlases.controls)
    assert (user.editor.sourceVolumeNode(), "Fused 2 of 2 atlases." in user.text()) == (target, True)
    assert scene.dice(scene.voxels(user.editor.segmentationNode(), "Liver", target), truth == 1) > 0.85

    user.choose("mean")
    assert slicer.mrmlScene.WriteToMRB(str(tmp_path / "scene.mrb"))
    slicer.mrmlScene.Clear(0)
    assert (user.field("Fusion:").currentText(), user.all(QtWidgets.QTreeWidget)) == ("joint", [])
    assert slicer.mrmlScene.ReadFromMRB(str(tmp_path / "scene.mrb"), True)
    chosen = [box.currentNode().GetName() for box in user.all(qMRMLNodeComboBox) if box.currentNode()]
    assert (user.field("Fusion:").currentText(), sorted(chosen)) == ("mean", ["Atlas 0", "Atlas 1", "Target"])


def test_contrast(desktop):
    channels, tissues = (array[..., None, :, :] for array in inversion.inversion_series())
    labelled(channels[0], tissues, (1, 1, 1), {"CSF": inversion.CSF, "White": inversion.WHITE})
    layers, user = singleton("vtkMRMLSliceCompositeNode", "Red"), PageUser(desktop, "Contrast")
    user.check("Extra channels:", *(volume_of(channel, (1, 1, 1)) for channel in channels[1:]))
    user.choose("White", user.field("Bright tissue:"))
    user.run("Combine", user.panel.contrast.controls)
    image = slicer.util.arrayFromVolume(slicer.mrmlScene.GetNodeByID(layers.GetBackgroundVolumeID()))
    assert image[tissues == inversion.WHITE].min() > image[tissues == inversion.CSF].max()
    cnr, uniform = map(float, re.search(r"CNR (\S+); the uniform average has (\S+)\.", user.text()).groups())
    assert cnr > 1.2 * uniform


def test_compare(desktop, case):
    truth = scene.segmentation_of(case.volume, Core=case.truth == 1)
    user = PageUser(desktop, "Compare")
    user.click("Compare")
    assert "Choose a segmentation" in desktop.errors.pop()
    user.field("Segmentation:").pick(case.segmentation)
    user.field("Reference:").pick(truth)
    user.run("Compare", user.panel.compare.controls)
    table = slicer.mrmlScene.GetNodeByID(scene.application_logic().GetSelectionNode().GetActiveTableID())
    assert column(table, "dice") == pytest.approx([scene.dice(case.strokes == 1, case.truth == 1), 0, 0], rel=5e-4)
    assert "only one side has: Oedema, Background." in user.text()


def test_the_examples_in_the_docs_run(desktop, tmp_path, monkeypatch):
    monkeypatch.setattr("pathlib.Path.home", lambda: tmp_path)
    names = {"slicer": slicer}
    for example in re.findall(
        r"```python\n(.*?)```", (scene.ROOT / "docs/slicer-automatic.md").read_text("utf-8"), re.S
    ):
        exec(example, names)
    assert min(row["dice"] for row in names["agreement"].rows) > 0.9
    assert sorted(path.name for path in tmp_path.iterdir()) == ["areas.csv", "our-cord.npz"]
