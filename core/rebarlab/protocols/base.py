"""What every kind of protocol has."""

from typing import ClassVar

from msgspec import Struct

from rebarlab.bench_info import BenchInfo
from rebarlab.plan import Plan
from rebarlab.subject import Subject
from rebarlab.toml_file import checked


class ProtocolBase(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, tag_field="kind"):
    """Fields with a `Meta(title=...)` appear in the app's form, with the unit that ends their name."""

    method: ClassVar[str]
    subject_kind: ClassVar[type[Subject]]
    instruments: ClassVar[tuple[str, ...]]

    name: str
    title: str
    description: str

    def new_subject(self, name: str, bench: BenchInfo) -> Subject:
        """The record for a name that the campaign does not know yet."""
        subject: Subject = checked({"name": name.strip()}, self.subject_kind, repr(name))
        return subject

    def expand(self, subject: Subject, bench: BenchInfo) -> Plan:
        raise NotImplementedError
