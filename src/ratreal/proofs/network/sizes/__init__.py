"""Lower bounds on the size beyond the Lie rank."""
