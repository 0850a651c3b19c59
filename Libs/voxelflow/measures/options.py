"""The options of the best-contrast combination."""

from dataclasses import dataclass

from voxelflow.options import RunKeywords, RunOptions, option


@dataclass(frozen=True, kw_only=True)
class CombineOptions(RunOptions):
    method: str = option(
        "max-cnr",
        "max-cnr finds the highest contrast-to-noise ratio in closed form; energy minimises Horváth's (1).",
        choices=("max-cnr", "energy"),
    )


class CombineKeywords(RunKeywords, total=False):
    method: str
