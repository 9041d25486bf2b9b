"""The Bench page: setting a bench up without a text editor."""

from rebarlab_gui.bench.page import BenchPage

__all__ = ["BenchPage"]
