"""Scans, subjects, results and protocols, and the client of the daemon."""
