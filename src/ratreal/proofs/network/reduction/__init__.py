"""Smaller networks with the same input-output map."""
