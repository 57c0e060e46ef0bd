"""A study's series with their sensitivities."""
