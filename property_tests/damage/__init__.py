"""Certificates damaged field by field: `verify` must accept no false claim, and must fail cleanly."""
