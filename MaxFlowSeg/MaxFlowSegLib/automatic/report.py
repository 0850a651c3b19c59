"""What the tools that measure something return."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from voxelflow.files import replacing
from voxelflow.measures.tables import write_table
from VoxelFlowSlicer.scene.grid import Node


@dataclass(frozen=True, eq=False)
class Report:
    """`table` is a new node that holds `rows`. The other nodes are new too, where the tool makes one."""

    table: Node
    rows: list[dict[str, Any]]
    notes: list[str]
    chart: Node = None
    volume: Node = None
    segmentation: Node = None

    def save(self, path: str | PathLike[str]) -> None:
        """Write the rows as CSV."""
        with replacing(Path(path)) as temporary:
            write_table(self.rows, temporary)
