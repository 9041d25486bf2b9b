"""Magnetostatics of a bar under two magnets, and the sensors that read its field."""
