"""Exact arrays, the rings in which they are viewed, and exact decisions about them."""
