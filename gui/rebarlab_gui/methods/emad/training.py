"""Training a break detector on the lab's own marked surveys."""

from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QComboBox,
    QDialog,
    QFormLayout,
    QHBoxLayout,
    QLineEdit,
    QListWidget,
    QListWidgetItem,
    QVBoxLayout,
    QWidget,
)

from rebarlab_analysis.analyzer import describe_model
from rebarlab_analysis.model_file import ModelFile
from rebarlab_gui.evidence import DescriptionView
from rebarlab_gui.methods.emad.record import mesh_of
from rebarlab_gui.session import Session
from rebarlab_gui.task_bar import TaskBar
from rebarlab_gui.widgets import button, label, scrolling, show_text

ADVICE = (
    "It learns from breaks that you have confirmed or dismissed, and takes whatever was not listed as clean. "
    "With breaks on two meshes or more, it is scored on meshes that it has not seen. Nothing changes until "
    "you choose to use it."
)
KINDS = {
    "Signature detector (recommended)": "signature",
    "The paper's fusion ESN": "fusion",
    "The paper's general-depth ESN": "general",
    "The paper's depth-specific ESNs": "depth-specific",
    "The paper's analytical technique": "analytical",
}


class TrainingDialog(QDialog):
    def __init__(self, session: Session, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("Train a break detector")
        self._session = session
        self.model: ModelFile | None = None
        self.name, self.kind, self.surveys = QLineEdit("Our surveys"), QComboBox(), QListWidget()
        self.train_button, self.use_button = button("Train", "primary"), button("Use it in this campaign")
        self.status, self.task_bar, self._description = label(), TaskBar(), DescriptionView()
        for title, kind in KINDS.items():
            self.kind.addItem(title, kind)
        for name, subject in session.catalogue.subjects.items():
            mesh = mesh_of(subject)
            if mesh.marks or mesh.known_breaks is not None:
                known = len(mesh.marks) + len(mesh.known_breaks or ())
                item = QListWidgetItem(f"{name}  ·  {known} marked", self.surveys)
                item.setData(Qt.ItemDataRole.UserRole, name)
                item.setCheckState(Qt.CheckState.Checked)
        self._arrange()
        self.train_button.clicked.connect(self._train)
        self.use_button.clicked.connect(self._use)
        self.task_bar.failed.connect(
            lambda text: show_text(self.status, text[:1].upper() + text[1:], "problem")
        )
        self.task_bar.busy_changed.connect(self.train_button.setDisabled)
        self.finished.connect(self.task_bar.cancel)
        self.use_button.setEnabled(False)

    def _arrange(self) -> None:
        form, left, row = QFormLayout(), QVBoxLayout(), QHBoxLayout(self)
        form.addRow("Name", self.name)
        form.addRow("Kind", self.kind)
        left.addWidget(label(ADVICE, "muted"))
        left.addLayout(form)
        for widget in (self.surveys, self.status, self.task_bar, self.train_button, self.use_button):
            left.addWidget(widget)
        row.addLayout(left, 2)
        row.addWidget(scrolling(self._description), 3)
        self.resize(1000, 600)

    def _train(self) -> None:
        from rebarlab_workflows.emad.training import train_on_campaign

        items = map(self.surveys.item, range(self.surveys.count()))
        chosen = [i.data(Qt.ItemDataRole.UserRole) for i in items if i.checkState() is Qt.CheckState.Checked]
        name, kind = self.name.text().strip() or "Our surveys", self.kind.currentData()
        show_text(self.status, "")
        self.use_button.setEnabled(False)
        work = partial(train_on_campaign, self._session.link.campaign, chosen, name, kind)
        self.task_bar.run("Training", work, self._show)

    def _show(self, model: ModelFile) -> None:
        self.model = model
        self._description.show_description(describe_model(model))
        show_text(self.status, f"{model.card.data} {model.card.split}", "muted")
        self.use_button.setEnabled(True)

    def _use(self) -> None:
        from rebarlab_workflows.models import use_model

        model, done = self.model, "It is in use, and the surveys are being analysed again."
        assert model is not None
        self.use_button.setEnabled(False)
        self._session.link.call(
            "transfer",
            lambda client: use_model(client.campaign, model),
            lambda _: show_text(self.status, done, "certain"),
        )
