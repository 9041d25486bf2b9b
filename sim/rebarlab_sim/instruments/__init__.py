"""Simulated instruments: bytes in, bytes out."""
