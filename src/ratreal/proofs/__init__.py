"""The trusted base: what accepts evidence. It reaches no engine, search or reader."""
