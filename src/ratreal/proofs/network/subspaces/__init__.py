"""Upper bounds on the ranks, from invariant subspaces."""
