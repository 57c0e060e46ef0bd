"""Model text as a syntax tree: the one grammar of `.rnn` and `.ode`, and a survey that checks its limits first."""
