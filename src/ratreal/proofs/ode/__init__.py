"""The checker of an ODE model's certificate."""
