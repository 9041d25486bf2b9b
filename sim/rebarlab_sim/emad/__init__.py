"""Remanently magnetised meshes, and the probes that are pushed over them."""
