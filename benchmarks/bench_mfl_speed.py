"""CPU time of the flux-leakage analysis, on simulated scans."""

import time
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.mfl_scoring import scanned
from benchmarks.targets import Targets
from rebarlab.scan import Scan
from rebarlab_analysis.genetic import Settings
from rebarlab_analysis.mfl.analyzer import load
from rebarlab_analysis.mfl.calibration import calibrate
from rebarlab_analysis.mfl.curve_fit import DEFAULT_SEARCH, PAPER_SEARCH, Search, fit_curve
from rebarlab_analysis.mfl.waveforms import filter_all, waveforms_of
from rebarlab_sim.mfl.scans import simulate_scan
from rebarlab_sim.mfl.specimens import reference_specimens

THOROUGH_SEARCH = Search(Settings(population=8, generations=2), runs=200, polish_steps=150)


def timed_s(work: Callable[[], object]) -> float:
    start_s = time.process_time()
    work()
    return time.process_time() - start_s


def squared_errors(scans: Sequence[Scan], search: Search, seed: int = 0) -> list[float]:
    errors = []
    for waveforms in map(waveforms_of, scans):
        filtered_ut = filter_all(waveforms.field_ut)
        for layer, component in np.ndindex(filtered_ut.shape[1:]):
            values_ut = filtered_ut[:, layer, component]
            fitted = fit_curve(
                waveforms.position_mm, values_ut, bipolar=component == 0, search=search, seed=seed
            )
            errors.append(fitted.rms_error_ut**2)
    return errors


def main() -> None:
    targets, specimens = Targets(), reference_specimens()
    references = scanned(specimens, lambda specimen, seed: simulate_scan(specimen, seed=seed), 20)
    start_s = time.process_time()
    model = calibrate(references, name="speed")
    targets.report("calibrate and validate 400 scans", time.process_time() - start_s, "s", at_most=20)

    analyzer = load(model)
    targets.report("warm up (compiles if numba's cache is empty)", timed_s(analyzer.warm_up), "s")
    for points, at_most_ms in ((96, 50), (5000, None)):
        scans = [simulate_scan(one, seed=99, positions_mm=np.linspace(0, 95, points)) for one in specimens]
        times_s = [timed_s(partial(analyzer.assess_scans, specimens[0], [scan], [scan])) for scan in scans]
        targets.report(
            f"one scan of {points} points, slowest of 20", 1e3 * max(times_s), "ms", at_most=at_most_ms
        )

    scans = references.scans[::20]
    best = np.array(squared_errors(scans, THOROUGH_SEARCH, seed=1))
    for name, search in (("default curve fit", DEFAULT_SEARCH), ("the paper's GA", PAPER_SEARCH)):
        start_s = time.process_time()
        errors = squared_errors(scans, search)
        targets.report(f"{name}, nine waveforms", 1e3 * (time.process_time() - start_s) / len(scans), "ms")
        targets.report(
            f"{name}, squared error within 5% of 200 searches' best",
            100 * np.mean(errors <= 1.05 * best),
            "%",
        )
    targets.finish()


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
