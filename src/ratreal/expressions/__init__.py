"""Scalar formulas: straight-line programs, their enclosures, and rational functions."""
