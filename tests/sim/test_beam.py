import numpy as np
import pytest

from rebarlab.subject.beam import PointLoad
from rebarlab_sim.fibre import section
from rebarlab_sim.fibre.beam import LoadedBeam, Material
from rebarlab_sim.fibre.paper import paper_beam
from rebarlab_sim.fibre.sensing import Sensing, surface_strain_ue

DESIGN = paper_beam().design()


def test_a_section_with_no_tension_follows_the_closed_form():
    design, ratio = DESIGN._replace(top_area_mm2=0, strength_mpa=1e4), 200_000 / 30_000
    response = section.cracked(design, section.Concrete(30_000, 1e-6, 1e-9))
    share = ratio * design.bar_area_mm2 / (200 * 360)
    neutral_mm = 360 * (np.sqrt(share**2 + 2 * share) - share)
    moment_nmm = response.bar_strain * 200_000 * design.bar_area_mm2 * (360 - neutral_mm / 3)
    np.testing.assert_allclose(response.neutral_depth_mm, neutral_mm, rtol=0.005)
    np.testing.assert_allclose(response.moment_nmm, moment_nmm, rtol=0.005)


def test_an_off_centre_load_cracks_the_beam_under_itself_and_the_fibre_sums_the_cracks():
    design = DESIGN._replace(loads=(PointLoad(1000),))
    assert design.moment_arm_mm(np.array([1000.0])) == pytest.approx(1000 * 2800 / 3800)
    beam = LoadedBeam(design, Material(), np.random.default_rng(0))
    state, x_mm = beam.at(70), np.arange(0.0, 3800, 2)
    assert beam.x_mm[state.bar_strain_ue.argmax()] == pytest.approx(1000, abs=250)
    concrete_ue, widths_mm = beam.surface(state, 0)
    read_ue = surface_strain_ue(beam, state, x_mm, 0, Sensing())
    assert (read_ue.mean() - concrete_ue.mean()) * 3800e-6 == pytest.approx(widths_mm.sum(), rel=0.005)
