"""Training a strength model on the lab's own pours."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QComboBox,
    QDialog,
    QFileDialog,
    QFormLayout,
    QHBoxLayout,
    QLineEdit,
    QListWidget,
    QListWidgetItem,
    QVBoxLayout,
    QWidget,
)

from rebarlab.subject import Pour
from rebarlab_analysis.analyzer import describe_model
from rebarlab_analysis.model_file import ModelFile
from rebarlab_gui.evidence import DescriptionView
from rebarlab_gui.session import Session
from rebarlab_gui.task_bar import TaskBar
from rebarlab_gui.widgets import button, label, scrolling, show_text

ADVICE = (
    "It takes three pours or more, each with crush tests at two ages. Each pour is left out in turn to score "
    "the model and set its intervals. Nothing changes until you choose to use it."
)


class TrainingDialog(QDialog):
    def __init__(self, session: Session, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("Train a strength model")
        self._session = session
        self.model: ModelFile | None = None
        self.name, self.kind, self.sources = QLineEdit("Our pours"), QComboBox(), QListWidget()
        self.kind.addItems(["Gaussian processes (best on unseen pours)", "The paper's CNN (needs PyTorch)"])
        self.files_button, self.train_button = button("Add files…"), button("Train", "primary")
        self.use_button = button("Use it in this campaign")
        self.status, self.task_bar, self._description = label(), TaskBar(), DescriptionView()
        for pour in session.catalogue.subjects.values():
            if isinstance(pour, Pour):
                ages = len({test.age_h for test in pour.crush_tests})
                self._offer(f"{pour.name}  ·  crush tests at {ages} ages", pour.name, is_chosen=ages > 1)
        self._arrange()
        self.files_button.clicked.connect(self._add_files)
        self.train_button.clicked.connect(self._train)
        self.use_button.clicked.connect(self._use)
        self.task_bar.failed.connect(
            lambda text: show_text(self.status, text[:1].upper() + text[1:], "problem")
        )
        self.task_bar.busy_changed.connect(self.train_button.setDisabled)
        self.finished.connect(self.task_bar.cancel)
        self.use_button.setEnabled(False)

    def _arrange(self) -> None:
        form, buttons, left = QFormLayout(), QHBoxLayout(), QVBoxLayout()
        form.addRow("Name", self.name)
        form.addRow("Kind", self.kind)
        for widget in (self.files_button, self.train_button, self.use_button):
            widget.setAutoDefault(False)
            buttons.addWidget(widget)
        left.addWidget(label(ADVICE, "muted"))
        left.addLayout(form)
        left.addWidget(self.sources, 1)
        left.addWidget(self.status)
        left.addWidget(self.task_bar)
        left.addLayout(buttons)
        row = QHBoxLayout(self)
        row.addLayout(left, 2)
        row.addWidget(scrolling(self._description), 3)
        self.resize(1000, 600)

    def _offer(self, text: str, source: str | Path, *, is_chosen: bool) -> None:
        item = QListWidgetItem(text, self.sources)
        item.setData(Qt.ItemDataRole.UserRole, source)
        item.setCheckState(Qt.CheckState.Checked if is_chosen else Qt.CheckState.Unchecked)

    def _add_files(self) -> None:
        for name in QFileDialog.getOpenFileNames(self, "Add pours", "", "Scan sets (*.h5 *.hdf5 *.nxs)")[0]:
            self._offer(f"Every pour in {Path(name).name}", Path(name), is_chosen=True)

    def _train(self) -> None:
        from rebarlab_workflows.emi.training import train_on_campaign

        items = map(self.sources.item, range(self.sources.count()))
        chosen = [i.data(Qt.ItemDataRole.UserRole) for i in items if i.checkState() is Qt.CheckState.Checked]
        work = partial(
            train_on_campaign,
            self._session.link.campaign,
            [source for source in chosen if isinstance(source, str)],
            [source for source in chosen if isinstance(source, Path)],
            self.name.text().strip() or "Our pours",
            cnn=self.kind.currentIndex() == 1,
        )
        show_text(self.status, "")
        self.use_button.setEnabled(False)
        self.task_bar.run("Training", work, self._show)

    def _show(self, model: ModelFile) -> None:
        self.model = model
        self._description.show_description(describe_model(model))
        show_text(self.status, f"Trained on {model.card.origin} data: {model.card.data}.", "muted")
        self.use_button.setEnabled(True)

    def _use(self) -> None:
        from rebarlab_workflows.models import use_model

        model = self.model
        assert model is not None
        self.use_button.setEnabled(False)
        self._session.link.call(
            "transfer",
            lambda client: use_model(client.campaign, model),
            lambda _: show_text(
                self.status, "It is in use, and the pours are being analysed again.", "certain"
            ),
        )
