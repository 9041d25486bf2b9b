"""Which calibration or model judges a scan."""

from collections.abc import Callable, Iterable
from pathlib import Path

from rebarlab.folders import MODELS
from rebarlab.methods import mfl
from rebarlab.scan import Origin
from rebarlab.subject import Subject
from rebarlab_analysis.analyzer import Analyzer, load_analyzer
from rebarlab_analysis.model_file import ModelFile, load_model, save_model

SUFFIX = ".npz"


def _mfl_simulated() -> ModelFile:
    from rebarlab_workflows.simulated_calibration import calibrate_simulated_bench

    return calibrate_simulated_bench()


SIMULATED_MODELS: dict[str, Callable[[], ModelFile]] = {mfl.METHOD: _mfl_simulated}


class Models:
    """In order: a model given here, the subject's own, the campaign's for the method, the method's default.

    A simulated scan gets the simulated bench's calibration in place of a lab's, which cannot fit it.
    """

    def __init__(self, campaign: Path | None = None, given: Iterable[ModelFile] = ()) -> None:
        self._folder = campaign / MODELS if campaign else None
        self._given = {model.card.method: load_analyzer(model.card.method, model) for model in given}
        self._loaded: dict[object, Analyzer] = {}

    def analyzer(self, method: str, origin: Origin, subject: Subject | None = None) -> Analyzer:
        if method in self._given:
            return self._given[method]
        path = self._stored(method, subject)
        stored = None if path is None else self._once((path, _stamp(path)), method, lambda: load_model(path))
        is_simulated = (
            stored is not None and stored.card is not None and stored.card.origin is Origin.SIMULATED
        )
        if origin is Origin.SIMULATED and method in SIMULATED_MODELS and not is_simulated:
            return self._once((method, origin), method, SIMULATED_MODELS[method])
        return stored or self._once(method, method, lambda: None)

    def version(self) -> object:
        """Changes whenever one of the campaign's model files does."""
        return {path: _stamp(path) for path in self._folder.glob(f"*{SUFFIX}")} if self._folder else {}

    def _stored(self, method: str, subject: Subject | None) -> Path | None:
        if self._folder is None:
            return None
        names = (subject.model if subject else None, method + SUFFIX)
        return next((self._folder / name for name in names if name and (self._folder / name).is_file()), None)

    def _once(self, key: object, method: str, make: Callable[[], ModelFile | None]) -> Analyzer:
        if key not in self._loaded:
            self._loaded[key] = load_analyzer(method, make())
        return self._loaded[key]


def keep_model(campaign: Path, model: ModelFile) -> str:
    """Store a model in the campaign under its id, where it stays as provenance. Returns the file's name."""
    path = campaign / MODELS / f"{model.card.method}-{model.card.id}{SUFFIX}"
    path.parent.mkdir(exist_ok=True)
    save_model(model, path)
    return path.name


def use_model(campaign: Path, model: ModelFile) -> None:
    """Make it the campaign's model for its method."""
    keep_model(campaign, model)
    save_model(model, campaign / MODELS / (model.card.method + SUFFIX))


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_mtime_ns, status.st_size
