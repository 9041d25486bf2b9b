"""The plots of a scan."""

import itertools
import math

import numpy as np
import pyqtgraph
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QVBoxLayout

from rebarlab.methods import emi
from rebarlab.result import Curve, Result
from rebarlab.scan import Scan
from rebarlab.subject import Location, Pour, Subject
from rebarlab_gui import theme
from rebarlab_gui.methods.base import ScanView, add_plot, with_gaps
from rebarlab_gui.widgets import label

COLOURS = dict(zip(Location, theme.SERIES, strict=False))
AGE_TICKS_H = (3, 6, 12, 24, 72, 168, 672, 2160, 8760, 87600)


class SweepView(ScanView):
    """The round's spectra, and under them the pour's strength over its age."""

    def __init__(self) -> None:
        super().__init__()
        self.spectra: list[pyqtgraph.PlotDataItem] = []
        self.crush_tests: dict[Location, pyqtgraph.PlotDataItem] = {}
        self._scan: Scan | None = None
        self._locations: dict[int, Location] = {}
        canvas = pyqtgraph.GraphicsLayoutWidget()
        self._resistance = add_plot(canvas, 0, "Resistance (Ω)", "Frequency (kHz)")
        self._resistance.setLogMode(y=True)
        self._resistance.getAxis("left").setTicks(
            [[(math.log10(m * 10**e), f"{m * 10**e:g}") for e in range(-2, 8) for m in (1, 3)], []]
        )
        self.strength = add_plot(canvas, 1, "Strength (MPa)", "Age")
        self.strength.getAxis("bottom").setTicks(
            [[(math.log10(h), emi.age_in_words(h)) for h in AGE_TICKS_H], []]
        )
        dots = (
            f'<span style="color: {colour}">●</span> {place.capitalize()}'
            for place, colour in COLOURS.items()
        )
        key = label(" &nbsp; ".join([*dots, "◇ Crush tests", "Bands are 90% intervals"]), wraps=False)
        key.setTextFormat(Qt.TextFormat.RichText)
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.addWidget(key)
        column.addWidget(canvas)

    def show_scan(self, scan: Scan) -> None:
        self._scan = scan
        if not len(scan.points) and self.spectra and not scan.info.state.is_final:
            return  # the last round stays until this one's first sweep, which spares a flicker
        while len(self.spectra) < len(scan.points):
            self.spectra.append(self._resistance.plot(connect="finite"))
        frequency_khz = scan["frequency"] / 1e3
        for spectrum, point in itertools.zip_longest(self.spectra, scan.points):
            if point is None:
                spectrum.setData([], [])
                continue
            colour = COLOURS[self._locations.get(int(point["channel"]), Location.IN_PLACE)]
            resistance_ohm = np.where(point["resistance"] > 0, point["resistance"], np.nan)
            spectrum.setData(frequency_khz, resistance_ohm, pen=pyqtgraph.mkPen(colour + "b0", width=1))

    def show_results(self, subject: Subject, result: Result | None, overall: Result | None) -> None:
        assert isinstance(subject, Pour)
        self._locations = {sensor.channel: sensor.location for sensor in subject.sensors}
        if self._scan is not None:
            self.show_scan(self._scan)
        self.strength.clear()
        for curve in overall.curves if overall else ():
            if curve.group == "strength" and curve.x:
                self._draw_strength(curve, COLOURS[Location(curve.name)])
        for location, colour in COLOURS.items():
            tests = [test for test in subject.crush_tests if test.location is location]
            self.crush_tests[location] = self.strength.plot(
                np.log10([test.age_h for test in tests]),
                [test.strength_mpa for test in tests],
                pen=None,
                symbol="d",
                symbolSize=10,
                symbolBrush=theme.PAPER,
                symbolPen=pyqtgraph.mkPen(colour, width=1.5),
            )

    def _draw_strength(self, curve: Curve, colour: str) -> None:
        log_age, low, high = np.log10(curve.x), with_gaps(curve.low), with_gaps(curve.high)
        # Where a round has no interval, the band has a gap.
        for is_bounded, run in itertools.groupby(
            range(len(low)), lambda i: bool(np.isfinite(low[i] + high[i]))
        ):
            if is_bounded:
                rows = list(run)
                edges = (pyqtgraph.PlotCurveItem(log_age[rows], edge[rows]) for edge in (low, high))
                self.strength.addItem(
                    pyqtgraph.FillBetweenItem(*edges, brush=colour + "22"), ignoreBounds=True
                )
                self.strength.plot(
                    np.tile(log_age[rows], 2), np.r_[low[rows], high[rows]], pen=None
                )  # for the range
        pen = pyqtgraph.mkPen(colour, width=2)
        self.strength.plot(
            log_age,
            with_gaps(curve.y),
            pen=pen,
            symbol="o",
            symbolSize=6,
            symbolBrush=colour,
            symbolPen=None,
            connect="finite",
        )
