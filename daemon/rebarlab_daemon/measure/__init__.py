"""Carrying out each kind of measuring step."""

from rebarlab_daemon.measure import emi, mfl

MEASUREMENTS = mfl.MEASUREMENTS | emi.MEASUREMENTS
