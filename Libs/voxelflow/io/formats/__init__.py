"""One module for each library that reads or writes files."""


class FormatError(OSError):
    """Its message says why, as a clause that follows the file's name."""
