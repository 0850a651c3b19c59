"""The work of the SliceInterp module. Only `panel` needs Qt."""
