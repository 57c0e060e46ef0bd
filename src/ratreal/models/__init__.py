"""What is analysed: networks, ODE models and rational systems. They are immutable, and do no I/O."""
