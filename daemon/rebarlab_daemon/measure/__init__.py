"""Carrying out each kind of measuring step."""

from rebarlab_daemon.measure import emad, emi, mfl, mfl_fly

MEASUREMENTS = mfl.MEASUREMENTS | emad.MEASUREMENTS | emi.MEASUREMENTS
STREAMS = mfl_fly.STREAMS | emad.STREAMS
