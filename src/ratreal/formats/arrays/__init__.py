"""Weight files: their keys and shapes at once, and their numbers when they are named."""
