"""The checker of a network's certificate."""
