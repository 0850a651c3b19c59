"""Label models for common arrangements.

The weights make each expected boundary cost 2, as between two plain segments, and a skipped layer cost more.
"""

from voxelflow.solver.model import Group, Label, LabelModel
from VoxelFlowSlicer.i18n import tr as _

RED, YELLOW, GREEN, BLUE = (0.9, 0.25, 0.2), (0.95, 0.8, 0.25), (0.35, 0.75, 0.4), (0.35, 0.5, 0.8)


def presets() -> dict[str, tuple[str, LabelModel]]:
    """By untranslated key: the title and the model."""
    tumour = _layers([_("Core"), _("Oedema")], [_("Whole tumour")])
    nested = _layers([_("Inner"), _("Middle"), _("Outer")], [_("Inner and middle"), _("All layers")])
    return {
        "wall": (_("Wall around a lumen"), _layers([_("Lumen"), _("Wall")], [_("Vessel")])),
        "layers": (_("Nested layers"), nested),
        "tumour": (_("Tumour core and oedema"), tumour),
    }


def _layers(names: list[str], unions: list[str]) -> LabelModel:
    """From the inside out. Each union holds the layers up to one further out."""
    labels = [
        Label(value, name=name, color=color, smoothness=1.5 if value == 1 else 0.5)
        for value, (name, color) in enumerate(zip(names, (RED, YELLOW, GREEN), strict=False), 1)
    ]
    labels.append(Label(len(names) + 1, name=_("Background"), color=BLUE, smoothness=0.5))
    return LabelModel([Group(range(1, count + 1), 1.0, name=name) for count, name in enumerate(unions, 2)], labels)
