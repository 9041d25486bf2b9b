"""Protocols are data: TOML files, checked by one struct for each kind."""

from pathlib import Path
from typing import get_args

from rebarlab.bench_info import BenchInfo
from rebarlab.errors import InputError
from rebarlab.folders import protocol_folder
from rebarlab.plan import Plan
from rebarlab.protocols.emad_mesh import EmadMesh
from rebarlab.protocols.emi_curing import EmiCuring
from rebarlab.protocols.emi_open_short import EmiOpenShort
from rebarlab.protocols.fibre_load import FibreLoad
from rebarlab.protocols.fibre_stream import FibreStream
from rebarlab.protocols.mfl_area import MflArea
from rebarlab.protocols.mfl_fly import MflFly
from rebarlab.protocols.mfl_step import MflStep
from rebarlab.subject import Subject
from rebarlab.toml_file import checked, read_toml

FORMAT = 1

Protocol = MflStep | MflFly | MflArea | EmadMesh | EmiCuring | EmiOpenShort | FibreLoad | FibreStream

_KINDS = [str(kind.__struct_config__.tag) for kind in get_args(Protocol)]
BUILT_IN = {name: Path(__file__).with_name(f"{name}.toml") for name in _KINDS}


def load_protocol(name_or_path: str | Path) -> Protocol:
    """By name from the library, or from a file that states its `kind` and what differs from that built-in."""
    path = BUILT_IN.get(str(name_or_path), Path(name_or_path))
    if not path.is_file() and (own := protocol_folder() / f"{name_or_path}.toml").is_file():
        path = own
    if not path.is_file():
        raise InputError(f"{path} is neither a file nor a built-in protocol ({', '.join(BUILT_IN)})")
    document = read_toml(path, FORMAT)
    kind = document["kind"] = str(document.get("kind")).lower()
    if kind not in BUILT_IN:
        raise InputError(f"{path}: kind: must be one of {', '.join(BUILT_IN)}")
    defaults = read_toml(BUILT_IN[kind], FORMAT) | {"name": path.stem}
    protocol: Protocol = checked(defaults | document, Protocol, path)
    return protocol


def make_plan(protocol: Protocol, subject: Subject, bench: BenchInfo) -> Plan:
    """Expand the protocol, and refuse it unless the bench can carry out every step."""
    if not isinstance(subject, protocol.subject_kind):
        raise InputError(
            f"{protocol.name} tests a {protocol.subject_kind.__name__.lower()}, "
            f"and {subject.name} is a {type(subject).__name__.lower()}: choose another name"
        )
    bench.require(protocol.instruments)
    plan = protocol.expand(subject, bench)
    plan.check(bench)
    return plan
