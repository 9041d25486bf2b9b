"""What needs the `train` extra."""
