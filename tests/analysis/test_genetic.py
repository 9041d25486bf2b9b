import numpy as np

from rebarlab_analysis.genetic import Settings, breed


def bred(parents, costs, settings, rng):
    children = np.empty_like(parents)
    breed(parents, costs, settings, rng, children)
    return children


def test_the_fittest_five_in_a_hundred_survive_unchanged():
    rng = np.random.default_rng(0)
    parents, costs = rng.random((100, 4)), rng.integers(0, 40, 100).astype(float)
    fittest = parents[np.argsort(costs, kind="stable")[:5]]
    assert np.array_equal(bred(parents, costs, Settings(), rng)[:5], fittest)


def test_a_tournament_of_three_picks_the_lowest_quarter_on_average():
    rng = np.random.default_rng(0)
    parents = rng.random((20000, 1))
    children = bred(parents, parents[:, 0].copy(), Settings(mutation_rate=0.0, elite_share=0.0), rng)
    assert abs(children.mean() - 1 / 4) < 0.01  # the mean of the least of three uniform numbers


def test_it_finds_the_deepest_of_many_wells():
    rng = np.random.default_rng(0)
    genes = rng.random((100, 3))
    for _ in range(200):
        x = 10 * (genes - 0.3)
        genes = bred(genes, np.sum(x**2 - 10 * np.cos(2 * np.pi * x), axis=1), Settings(), rng)
    assert np.abs(genes[0] - 0.3).max() < 0.005
