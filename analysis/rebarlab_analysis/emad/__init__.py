"""Broken bars, from lines of the EMAD probe."""
