"""ODE checks, `compare` and `sensors` on awkward small models, against a slow computation of the same answers."""
