"""The paper's networks and measures, against reservoirpy, SciPy and the equations written out."""

import numpy as np
import pytest
from msgspec import structs
from reservoirpy.nodes import Reservoir, Ridge
from scipy.stats import mannwhitneyu

from rebarlab_analysis.emad.paper.analytical import analytical_scores
from rebarlab_analysis.emad.paper.detectors import FUSION
from rebarlab_analysis.emad.paper.esn import ADAPTED_SPREAD, Esn
from rebarlab_analysis.emad.roc import roc

RNG = np.random.default_rng(0)
INPUTS = [RNG.uniform(-1, 1, (length, 3)) for length in (200, 131, 57)]
TARGETS = [np.roll(line[:, 0], 2) * line[:, 1] + line[:, 2] for line in INPUTS]
SETTINGS = structs.replace(FUSION, size=30, spectral_radius=0.8, leak_rate=0.4, adaptation_epochs=0)
FUNCTIONS = {
    "tanh": np.tanh,
    "lorentzian": lambda x: 1 / (1 + x**2),
    "triangular": lambda x: np.clip(1 - abs(x), 0, None),
    "radial": lambda x: np.exp(-(x**2)),
    "fermi": lambda x: 1 / (1 + np.exp(-x)),
}


def by_equation_2(network, line):
    """The states, and each neuron's drive."""
    leak, state, states, drives = network.settings.leak_rate, np.zeros(30), [], []
    for sample in line:
        drives.append(network.weights @ np.r_[state, sample, 1])
        state = FUNCTIONS[network.settings.activation]((1 - leak) * state + leak * drives[-1])
        states.append(state)
    return np.array(states), np.array(drives)


def test_with_its_update_rule_our_training_and_outputs_match_reservoirpy():
    ours = Esn.random(structs.replace(SETTINGS, leak="outside"), 3, 1).trained(INPUTS, TARGETS)
    weights = {"W": ours.weights[:, :30], "Win": ours.weights[:, 30:-1]}
    states = [Reservoir(lr=0.4, **weights).run(line) for line in INPUTS]  # each from rest
    readout = Ridge(ridge=SETTINGS.ridge).fit(states, [target[:, None] for target in TARGETS])
    for output, own in zip(ours.run(INPUTS), states, strict=True):
        assert output == pytest.approx(readout.run(own)[:, 0], abs=1e-4)


@pytest.mark.parametrize("activation", FUNCTIONS)
def test_each_activation_follows_equation_2(activation):
    network = Esn.random(structs.replace(SETTINGS, activation=activation), 3, 1).trained(INPUTS, TARGETS)
    expected = by_equation_2(network, INPUTS[1])[0] @ network.readout[:-1] + network.readout[-1]
    assert network.run(INPUTS)[1] == pytest.approx(expected, abs=1e-3)
    assert np.abs(np.linalg.eigvals(network.weights[:, :30])).max() == pytest.approx(0.8)


def test_adaptation_epochs_bring_each_neurons_drive_to_its_target():
    settings = structs.replace(SETTINGS, adaptation_epochs=10, input_scaling=2)
    network, shifted = Esn.random(settings, 3, 1), [line + 0.5 for line in INPUTS]
    before, after = (by_equation_2(one, shifted[0])[1] for one in (network, network.adapted(shifted)))
    assert np.abs(after.mean(axis=0)).mean() < 0.5 * np.abs(before.mean(axis=0)).mean()
    assert (
        np.abs(after.std(axis=0) - ADAPTED_SPREAD).mean()
        < 0.5 * np.abs(before.std(axis=0) - ADAPTED_SPREAD).mean()
    )


def test_the_analytical_technique_peaks_at_a_dipole_and_has_mean_one():
    z = np.linspace(-10, 10, 401)
    scores = analytical_scores(-3 * z / (1 + z**2) ** 2.5, (1 - 2 * z**2) / (1 + z**2) ** 2.5)
    assert (scores.argmax(), scores.mean()) == (200, pytest.approx(1))


def test_auc_is_the_mann_whitney_statistic_and_the_threshold_is_nearest_to_perfect():
    breaks, clean = RNG.normal(2, 1, 4000).round(1), RNG.normal(0, 1, 5000).round(1)
    curve = roc(breaks, clean)
    assert curve.auc == pytest.approx(mannwhitneyu(breaks, clean).statistic / (4000 * 5000))
    assert curve.optimal_threshold == pytest.approx(1, abs=0.15)
    assert roc(np.array([5.0, 6]), np.array([0.0, 1])).optimal_threshold == 3
