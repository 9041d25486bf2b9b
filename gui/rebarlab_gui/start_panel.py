"""Setting up a job: a protocol, a subject, and Start."""

from pathlib import Path

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtWidgets import QApplication, QComboBox, QFileDialog, QVBoxLayout, QWidget

from rebarlab.errors import RebarlabError
from rebarlab.protocols import BUILT_IN, Protocol, load_protocol, make_plan
from rebarlab.subject import Subject
from rebarlab.toml_file import changed
from rebarlab_gui.methods import METHODS
from rebarlab_gui.protocol_form import ProtocolForm
from rebarlab_gui.session import Session
from rebarlab_gui.widgets import Card, button, clear, label, scrolling, show_text
from rebarlab_workflows.display import plan_text

_CHECK_DELAY_MS = 150


class StartPanel(Card):
    start_requested = Signal(object, object)
    failed = Signal(str)

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._protocols = [load_protocol(name) for name in BUILT_IN]
        self._chosen = 0
        self._loaded_subject: Subject | None = None
        self.protocol_menu = QComboBox()
        self.protocol_menu.addItems([protocol.title for protocol in self._protocols] + ["From a file…"])
        self.name_box = QComboBox(editable=True, insertPolicy=QComboBox.InsertPolicy.NoInsert)
        self.name_box.setCompleter(None)  # type: ignore[arg-type]  # typing P1 must never become P10
        for menu in (self.protocol_menu, self.name_box):
            menu.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.start_button = button("Start", "primary")
        self.start_button.setMinimumHeight(34)
        self.summary = label(role="muted")
        self._description, self._subject_title = label(role="muted"), label(role="section")
        self._subject_slot, self._settings_slot = QVBoxLayout(), QVBoxLayout()
        self._arrange()
        self._check_soon = QTimer(self, singleShot=True, interval=_CHECK_DELAY_MS)
        self._check_soon.timeout.connect(self._check)
        self._just_started = QTimer(self, singleShot=True, interval=QApplication.doubleClickInterval())
        self.protocol_menu.currentIndexChanged.connect(self._choose_protocol)
        self.name_box.editTextChanged.connect(self._load_subject)
        self.start_button.clicked.connect(self._start)
        session.bench_changed.connect(self._suit_bench)
        session.subjects_changed.connect(self._list_subjects)
        self._build_forms()

    def _arrange(self) -> None:
        content = QWidget()
        column = QVBoxLayout(content)
        column.setContentsMargins(0, 0, 0, 0)
        for widget in (self.protocol_menu, self._description, self._subject_title, self.name_box):
            column.addWidget(widget)
        column.addLayout(self._subject_slot)
        column.addWidget(label("Settings", "section"))
        column.addLayout(self._settings_slot)
        column.addStretch()
        self.column.addWidget(label("New job", "heading"))
        self.column.addWidget(scrolling(content), 1)
        self.column.addWidget(self.summary)
        self.column.addWidget(self.start_button)
        self.summary.setAlignment(Qt.AlignmentFlag.AlignBottom)

    def _choose_protocol(self, index: int) -> None:
        if index == len(self._protocols):
            self.protocol_menu.setCurrentIndex(self._chosen)
            if name := QFileDialog.getOpenFileName(self, "Open a protocol", "", "Protocols (*.toml)")[0]:
                self._add_protocol(Path(name))
        elif index != self._chosen:
            self._chosen = index
            self._build_forms()

    def _add_protocol(self, path: Path) -> None:
        try:
            self._protocols.append(load_protocol(path))
        except (RebarlabError, OSError) as error:
            self.failed.emit(str(error))
            return
        self.protocol_menu.insertItem(len(self._protocols) - 1, path.name)
        self.protocol_menu.setCurrentIndex(len(self._protocols) - 1)

    def _suit_bench(self) -> None:
        """Begin with a protocol that the bench has the instruments for."""
        if (bench := self._session.bench) is not None:
            suits = [set(protocol.instruments) <= set(bench.instruments) for protocol in self._protocols]
            if not suits[self._chosen] and any(suits):
                self.protocol_menu.setCurrentIndex(suits.index(True))
        self._check()

    def _build_forms(self) -> None:
        protocol = self._protocols[self._chosen]
        self._description.setText(protocol.description)
        self._subject_title.setText(protocol.subject_kind.__name__)
        if (line := self.name_box.lineEdit()) is not None:
            line.setPlaceholderText("Type a name, or pick one")
        self.subject_form, self.protocol_form = (
            METHODS[protocol.method].subject_form(),
            ProtocolForm(protocol),
        )
        for slot, form in (
            (self._subject_slot, self.subject_form),
            (self._settings_slot, self.protocol_form),
        ):
            clear(slot)
            slot.addWidget(form)
            form.edited.connect(self._check_soon.start)
        self._loaded_subject = None
        self.subject_form.load(None)
        self._list_subjects()

    def _list_subjects(self) -> None:
        kind, typed = self._protocols[self._chosen].subject_kind, self.name_box.currentText()
        names = sorted(name for name, s in self._session.catalogue.subjects.items() if isinstance(s, kind))
        if names != [self.name_box.itemText(index) for index in range(self.name_box.count())]:
            self.name_box.blockSignals(True)
            self.name_box.clear()
            self.name_box.addItems(names)
            self.name_box.setCurrentIndex(-1)
            self.name_box.setEditText(typed)
            self.name_box.blockSignals(False)
        self._load_subject()

    def _load_subject(self) -> None:
        known = self._session.catalogue.subjects.get(self.name_box.currentText().strip())
        if known != self._loaded_subject:
            self._loaded_subject = known
            self.subject_form.load(known)
        self._check()

    def _check(self) -> tuple[Protocol, Subject] | None:
        """The job as it would be submitted. The summary says how long it takes, or why it cannot start."""
        bench, name = self._session.bench, self.name_box.currentText().strip()
        if bench is None or not name:
            self.start_button.setEnabled(False)
            kind = self._subject_title.text().lower()
            show_text(
                self.summary, f"Name the {kind} to begin." if bench else "Waiting for the daemon…", "muted"
            )
            return None
        try:
            protocol = self.protocol_form.protocol()
            subject = self._loaded_subject or protocol.new_subject(name, bench)
            if isinstance(subject, protocol.subject_kind):
                subject = changed(subject, self.subject_form.fields(), name)
            plan = make_plan(protocol, subject, bench)
        except RebarlabError as error:
            self.start_button.setEnabled(False)
            show_text(self.summary, str(error), "problem")
            return None
        show_text(self.summary, plan_text(plan, bench), "muted")
        self.start_button.setEnabled(True)
        return protocol, subject

    def _start(self) -> None:
        if not self._just_started.isActive() and (job := self._check()):  # a double click is one job
            self._just_started.start()
            self.start_requested.emit(*job)
