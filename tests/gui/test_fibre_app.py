import numpy as np

from rebarlab.job import JobState
from rebarlab_gui.methods.fibre.form import StoredBeamDialog
from rebarlab_gui.methods.fibre.training import TrainingDialog
from tests.gui.test_emi_monitoring_app import choose_protocol


def test_a_technician_loads_a_beam_types_a_load_and_corrects_the_record(open_app, monkeypatch):
    app = open_app(speed=200)
    session = app.window.session
    form = choose_protocol(app, "Beam test (OBR)")
    app.fill_in("B1", load_step_kn=20, last_load_kn=60)
    app.wait(lambda: "2 bars of 20 mm" in form.summary.text())
    app.click(form.edit_button)
    app.type_into(form.dialog.editor.boxes["bar_diameter_mm"], 160)
    app.click(form.dialog.save_button)
    assert "bar_diameter_mm" in app.reads(form.dialog)
    app.type_into(form.dialog.editor.boxes["bar_diameter_mm"], 16)
    app.click(form.dialog.save_button)
    row = app.start("B1")
    for words in ("reference", "20 kN", "40 kN", "60 kN"):
        app.wait(lambda words=words: row.job.state is JobState.ASKING and words in row.job.message)
        if words == "40 kN":
            app.type_into(row.number, 41.5)
        app.click(row.go_button)
    app.wait(lambda: session.judged and "60 kN" in session.judged.info.label and session.overall)
    app.wait(lambda: session.overall.charts and len(session.overall.charts[0].series[0].x) == 3)
    assert session.overall.charts[0].series[0].x == (20, 41.5, 60)
    view, result = app.window.plot_panel.views["fibre"], session.judged.result
    assert set(view.lines) == {"bottom", "side"}
    assert np.nanmax(view.lines["side"].getOriginalDataset()[1]) > 2000
    assert (
        sum(len(marks.getOriginalDataset()[0]) for marks in view.crack_marks) == 2 * len(result.findings) > 24
    )
    app.wait(lambda: "trained on simulation" in app.reads(app.window))
    view.tabs.setCurrentWidget(view.map)
    assert np.nanmax(view.map.image.image[-1]) > 2 * np.nanmax(view.map.image.image[0])

    dialog = StoredBeamDialog(session, app.window)
    dialog.show()
    app.type_into(dialog.editor.boxes["depth_mm"], 1500)
    app.click(dialog.save_button)
    app.wait(lambda: session.judged.result.values["rebar_strain_ue"].value is None)
    assert "Train for my beam" in session.judged.result.flags[0].advice

    dialog = StoredBeamDialog(session, app.window)
    dialog.show()
    for name, value in (("depth_mm", 400), ("width_mm", 1000), ("bars", 8)):
        app.type_into(dialog.editor.boxes[name], value)
    app.click(dialog.save_button)
    app.wait(lambda: session.subject.bars == 8)
    monkeypatch.setattr("rebarlab_gui.methods.fibre.training.OWN_BEAMS", 100)
    training = TrainingDialog(session, app.window)
    training.show()
    app.click(training.train_button)
    app.wait(lambda: training.model)
    app.click(training.use_button)
    app.wait(lambda: session.judged.result.model.name == "My beam (simulated)")
    assert session.judged.result.values["rebar_strain_ue"].value
