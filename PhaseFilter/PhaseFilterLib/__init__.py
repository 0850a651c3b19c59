"""The work of the PhaseFilter module. Only `panel` and `form` need Qt."""
