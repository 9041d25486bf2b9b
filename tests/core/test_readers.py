import csv
import io

import h5py
import numpy as np
import openpyxl
import pytest

from rebarlab.errors import InputError
from rebarlab.layout import Quality
from rebarlab.readers import read
from rebarlab.readers.table import read_columns
from rebarlab.subject import Location

TITLES = ["x_mm", *(f"b{component}{layer}_uT" for layer in (1, 2, 3) for component in "xyz")]
VALUES = np.column_stack([np.arange(5.0), np.arange(45).reshape(5, 9) * 31.25 - 100.5])


def text_of(rows, separator=",", **options):
    buffer = io.StringIO()
    csv.writer(buffer, delimiter=separator, **options).writerows(rows)
    return buffer.getvalue()


def cells(number_format="{:.2f}", mark=".", scale=1.0):
    scaled = VALUES * np.r_[1, np.full(9, scale)]
    swap = str.maketrans(".,", ",.") if mark == "," else {}
    return [[number_format.format(value).translate(swap) for value in row] for row in scaled]


SAVED_AS = {
    "clean": text_of([TITLES, *cells()]).encode(),
    "semicolons and decimal commas": text_of([TITLES, *cells(mark=",")], ";").encode(),
    "quoted decimal commas": text_of([TITLES, *cells(mark=",")]).encode(),
    "thousands separators": text_of([TITLES, *cells("{:,.2f}")]).encode(),
    "German thousands": text_of([TITLES, *cells("{:,.2f}", ",")], ";").encode(),
    "Excel's Unicode text": text_of([TITLES, *cells()], "\t").encode("utf-16"),
    "byte-order mark": text_of([TITLES, *cells()]).encode("utf-8-sig"),
    "title and empty rows": text_of([["Slab 4, north"], [], TITLES, [""] * 10, *cells(), []]).encode(),
    "spoken titles": text_of(
        [["X (mm)", *(f" {t[:3].title()} (µT)" for t in TITLES[1:])], *cells()]
    ).encode(),
    "columns in another order": text_of([row[::-1] for row in [TITLES, *cells()]]).encode(),
    "milligauss": text_of([[title.replace("uT", "mG") for title in TITLES], *cells(scale=10)]).encode(),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, form):
    path = tmp_path / "P7_2.csv"
    path.write_bytes(SAVED_AS[form])
    (scan,) = read(path).scans
    np.testing.assert_array_equal(scan["position"], VALUES[:, 0])
    np.testing.assert_allclose(scan["field"].reshape(5, 9), VALUES[:, 1:])
    assert scan.info.subject == "P7"


def test_a_workbook_is_searched_for_the_sheet_with_the_scan(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Notes"])
    sheet = workbook.create_sheet()
    for row in [["Scan"], TITLES, *VALUES.tolist()]:
        sheet.append(row)
    workbook.save(tmp_path / "P7.xlsx")
    np.testing.assert_array_equal(read(tmp_path / "P7.xlsx").scans[0]["field"].reshape(5, 9), VALUES[:, 1:])


def test_an_empty_cell_is_missing_and_not_zero(tmp_path):
    rows = cells()
    rows[2][4] = ""
    (tmp_path / "a.csv").write_text(text_of([TITLES, *rows]))
    (scan,) = read(tmp_path / "a.csv").scans
    assert np.argwhere(np.isnan(scan["field"])).tolist() == [[2, 1, 0]]
    assert scan["quality"][2, 1, 0] == Quality.MISSING


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("a;b\n1;1,234\n", "line 2: b holds '1,234', which may be a decimal or thousands"),
        ("a,b\n1,2\n1,oops\n", "line 3: b holds 'oops'"),
        ("a;b\n1;1.5\n2;2,5\n", "line 3: b holds '2,5'"),
        ("a,b\n1,5,2,5\n", "line 2: 4 values under 2 titles"),
        ("a,b,B\n1,2,3\n", "more than one column named b"),
        ("a,b\n", "no rows"),
    ],
)
def test_an_ambiguous_table_gets_a_message_that_names_the_cause(tmp_path, text, complaint):
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(InputError, match=complaint):
        read_columns(tmp_path / "t.csv", "a", "b").numbers("b")


def test_a_cell_may_repeat_its_columns_unit_but_not_state_another(tmp_path):
    (tmp_path / "t.csv").write_text(
        "cover (mm);field_uT;gap_mm\n-;-;-\n42,5 mm;3 µT;2 in\n40MM;4;1\n", "utf-8"
    )
    table = read_columns(tmp_path / "t.csv", "cover_mm", "field_ut")
    assert (table.numbers("cover_mm").tolist(), table.numbers("field_ut").tolist()) == ([42.5, 40], [3, 4])
    with pytest.raises(InputError, match="line 3: gap_mm holds '2 in'"):
        table.numbers("gap_mm")


def test_a_unit_is_never_guessed(tmp_path):
    (tmp_path / "a.csv").write_text(text_of([["x_mm", *(title[:3] for title in TITLES[1:])], *cells()]))
    with pytest.raises(InputError, match="bx1 with its unit"):
        read(tmp_path / "a.csv")


@pytest.mark.parametrize("content", [b"", b"\x00\xff" * 500, b"\x89HDF\r\n\x1a\n" + b"\x00" * 100])
def test_a_file_of_no_known_kind_is_named(tmp_path, content):
    (tmp_path / "odd.dat").write_bytes(content)
    with pytest.raises(InputError, match=r"odd\.dat"):
        read(tmp_path / "odd.dat")


def test_the_reference_table_brings_its_scans_and_their_truth(shared_data):
    folder = shared_data / "mfl" / "reference"
    archive = read(folder / "specimens.csv")
    assert (len(archive.scans), len(archive.subjects)) == (60, 20)
    assert archive.subjects["R12"].known_values() == {
        "cover_mm": 30,
        "diameter_mm": 12,
        "steel_class": "A-III",
    }
    expected = np.loadtxt(folder / "R01_1.csv", delimiter=",", skiprows=1)
    np.testing.assert_array_equal(archive.scans[0]["field"].reshape(96, 9), expected[:, 1:])


def test_the_purdue_file_reads_to_its_published_counts(purdue_file):
    archive = read(purdue_file)
    assert [len(pour.sensors) for pour in archive.subjects.values()] == [14, 15, 14, 15, 15, 15, 15]
    with h5py.File(purdue_file) as source:
        np.testing.assert_array_equal(
            [scan["reactance"][0] for scan in archive.scans], source["con_sensor_I"]
        )
    for pour in archive.subjects.values():
        assert sum(sensor.location is Location.CYLINDER for sensor in pour.sensors) == 3
        assert all(test.check_only for test in pour.crush_tests)


def test_a_pours_table_that_leaves_rows_out_is_refused(purdue_file, tmp_path):
    (tmp_path / "data.h5").write_bytes(purdue_file.read_bytes())
    assert list(read(tmp_path / "data.h5").subjects) == ["data"]
    (tmp_path / "pours.csv").write_text("pour,first_row,last_row\nA,0,129\nB,131,1730\n")
    with pytest.raises(InputError, match="each of the rows 0 to 1730"):
        read(tmp_path / "data.h5")
