"""Concrete strength from piezo impedance sweeps."""
