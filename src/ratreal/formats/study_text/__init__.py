"""A study as `.ode` text: its blocks, its table of measurements, and its reader."""
