"""Files. `load` is where the reading of a model starts."""
