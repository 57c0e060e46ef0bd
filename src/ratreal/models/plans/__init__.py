"""A study as its author states it, in text or in Python, and the way from there to a `Study`."""
