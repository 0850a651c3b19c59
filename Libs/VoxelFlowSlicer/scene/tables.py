"""Rows of figures as table and chart nodes."""

from collections.abc import Mapping, Sequence
from typing import Any

import slicer
import vtk

from VoxelFlowSlicer.scene.grid import Node

LOOKALIKES = str.maketrans('"#', "\N{RIGHT DOUBLE QUOTATION MARK}\N{FULLWIDTH NUMBER SIGN}")


def add_table(rows: Sequence[Mapping[str, Any]], titles: Mapping[str, str], name: str) -> Node:
    """A read-only table with a column for each key of `titles`."""
    table = _add_node("vtkMRMLTableNode", name)
    with slicer.util.NodeModify(table):
        for key, title in titles.items():
            table.AddColumn(_column(key, [row[key] for row in rows]))
            table.SetColumnTitle(key, title)
        table.SetUseColumnTitleAsColumnHeader(True)
        table.SetLocked(True)
    return table


def add_chart(table: Node, x: str, colors: Mapping[str, Sequence[float]], y_title: str) -> Node:
    """A line for each column in `colors`, over the column `x`."""
    chart = _add_node("vtkMRMLPlotChartNode", table.GetName())
    chart.SetXAxisTitle(table.GetColumnTitle(x))
    chart.SetYAxisTitle(y_title)
    for column, color in colors.items():
        series = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLPlotSeriesNode", table.GetColumnTitle(column))
        series.SetPlotType(series.PlotTypeScatter)
        series.SetAndObserveTableNodeID(table.GetID())
        series.SetXColumnName(x)
        series.SetYColumnName(column)
        series.SetColor(*color)
        chart.AddAndObservePlotSeriesNodeID(series.GetID())
    return chart


def show_table(table: Node, chart: Node = None) -> None:
    """Switch to a layout that has room for them."""
    for layout in slicer.util.getNodesByClass("vtkMRMLLayoutNode"):
        with_table = slicer.modules.tables.logic().GetLayoutWithTable(layout.GetViewArrangement())
        layout.SetViewArrangement(with_table if chart is None else layout.SlicerLayoutFourUpPlotTableView)
    application = slicer.app.applicationLogic()
    application.GetSelectionNode().SetActiveTableID(table.GetID())
    application.PropagateTableSelection()
    if chart is not None:
        application.GetSelectionNode().SetActivePlotChartID(chart.GetID())
        application.PropagatePlotChartSelection()


def _add_node(class_name: str, name: str) -> Node:
    return slicer.mrmlScene.AddNewNodeByClass(class_name, slicer.mrmlScene.GenerateUniqueName(name))


def _column(name: str, values: Sequence[Any]) -> Any:
    column = {str: vtk.vtkStringArray, int: vtk.vtkIntArray}.get(type(values[0]), vtk.vtkDoubleArray)()
    column.SetName(name)
    for value in values:
        if isinstance(value, str):
            column.InsertNextValue(_storable(value))
        else:
            column.InsertNextValue(value if isinstance(value, int) else _rounded(value))
    return column


def _rounded(value: float) -> float:
    """Slicer shows every digit. The report's own rows keep them."""
    return round(value, 0) if abs(value) >= 1000 else float(f"{value:.4g}")


def _storable(text: str) -> str:
    """Slicer saves cells unescaped. It loads " as quoting and # as a comment, and skips an empty first cell."""
    return " ".join(text.split()).translate(LOOKALIKES) or "\N{NO-BREAK SPACE}"
