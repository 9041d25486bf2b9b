"""The strength model, and its form in a model file."""

import functools
from importlib import resources

import msgspec
from msgspec import Struct, structs

from rebarlab.arrays import FloatArray
from rebarlab.errors import InputError, require_known_format
from rebarlab_analysis.emi.coverage import Envelope, Limits
from rebarlab_analysis.emi.intervals import Intervals
from rebarlab_analysis.emi.regression import VIEWS, Ensemble, Member, Projection
from rebarlab_analysis.model_file import ModelFile, load_model

# Raise it when the features, or the meaning of any stored number, change.
FORMAT = 1
DEFAULT_FILE = "default/purdue.npz"


class StrengthModel(Struct, frozen=True, eq=False):
    ensemble: Ensemble
    envelope: Envelope
    limits: Limits
    intervals: Intervals
    fingerprints: FloatArray


class _Versioned(Struct):
    format: int


class _Settings(_Versioned):
    members: tuple[Member, ...]
    limits: Limits
    intervals: Intervals


def pack(model: StrengthModel) -> tuple[bytes, dict[str, FloatArray]]:
    """The settings and the arrays of a `ModelFile`."""
    arrays = {"weights": model.ensemble.weights, "fingerprints": model.fingerprints}
    parts: dict[str, Struct] = {f"view{view}": part for view, part in enumerate(model.ensemble.projections)}
    for prefix, part in (parts | {"envelope": model.envelope}).items():
        arrays |= {f"{prefix}_{name}": array for name, array in structs.asdict(part).items()}
    settings = _Settings(FORMAT, model.ensemble.members, model.limits, model.intervals)
    return msgspec.json.encode(settings), arrays


def unpack(file: ModelFile) -> StrengthModel:
    require_known_format(file.decode_settings(_Versioned).format, FORMAT, f"the model {file.card.name!r}")
    settings, arrays = file.decode_settings(_Settings), file.arrays
    try:
        projections = tuple(
            Projection(*(arrays[f"view{view}_{name}"] for name in Projection.__struct_fields__))
            for view in range(VIEWS)
        )
        return StrengthModel(
            Ensemble(projections, settings.members, arrays["weights"]),
            Envelope(arrays["envelope_mean"], arrays["envelope_whitening"]),
            settings.limits,
            settings.intervals,
            arrays["fingerprints"],
        )
    except KeyError as error:
        raise InputError(f"the model {file.card.name!r} lacks the array {error}: train it again") from error


@functools.cache
def default_file() -> ModelFile:
    """The model that ships with rebarlab, trained on Purdue University's seven slabs."""
    with resources.as_file(resources.files("rebarlab_analysis.emi") / DEFAULT_FILE) as path:
        return load_model(path)
