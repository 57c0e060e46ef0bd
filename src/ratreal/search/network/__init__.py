"""The search for a network's evidence."""
