"""Flux-leakage scans saved as tables, and the table of reference specimens that lists such files."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path, PureWindowsPath

import numpy as np
from msgspec import ValidationError, convert, structs

from rebarlab.archive import Archive
from rebarlab.arrays import FloatArray
from rebarlab.digest import digest
from rebarlab.errors import InputError
from rebarlab.layout import Quality
from rebarlab.methods import mfl
from rebarlab.readers.table import Table, read_columns, read_table
from rebarlab.scan import Origin, Scan, ScanInfo, ScanState, Setting, Setup
from rebarlab.subject import MAX_NAME_LENGTH, Specimen, Subject

UT_PER_UNIT = {"ut": 1.0, "nt": 1e-3, "mt": 1e3, "t": 1e6, "mg": 0.1, "g": 100.0, "gauss": 100.0}
MM_PER_UNIT = {"mm": 1.0, "cm": 10.0, "m": 1000.0, "in": 25.4}
HEADER = "x_mm, then bx1_uT, by1_uT, bz1_uT and so on for three layers"


def read_scan_table(path: Path) -> Archive:
    """One scan. A file named `P7_2.csv` is the second scan of specimen P7."""
    name = re.sub(r"(?<=.)_\d+$", "", path.stem).strip()[:MAX_NAME_LENGTH]
    return Archive({name: Specimen(name=name)}, [_read_scan(path, name)])


def read_reference_table(path: Path) -> Archive:
    """The scans that a table lists, with each specimen's true cover, diameter and steel class."""
    table = read_columns(path, "file", "specimen", "cover_mm", "diameter_mm", "steel_class")
    files, names, classes = (table.texts(key, required=True) for key in ("file", "specimen", "steel_class"))
    covers_mm, diameters_mm = (table.numbers(key, required=True) for key in ("cover_mm", "diameter_mm"))
    # `a-iiin` and `A-IIIN` are one class, and `p7` and `P7` one specimen: the first spelling stands.
    spelling = {text.casefold(): text for text in reversed(names + classes)}
    subjects: dict[str, Subject] = {}
    scans = []
    for row, file in enumerate(files):
        record = {
            "name": spelling[names[row].casefold()],
            "cover_mm": float(covers_mm[row]),
            "diameter_mm": float(diameters_mm[row]),
            "steel_class": spelling[classes[row].casefold()],
        }
        try:
            specimen = convert(record, Specimen)
        except ValidationError as error:
            raise table.error(row, "specimen", f"{names[row]}: {error}") from error
        if subjects.setdefault(specimen.name, specimen) != specimen:
            raise table.error(row, "specimen", f"{specimen.name} has other properties on an earlier line")
        scan_path = path.parent / PureWindowsPath(file).as_posix()
        if not scan_path.is_file():
            raise table.error(row, "file", f"{file} is not in {path.parent}")
        if file in files[:row]:
            raise table.error(row, "file", f"{file} is listed twice")
        scans.append(_read_scan(scan_path, specimen.name))
    if mfl.STANDOFF in table.columns:
        scans = [_with_standoff(s, mm) for s, mm in zip(scans, table.numbers(mfl.STANDOFF), strict=True)]
    return Archive(subjects, scans)


def _with_standoff(scan: Scan, standoff_mm: float) -> Scan:
    if np.isnan(standoff_mm):
        return scan
    setup = structs.replace(scan.setup, conditions={mfl.STANDOFF: float(standoff_mm)})
    return structs.replace(scan, setup=setup)


def _is_header(keys: Sequence[str]) -> bool:
    return sum(bool(re.fullmatch(r"b[xyz]_?\d(_[a-z]+)?", key)) for key in keys) >= 2


def _read_scan(path: Path, subject: str) -> Scan:
    table = read_table(path, _is_header, HEADER)
    layout = mfl.layout()
    points = layout.blank(len(table))
    points["position"] = _quantity(table, "x", MM_PER_UNIT, required=True)
    for layer, component in np.ndindex(points["field"].shape[1:]):
        name = mfl.waveform_name(layer, component).lower()
        points["field"][:, layer, component] = _quantity(table, name, UT_PER_UNIT)
    points["quality"] = np.where(np.isnan(points["field"]), Quality.MISSING, Quality.GOOD)
    conditions: dict[str, Setting] = {}
    if any(key.replace("_", "").startswith("standoff") for key in table.columns):
        stated = _quantity(table, "standoff", MM_PER_UNIT)
        standoffs_mm = np.unique(stated[~np.isnan(stated)])
        if len(standoffs_mm) > 1 or (standoffs_mm < 0).any():
            raise InputError(f"{path}: the stand-off must be one value, zero or more, for the whole scan")
        if len(standoffs_mm):
            conditions[mfl.STANDOFF] = float(standoffs_mm[0])
    info = ScanInfo(
        id=digest(subject, points.tobytes(), conditions),
        subject=subject,
        method=mfl.METHOD,
        origin=Origin.IMPORTED,
        state=ScanState.COMPLETE,
        points=len(points),
        planned_points=len(points),
        label=path.name,
        source=path.name,
    )
    return Scan(info, Setup(layout, conditions), points)


def _quantity(table: Table, name: str, scales: Mapping[str, float], *, required: bool = False) -> FloatArray:
    """The column `<name>_<unit>`, in our unit. A unit is never guessed."""
    found = [
        (key, unit)
        for key in table.columns
        for unit in scales
        if key.endswith(f"_{unit}") and key.removesuffix(unit).replace("_", "") == name
    ]
    if len(found) != 1:
        example = f"{name}_{next(iter(scales))}"
        raise InputError(
            f"{table.path} needs one column {name} with its unit in the title, such as {example}, "
            f"and has {len(found)}. Known units: {', '.join(scales)}"
        )
    key, unit = found[0]
    return table.numbers(key, required=required) * scales[unit]
