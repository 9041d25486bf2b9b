"""`rebarlab flash`."""

from typing import Annotated

from typer import Argument, Option

from rebarlab.errors import InputError


def flash(
    board: Annotated[str, Argument(help="magnetometer, probe or multiplexer.")],
    port: Annotated[str | None, Option("--port", metavar="PORT", help="The Uno's or Nano's port.")] = None,
    old_bootloader: Annotated[
        bool, Option("--old-bootloader", help="For Nanos that upload at 57600 baud.")
    ] = False,
    force: Annotated[bool, Option("--force", help="Erase a board that is another instrument.")] = False,
    define: Annotated[
        list[str] | None, Option(metavar="NAME=VALUE", help="A firmware option, such as LAYERS=4.")
    ] = None,
) -> None:
    """Build a board's firmware, and upload it."""
    from rebarlab_drivers import firmware
    from rebarlab_drivers.usb import usb_ports

    if board not in firmware.BOARDS:
        raise InputError(f"there is no firmware for {board!r}: choose from {', '.join(firmware.BOARDS)}")
    if port is None:  # never a guess: the only Arduino may be somebody else's
        listed = ", ".join(f"{usb.device} ({usb.product})" for usb in usb_ports())
        raise InputError(f"say which board with --port: {listed or 'no USB serial port is plugged in'}")
    baud = firmware.OLD_NANO_BAUD if old_bootloader else firmware.UPLOAD_BAUD
    identity = firmware.flash(board, port, baud=baud, force=force, defines=define or ())
    print(f"{port} is now {identity.model} {identity.serial}, with firmware {identity.firmware}.")
