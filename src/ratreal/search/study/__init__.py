"""Proposing evidence for a study."""
