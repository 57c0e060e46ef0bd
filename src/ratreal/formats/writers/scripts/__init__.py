"""Ready-to-run input for other algebra systems."""
