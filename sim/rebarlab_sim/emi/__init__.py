"""Piezo sensors in curing concrete: modelled, or played back from measured sweeps."""
