"""A mark on the background in the Segment Editor's own list of segments."""

import functools

import qt

from VoxelFlowSlicer.i18n import tr as _
from VoxelFlowSlicer.scene.segments import segment_ids
from VoxelFlowSlicer.ui import widgets


def mark_background(editor: widgets.Widget, segment_id: str | None) -> None:
    """Cheap if the mark is in place. The list drops it when it is rebuilt."""
    table, segmentation = editor.findChild(qt.QWidget, "SegmentsTableView"), editor.segmentationNode()
    if segmentation is None:
        return
    model, ids = table.model(), segment_ids(segmentation)
    for row, each in enumerate(ids[: model.rowCount()]):
        cell = model.index(row, model.nameColumn)
        if (model.data(cell, qt.Qt.DecorationRole) is not None) != (each == segment_id):
            with widgets.silenced(model):  # or Slicer would take it for an edit of the segment
                model.setData(cell, _badge() if each == segment_id else None, qt.Qt.DecorationRole)
            table.tableWidget().viewport().update()


@functools.cache
def _badge() -> widgets.Widget:
    label = qt.QLabel(_("background"))
    label.styleSheet = "background: #607080; color: white; padding: 0 3px; font-size: 10px"
    return label.grab()
