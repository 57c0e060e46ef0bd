"""The search for an ODE model's evidence."""
