"""Beam tests: training on simulated beams, and the demo."""
