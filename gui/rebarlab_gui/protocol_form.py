"""A form built from a protocol's typed fields."""

import re
from collections.abc import Callable

from msgspec import inspect
from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QValidator
from PySide6.QtWidgets import QCheckBox, QComboBox, QDoubleSpinBox, QFormLayout, QSpinBox, QWidget

from rebarlab.protocols import Protocol
from rebarlab.toml_file import changed
from rebarlab_workflows.display import unit_of
from rebarlab_workflows.units import Unit, shown_unit


class _NumberBox(QDoubleSpinBox):
    """Its value is metric, and its text is in the unit in use. It shows 0.5, not 0.500."""

    def __init__(self, unit: Unit) -> None:
        self._unit = unit
        super().__init__(decimals=4, suffix=f" {unit.symbol}".rstrip())

    def textFromValue(self, value: float) -> str:
        text = f"{self._unit.shown(value):.4f}".rstrip("0").rstrip(".")
        return text.replace(".", self.locale().decimalPoint())

    def valueFromText(self, text: str) -> float:
        return self._unit.metric(float(self._digits(text)))

    def validate(self, text: str, position: int) -> tuple[QValidator.State, str, int]:
        state = QValidator.State.Invalid
        if re.fullmatch(r"-?\d*\.?\d*", self._digits(text)):
            is_number = any(map(str.isdigit, self._digits(text)))
            fits = is_number and self.minimum() <= round(self.valueFromText(text), 4) <= self.maximum()
            state = QValidator.State.Acceptable if fits else QValidator.State.Intermediate
        return state, text, position

    def _digits(self, text: str) -> str:
        return text.removesuffix(self.suffix()).strip().replace(self.locale().decimalPoint(), ".")


def number_box(low: float, high: float, unit: str) -> QDoubleSpinBox:
    """The limits, the unit and the box's value are metric."""
    box = _NumberBox(shown_unit(unit))
    box.setRange(low, high)
    box.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
    return box


class ProtocolForm(QWidget):
    edited = Signal()

    def __init__(self, protocol: Protocol) -> None:
        super().__init__()
        self._protocol = protocol
        self._readers: dict[str, Callable[[], object]] = {}
        form = QFormLayout(self)
        form.setContentsMargins(0, 0, 0, 0)
        struct = inspect.type_info(type(protocol))
        assert isinstance(struct, inspect.StructType)
        for field in struct.fields:
            if isinstance(field.type, inspect.Metadata) and (about := field.type.extra_json_schema):
                widget = self._editor(field.name, field.type.type, about.get("examples", []))
                widget.setObjectName(field.name)
                widget.setToolTip(about.get("description", ""))
                if isinstance(widget, QCheckBox):
                    widget.setText(about["title"])
                    form.addRow(widget)
                else:
                    form.addRow(about["title"], widget)
        self._initial = self._values()

    def protocol(self) -> Protocol:
        """With the technician's changes. Untouched fields keep every digit that the file gave them."""
        edits = {name: value for name, value in self._values().items() if value != self._initial[name]}
        protocol: Protocol = changed(self._protocol, edits, self._protocol.title)
        return protocol

    def _values(self) -> dict[str, object]:
        return {name: read() for name, read in self._readers.items()}

    def _editor(self, name: str, kind: inspect.Type, choices: list[float]) -> QWidget:
        value = getattr(self._protocol, name)
        if choices:
            menu = QComboBox()
            for choice in choices:
                menu.addItem(f"{choice:g} {unit_of(name)}", choice)
            menu.setCurrentIndex(choices.index(value))
            menu.currentIndexChanged.connect(self.edited)
            self._readers[name] = menu.currentData
            return menu
        if isinstance(kind, inspect.BoolType):
            tick = QCheckBox()
            tick.setChecked(value)
            tick.toggled.connect(self.edited)
            self._readers[name] = tick.isChecked
            return tick
        assert isinstance(kind, inspect.IntType | inspect.FloatType)
        assert kind.le is not None
        low = kind.ge or 0
        box: QSpinBox | QDoubleSpinBox
        if isinstance(kind, inspect.IntType):
            box = QSpinBox(minimum=int(low), maximum=int(kind.le), value=value)
        else:
            box = number_box(low, kind.le, unit_of(name))
            box.setSingleStep(0.1 if abs(value) < 2 else 1)
            box.setValue(value)
        box.valueChanged.connect(self.edited)
        self._readers[name] = box.value
        return box
