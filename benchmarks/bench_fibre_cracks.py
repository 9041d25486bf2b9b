"""Crack positions and widths on simulated profiles, beside fosanalysis."""

import importlib.util

import numpy as np

from benchmarks.targets import Targets
from rebarlab.subject.beam import Place, Stretch
from rebarlab_analysis.fibre.cracks import find_cracks
from rebarlab_analysis.fibre.profile import cleaned
from rebarlab_sim.fibre.beam import LoadedBeam, scattered
from rebarlab_sim.fibre.sensing import Sensing, surface_strain_ue
from rebarlab_workflows.fibre import simulation

SMALLEST_WIDTH_UM = 50


def ours(x_mm, strain_ue, gauge_mm):
    profile = cleaned(Stretch("s", Place.BOTTOM, 0, 1), x_mm, strain_ue, np.ones(len(x_mm)), gauge_mm)
    return [(crack.position_mm, crack.width_um) for crack in find_cracks(profile)]


def peer(x_mm, strain_ue, gauge_mm):
    from fosanalysis.crackmonitoring.strainprofile import Concrete

    found = Concrete(x=x_mm / 1000, strain=strain_ue).calculate_crack_widths()
    return [(1000 * crack.location, crack.width) for crack in found]


def cracks(targets, spacing_mm, gauge_mm):
    """The profiles have noise and no anomalies, which fosanalysis does not remove by default."""
    finders = {"rebarlab": ours} | ({"fosanalysis": peer} if importlib.util.find_spec("fosanalysis") else {})
    errors, false = {name: [] for name in finders}, dict.fromkeys(finders, 0)
    for seed in range(60):
        rng = np.random.default_rng([7, seed])
        beam = LoadedBeam(simulation.papers_beams(rng), scattered(rng), rng)
        state, x_mm = beam.at(rng.uniform(0.3, 0.9) * beam.yield_load_kn), np.arange(0, 3800, spacing_mm)
        sensing = Sensing(gauge_mm, rng.uniform(4, 25))
        strain_ue = surface_strain_ue(beam, state, x_mm, 0, sensing) + rng.normal(0, 5, len(x_mm))
        for name, finder in finders.items():
            found = np.array(finder(x_mm, strain_ue, gauge_mm) or [(np.inf, 0)])
            false[name] += sum(np.abs(state.crack_mm - at_mm).min() > 25 for at_mm in found[:, 0])
            for at_mm, width_um in zip(state.crack_mm, 1e3 * beam.surface(state, 0)[1], strict=True):
                if width_um >= SMALLEST_WIDTH_UM:
                    near_mm, near_um = found[np.abs(found[:, 0] - at_mm).argmin()]
                    errors[name].append((abs(near_mm - at_mm), abs(near_um / width_um - 1)))
    for name, found in errors.items():
        position_mm, width = np.quantile(found, 0.95, axis=0)
        where, is_ours = f"{name}, {len(found)} cracks at {spacing_mm:g} mm spacing", name == "rebarlab"
        targets.report(f"{where}: position error, 95%", position_mm, "mm", at_most=10 if is_ours else None)
        targets.report(f"{where}: width error, 95%", 100 * width, "%", at_most=10 if is_ours else None)
        targets.report(f"{where}: false cracks", false[name], "")


if __name__ == "__main__":
    all_targets = Targets()
    cracks(all_targets, 10.0, 25.0)
    cracks(all_targets, 0.65, 0.65)
    all_targets.finish()
