"""What every kind of subject has."""

from typing import Annotated

from msgspec import Meta, Struct

from rebarlab.scan import Setting, Setup

MAX_NAME_LENGTH = 100
_JOINERS = {0x200C: None, 0x200D: None}  # invisible, but Persian words and some emoji need them


def usable_name(text: str, otherwise: str) -> str:
    """A subject's name, from that of a file or a folder."""
    return "".join(filter(str.isprintable, text))[:MAX_NAME_LENGTH].strip() or otherwise


class Record(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    pass


class SubjectBase(Record, frozen=True, kw_only=True, tag_field="kind"):
    """`model` names a file in the campaign's `models` folder, to be used in place of the method's default."""

    name: str
    notes: str = ""
    photos: tuple[Annotated[str, Meta(pattern=r"^[0-9a-f]{16}\Z")], ...] = ()
    model: Annotated[str, Meta(pattern=r"^\w[\w .-]*\Z")] | None = None

    def __post_init__(self) -> None:
        if not 0 < len(self.name) <= MAX_NAME_LENGTH or not self.name.translate(_JOINERS).isprintable():
            raise ValueError(f"name must be 1 to {MAX_NAME_LENGTH} printable characters")
        if self.name != self.name.strip():
            raise ValueError("name must not begin or end with a space")

    def known_values(self, setup: Setup | None = None) -> dict[str, Setting]:
        """True values at the time of a scan, under the names that results use, to be shown beside them."""
        return {}
