"""A tool's settings, as versioned JSON on a node. They are saved with the scene, and every interface shares them."""

import contextlib
import dataclasses
import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

from voxelflow.errors import InputError
from voxelflow.options import Options
from VoxelFlowSlicer.i18n import tr as _
from VoxelFlowSlicer.scene.grid import Node


@dataclass
class StoredSettings:
    """`options` holds those of `OPTIONS` that were set. A subclass adds fields for what the library does not know."""

    ATTRIBUTE: ClassVar[str]
    OPTIONS: ClassVar[type[Options]]
    TOOL: ClassVar[str]  # its name in messages
    VERSION: ClassVar[int] = 1  # later versions only add fields, whose defaults stand for the older ones

    options: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, node: Node) -> Self:
        if not (text := node.GetAttribute(cls.ATTRIBUTE)):
            return cls()
        try:
            content = json.loads(text)
            if (version := content.pop("version")) not in range(1, cls.VERSION + 1):
                raise InputError(_("they have version {version}; update VoxelFlow").format(version=version))
            settings = cls.from_json(content)
            settings.check()
        except (ValueError, TypeError, KeyError, AttributeError) as error:
            message = _("Cannot read the {tool} settings of '{name}': {cause}")
            raise InputError(message.format(tool=cls.TOOL, name=node.GetName(), cause=error)) from error
        return settings

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> Self:
        return cls(**content)

    @classmethod
    @contextlib.contextmanager
    def editing(cls, node: Node) -> Iterator[Self]:
        """Stores the settings if the block succeeds and they are valid."""
        settings = cls.of(node)
        yield settings
        settings.store(node)

    def store(self, node: Node) -> None:
        self.check()
        content = {"version": self.VERSION, **dataclasses.asdict(self)}
        node.SetAttribute(self.ATTRIBUTE, json.dumps(content, default=lambda number: number.item()))

    def check(self) -> None:
        self.all_options()

    def all_options(self, **overrides: Any) -> dict[str, Any]:
        """Every option's checked value."""
        return dataclasses.asdict(self.OPTIONS().changed(**self.options | overrides))
