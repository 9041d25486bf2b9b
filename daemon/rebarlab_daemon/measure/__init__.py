"""Carrying out each kind of measuring step."""

from rebarlab_daemon.measure import emi, mfl, mfl_fly

MEASUREMENTS = mfl.MEASUREMENTS | emi.MEASUREMENTS
STREAMS = mfl_fly.STREAMS
