"""A deck's files become a map, in the real window."""

import csv
import os
from pathlib import Path

import numpy as np
from PySide6.QtCore import QPointF, Qt
from PySide6.QtWidgets import QFileDialog, QPushButton

from rebarlab_analysis.deck import grid
from rebarlab_gui.methods.deck.gathering import GatheringDialog
from rebarlab_gui.methods.deck.placing import PlacingDialog
from rebarlab_sim.deck.files import write_survey
from rebarlab_sim.deck.survey import simulate_survey


def shot(widget, name):
    if folder := os.environ.get("REBARLAB_SCREENSHOTS"):
        widget.grab().save(str(Path(folder) / f"deck_{name}.png"))


def open_tool(technician, title, kind):
    window = technician.window
    technician.wait(lambda: any(b.text() == title for b in window.plot_panel.findChildren(QPushButton)))
    technician.click(next(b for b in window.plot_panel.findChildren(QPushButton) if b.text() == title))
    return window.findChild(kind)


def test_files_are_gathered_placed_mapped_and_exported(open_app, qtbot, monkeypatch, tmp_path):
    archive = simulate_survey(102, cells=(20, 4), traces_per_cell=32).archive
    write_survey(archive, tmp_path / "files")
    (truth,) = archive.subjects.values()
    technician = open_app()
    session = technician.window.session
    technician.import_from(*(tmp_path / "files" / scan.info.label for scan in archive.scans))
    technician.wait(lambda: len(session.catalogue.scans) == 5)
    first = session.catalogue.scans_of("LINE001")[0].id
    session.open_scan(first)

    gathering = open_tool(technician, "Gather files…", GatheringDialog)
    technician.type_into(gathering.name, "Span 1")
    gathering.decks.selectAll()
    technician.click(gathering.move_button)
    technician.wait(lambda: "has 5 scans" in gathering.status.text())
    gathering.close()
    technician.wait(
        lambda: session.subject.name == "Span 1" and len(session.catalogue.scans_of("Span 1")) == 5
    )

    placing = open_tool(technician, "Place scans…", PlacingDialog)
    technician.wait(lambda: "0 of 4 lines" in placing.status.text())
    technician.type_into(placing.form.spacing, 304.8)
    technician.type_into(placing.form.first_y, 152.4)
    placing.form.zigzag.click()
    placing.form.imaged_by.setCurrentIndex(1)
    for edit, text in zip(placing.form.origin.values(), ("47,50000012", "-122.25", "90"), strict=True):
        assert placing.save_button.isEnabled() == (edit is placing.form.origin["latitude_deg"])
        technician.type_into(edit, text)
    placing.form.scale.setCurrentText("°F")
    assert "4 of 4 lines" in placing.status.text()
    shot(placing, "lines")
    editor, plot = placing.editors[0], placing.image_plot
    for row, point in enumerate(truth.images[0].points):
        plot.grab()
        at = plot.mapFromScene(plot.plot.vb.mapViewToScene(QPointF(point.column, point.row)))
        qtbot.mouseClick(plot.viewport(), Qt.MouseButton.LeftButton, pos=at)
        assert not placing.save_button.isEnabled()
        editor.table.item(row, 2).setText(f"{point.x_mm / 1000}")
        editor.table.item(row, 3).setText(f"{point.y_mm / 1000}".replace(".", ","))
    assert float(editor.residual.text().split()[1]) < 40
    assert np.isfinite(plot.lines.getData()[0]).sum() == 400
    shot(placing, "images")
    technician.click(placing.save_button)

    view = technician.window.plot_panel.views["deck"]
    technician.wait(lambda: view.layers.findText(grid.CONTRAST_K) > 0 and len(view.scan_plot.marks.data) > 20)
    technician.wait(lambda: view.scan_plot.image.image is not None)
    assert not session.overall.flags
    assert (session.subject.georeference.latitude_deg, session.subject.thermal_scale) == (47.50000012, "F")
    assert not view.busy.isVisible()
    shot(technician.window, "map")
    before = view.scan_plot.image.image
    next(action for action in view.menus[True].actions() if action.text() == "Migration").trigger()
    technician.wait(lambda: view.scan_plot.image.image is not before)

    for action, name in zip(view.save_menu.actions(), ("m.png", "m.csv", "r.csv", "m.h5"), strict=True):
        monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_, name=name: (str(tmp_path / name), ""))
        action.trigger()
        technician.wait((tmp_path / name).exists)
    with (tmp_path / "m.csv").open(encoding="utf-8-sig") as file:
        assert sum(bool(row[grid.CONTRAST_K]) for row in csv.DictReader(file)) == 80
    session.open_scan(next(i.id for i in session.catalogue.scans_of("Span 1") if i.label == "mosaic.tif"))
    technician.wait(lambda: view.scan_plot.plot.getAxis("left").labelText == "Row")
    shot(technician.window, "thermal")
    technician.wait(lambda: session.judged and session.judged.info.label == "mosaic.tif")
    assert {finding.details["contrast_k"] > 0 for finding in session.judged.result.findings} == {
        True
    }  # by day
