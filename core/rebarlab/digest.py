"""Short ids that follow from content, so that the same thing made twice gets the same id."""

import hashlib

import msgspec


def digest(*parts: object) -> str:
    """16 hex digits from bytes, plain values and structs."""
    return hashlib.sha256(msgspec.msgpack.encode(parts, order="deterministic")).hexdigest()[:16]
