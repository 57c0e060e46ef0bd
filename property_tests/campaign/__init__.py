"""Generated networks through three engines, whose bounds must agree: `python -m property_tests.campaign`."""
