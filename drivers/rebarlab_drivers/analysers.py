"""The impedance analysers that a bench file may name."""

from rebarlab_drivers.e4990a import E4990AConfig

AnalyserConfig = E4990AConfig
