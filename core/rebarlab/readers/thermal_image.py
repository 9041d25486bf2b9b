"""Thermal images: radiometric JPEG and TIFF, and grey orthomosaics."""

import re
import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image

from rebarlab.archive import Archive
from rebarlab.errors import InputError
from rebarlab.methods.deck import Array, thermal_scan
from rebarlab.readers import deck_files, flir
from rebarlab.scan import Scan

KINDS = "thermal JPEG, TIFF and PNG"
SIDECARS = ()
SIGNATURES = (b"\xff\xd8\xff", b"\x89PNG", b"II*\0", b"MM\0*", b"II+\0")
MAX_PIXELS = 60_000_000
DJI_SHAPE = 512, 640
GDAL_NO_DATA, XMP, MAKE = 42113, 700, 271
COLDEST_C, HOTTEST_C = -80, 150
MOST_COLOUR = 12  # between the channels of a grey image that JPEG has compressed


class ColourImageError(InputError):
    """A photograph or a false-colour rendering."""


def recognises(path: Path, head: bytes) -> bool:
    return head.startswith(SIGNATURES)


def read(path: Path) -> Iterator[Archive]:
    yield deck_files.as_own_deck(path, scans(path))


@contextmanager
def opened(path: Path) -> Iterator[Image.Image]:
    try:
        with (
            warnings.catch_warnings(action="ignore"),
            Image.open(path, formats=("JPEG", "PNG", "TIFF")) as image,
        ):
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            image.load()
            yield image
    except Image.DecompressionBombError as error:
        raise InputError(
            f"{path} has more than the limit of {MAX_PIXELS:,} pixels: export it coarser"
        ) from error
    except (OSError, ValueError, SyntaxError, struct.error) as error:
        raise InputError(
            f"{path} is truncated or damaged, or has several bands ({error}): copy or export it again"
        ) from error


def scans(path: Path, labels: Array | None = None) -> list[Scan]:
    with opened(path) as image:
        segments: list[tuple[str, bytes]] = getattr(image, "applist", [])
        if own := [
            content for marker, content in segments if marker == "APP1" and content.startswith(flir.SIGNATURE)
        ]:
            celsius, model, settings = flir.temperatures(own)
            return [thermal_scan(path.name, celsius, is_celsius=True, conditions=settings, model=model)]
        raw = b"".join(content for marker, content in segments if marker == "APP3")
        if len(raw) == 2 * np.prod(DJI_SHAPE) and "DJI" in str(image.getexif().get(MAKE)):
            # DJI's own cameras store counts plainly, and keep their calibration secret.
            counts = np.frombuffer(raw, "<u2").reshape(DJI_SHAPE)
            return [thermal_scan(path.name, counts, is_celsius=False, model="DJI")]
        values, is_celsius = _floats(image) if image.mode == "F" else _integers(path, image)
    if min(values.shape) < 8 or not np.isfinite(values).any():
        raise InputError(f"{path} is empty, or under 8 pixels wide: export it again")
    return [thermal_scan(path.name, values, is_celsius=is_celsius, labels=labels)]


def _floats(image: Image.Image) -> tuple[Array, bool]:
    """Mosaic programs write degrees Celsius or kelvin, and a deck's temperatures tell the two apart."""
    values = np.array(image)
    no_data = float(getattr(image, "tag_v2", {}).get(GDAL_NO_DATA, "nan"))
    with np.errstate(all="ignore"):
        values[(values == np.float32(no_data)) | ~((values > -9000) & (values < 1e9))] = np.nan
    middle = np.nanmedian(values[:: 1 + len(values) // 500])
    if COLDEST_C < middle - flir.ZERO_C_K < HOTTEST_C:
        return values - np.float32(flir.ZERO_C_K), True
    return values, bool(COLDEST_C < middle < HOTTEST_C)


def _integers(path: Path, image: Image.Image) -> tuple[Array, bool]:
    tags = getattr(image, "tag_v2", {})
    if image.mode.startswith("I"):
        values = np.array(image)
        values = values.astype(values.dtype.newbyteorder("<"))
        is_outside = values == float(tags.get(GDAL_NO_DATA, 0))
    else:
        bands = np.array(image.convert("RGBA"))
        some = bands[:: 1 + len(bands) // 500]
        if np.mean((np.ptp(some[..., :3], axis=2) > MOST_COLOUR) & (some[..., 3] > 0)) > 0.02:
            raise ColourImageError(
                f"{path} is a colour picture with no radiometric data, and colours do not give temperatures: "
                "use the camera's own file, or export it in grey with white for hot"
            )
        values = bands[..., 1]
        is_outside = (bands[..., 3] < 128) | _margin(values == 0) | _margin(values == 255)
    gain = re.search(rb'TlinearGain(?:>|=")(0\.0*[1-9]\d*)', bytes(tags.get(XMP, b"")))
    if gain is None and not is_outside.any():
        return values, False
    floats = np.where(is_outside, np.float32("nan"), values.astype(np.float32))
    return (floats, False) if gain is None else (floats * float(gain[1]) - flir.ZERO_C_K, True)


def _margin(is_blank: Array) -> Array:
    """The blank pixels that run in from an edge, as round a mosaic."""
    margin = np.zeros_like(is_blank)
    for axis in (0, 1):
        margin |= np.logical_and.accumulate(is_blank, axis)
        margin |= np.flip(np.logical_and.accumulate(np.flip(is_blank, axis), axis), axis)
    return margin
