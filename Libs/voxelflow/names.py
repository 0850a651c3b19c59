"""How the names of segments are matched, in the commands and in Slicer alike."""


def name_key(name: str) -> str:
    """Equal for names that differ only in case, spaces, underscores, or the spelling of gray."""
    return " ".join(name.casefold().replace("_", " ").replace("grey", "gray").split())
