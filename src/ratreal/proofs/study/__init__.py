"""The checkers for a study."""
