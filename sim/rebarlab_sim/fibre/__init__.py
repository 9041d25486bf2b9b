"""Reinforced concrete beams under load, and what a fibre glued to them reads."""
