"""The numba kernel that takes a tile of trajectories through a schedule. Only `layout` imports without numba."""
