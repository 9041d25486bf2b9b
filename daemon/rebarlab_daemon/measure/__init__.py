"""Carrying out each kind of measuring step."""

from rebarlab_daemon.measure import emad, emi, fibre, mfl, mfl_fly

MEASUREMENTS = mfl.MEASUREMENTS | emad.MEASUREMENTS | emi.MEASUREMENTS | fibre.MEASUREMENTS
STREAMS = mfl_fly.STREAMS | emad.STREAMS | fibre.STREAMS
