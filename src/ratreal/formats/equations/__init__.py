"""From the statements of an equation, and a weight file, to a network."""
