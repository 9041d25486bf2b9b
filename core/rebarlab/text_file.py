"""Text as users' programs save it."""

from pathlib import Path

import charset_normalizer

from rebarlab.errors import InputError


def read_text(path: Path, max_bytes: int) -> str:
    if path.stat().st_size > max_bytes:
        raise InputError(f"{path} is larger than the limit of {max_bytes / 2**20:g} MB for such a file")
    return str(charset_normalizer.from_path(path).best() or "")
