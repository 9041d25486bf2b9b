"""Training and studying the paper's 1-D CNN. This needs the `train` extra."""
