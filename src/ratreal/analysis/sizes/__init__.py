"""Lower bounds on the states of any network with the same map, for where the Lie rank is too weak."""
