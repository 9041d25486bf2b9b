"""Tables from rigs with other layers, units and titles, from the file to the result."""

import numpy as np
import pytest

from rebarlab.errors import InputError
from rebarlab.readers import read
from rebarlab.subject import Specimen
from rebarlab_analysis.mfl.analyzer import load
from rebarlab_analysis.mfl.calibration import calibrate
from rebarlab_sim.mfl.mounting import mount
from rebarlab_sim.mfl.specimens import block_for, reference_specimens

X_MM = np.arange(-20, 100, 2.0)


def write(path, specimen, heights_mm, extra):
    """A perfect sensor with noise, in cm and mG, with the first waveform under the rig's own title."""
    points_mm = np.stack(np.broadcast_arrays(X_MM[:, None], 0, np.array(heights_mm, dtype=float)), axis=-1)
    seed = int(specimen.cover_mm * specimen.diameter_mm)
    field_ut = mount(block_for(specimen), seed).field_ut(points_mm).reshape(len(X_MM), -1)
    field_ut += np.random.default_rng(seed).normal(0, 0.05, field_ut.shape)
    titles = [f"B{axis}{layer + 1} (mG)" for layer in range(len(heights_mm)) for axis in "xyz"]
    rows = [[f"{value:.4f}" for value in row] for row in np.c_[X_MM / 10, 10 * field_ut]]
    rows = [["Position (cm)", "CH1", *titles[1:], *extra], [*rows[0], *extra.values()], *rows[1:]]
    path.write_text("\n".join(";".join(row) for row in rows))
    return path


@pytest.mark.parametrize(
    ("heights_mm", "extra"),
    [
        ((0, 12), {"Layer spacing (cm)": "1.2"}),
        ((0, 3, 8, 15), {"height2_mm": "3", "height3_mm": "8", "height4_mm": "15", "Serial": "B7"}),
    ],
)
def test_other_layers_calibrate_and_measure(tmp_path, heights_mm, extra):
    lines = ["file,specimen,cover_mm,diameter_mm,steel_class"]
    for one in reference_specimens()[::3]:
        write(tmp_path / f"{one.name}.csv", one, heights_mm, extra)
        lines.append(f"{one.name}.csv,{one.name},{one.cover_mm},{one.diameter_mm},{one.steel_class}")
    (tmp_path / "specimens.csv").write_text("\n".join(lines))
    analyzer = load(calibrate(read(tmp_path / "specimens.csv", {"bx1_mG": "CH1"}), name="other rig"))

    new = Specimen(name="N", cover_mm=34.0, diameter_mm=10.0, steel_class="A-I")
    (scan,) = read(write(tmp_path / "N.csv", new, heights_mm, extra), {"bx1_mG": "CH1"}).scans
    assert scan["layer"] == pytest.approx(heights_mm)
    (result,) = analyzer.assess_scans(Specimen(name="N"), [scan], [scan])
    assert result.values["cover_mm"].value == pytest.approx(34, abs=1.2)
    assert result.values["steel_class"].value == "A-I"


@pytest.mark.parametrize(
    ("heights_mm", "extra", "message"),
    [
        ((0,), {}, "one sensor layer"),
        ((0, 5), {}, "add a column layer_spacing_mm"),
        ((0, 5, 10), {"height2_mm": "5"}, "each layer needs a height"),
        ((0, 5), {"height1_mm": "2", "height2_mm": "7"}, "as standoff_mm"),
    ],
)
def test_layer_heights_are_never_guessed(tmp_path, heights_mm, extra, message):
    with pytest.raises(InputError, match=message):
        read(write(tmp_path / "a.csv", reference_specimens()[0], heights_mm, extra), {"bx1_mG": "CH1"})
