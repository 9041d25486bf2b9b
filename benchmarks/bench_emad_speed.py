"""The fusion ESN against reservoirpy with dense weights, and the analysis of a mesh. CPU time, one thread."""

import time
from dataclasses import replace

from msgspec import structs
from reservoirpy.nodes import Reservoir, Ridge
from threadpoolctl import threadpool_limits

from benchmarks.targets import Targets
from rebarlab_analysis.emad.paper import detectors
from rebarlab_analysis.emad.paper.esn import Esn
from rebarlab_sim.emad.mesh import random_mesh
from rebarlab_sim.emad.probe import random_probe
from rebarlab_sim.emad.surveys import PAPER_COVERS_MM, survey
from rebarlab_workflows.analysis import analyze
from rebarlab_workflows.emad.simulation import simulated_lines

ROUNDS = 7


def cpu_s(work):
    started = time.process_time()
    work()
    return time.process_time() - started


def race(targets, leak):
    """reservoirpy has no adaptation epochs in this node, so neither side has any."""
    lines = simulated_lines([0], PAPER_COVERS_MM)
    inputs = [detectors.inputs("fusion", line.examined) for line in lines]
    wanted = [(detectors.targets(line) > 0) * 2.0 - 1 for line in lines]
    columns = [one[:, None] for one in wanted]
    settings = structs.replace(detectors.FUSION, adaptation_epochs=0, leak=leak)
    ours, size = Esn.random(settings, 4, 0).trained(inputs, wanted), settings.size

    def peer():
        weights = {"W": ours.weights[:, :size].copy(), "Win": ours.weights[:, size:-1].copy()}
        return Reservoir(lr=settings.leak_rate, **weights) >> Ridge(ridge=settings.ridge)

    theirs = peer().fit(inputs, columns)
    pairs = {
        "training": (lambda: ours.trained(inputs, wanted), lambda: peer().fit(inputs, columns)),
        "running": (lambda: ours.run(inputs), lambda: theirs.run(inputs)),
    }
    for name, pair in pairs.items():
        ours_s, theirs_s = map(
            min, zip(*([cpu_s(work) for work in pair] for _ in range(ROUNDS)), strict=True)
        )
        title = f"{name}, leak {leak}, 70 lines ({ours_s * 1e3:.0f} ms, reservoirpy {theirs_s * 1e3:.0f})"
        targets.report(title, theirs_s / ours_s, "times", at_least=15)


def main():
    targets = Targets()
    with threadpool_limits(1):
        for leak in ("inside", "outside"):
            race(targets, leak)
        for bars, length_mm in ((10, 4000.0), (30, 20_000.0)):
            mesh = replace(random_mesh(1), bars=bars, length_mm=length_mm)
            archive = survey("mesh", mesh, random_probe(1), 60.0)
            seconds = cpu_s(lambda archive=archive: analyze(archive))
            targets.report(f"analysing {bars} simulated lines of {length_mm / 1000:g} m", seconds, "s")
    targets.finish()


if __name__ == "__main__":
    main()
