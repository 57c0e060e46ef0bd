"""An ODE model's series, on FLINT."""
