"""One module per instrument. Parsing does no I/O, and every wait has a deadline."""
