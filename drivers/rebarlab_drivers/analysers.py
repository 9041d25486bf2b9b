"""The impedance analysers that a bench file may name."""

from rebarlab_drivers.e4990a import E4990AConfig
from rebarlab_drivers.im3536 import IM3536Config

AnalyserConfig = E4990AConfig | IM3536Config
