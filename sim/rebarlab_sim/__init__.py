"""Physics of specimens, and instruments that speak the real wire protocols."""
