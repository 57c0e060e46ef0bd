"""Writing networks, embeddings and trajectories."""
