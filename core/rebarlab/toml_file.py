"""TOML files that users write, checked against typed structs."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from rebarlab.errors import InputError, require_known_format

MAX_BYTES = 2**20


def read_toml(path: Path, newest_format: int) -> dict[str, Any]:
    """The file's contents without its `format` key, which is 1 where it is not stated."""
    if not path.is_file():
        raise InputError(f"{path} is not a file: check the name")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is larger than the limit of {MAX_BYTES // 2**20} MB for such a file")
    try:
        document = tomllib.loads(path.read_text("utf-8-sig"))
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not in UTF-8, as TOML must be: save it with that encoding") from error
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}") from error
    require_known_format(checked(document.pop("format", 1), int, f"{path}: format"), newest_format, path)
    return document


def checked(document: object, kind: Any, source: object) -> Any:
    """Convert to `kind`, or raise an error that names `source` and the field."""
    try:
        return msgspec.convert(document, kind)
    except msgspec.ValidationError as error:
        problem, _, field = str(error).partition(" - at `$.")
        problem = problem.replace("Object contains unknown", "unknown").replace("Object missing", "missing")
        where = f"{source}: {field.rstrip('`')}" if field else source
        raise InputError(f"{where}: {problem[:1].lower()}{problem[1:]}") from error


def changed(record: msgspec.Struct, changes: Mapping[str, object], source: object) -> Any:
    """A copy of `record` with some fields changed, checked as a file would be."""
    return checked(msgspec.to_builtins(record) | dict(changes), type(record), source)
