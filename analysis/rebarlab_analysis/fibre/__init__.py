"""Strain along a fibre on a beam: cleaning, cracks, and the tension state of the rebar."""
