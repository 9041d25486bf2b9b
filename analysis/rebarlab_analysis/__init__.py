"""Arrays in, results out: one subpackage per method, with the general tools beside them."""
