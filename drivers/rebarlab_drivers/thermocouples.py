"""A thermocouple module on Modbus RTU. Makers' register maps differ, so the bench file describes it."""

import math
from typing import Annotated, Literal

from msgspec import Meta, Struct

from rebarlab.scan import Instrument
from rebarlab_drivers.errors import InstrumentError

Register = Annotated[int, Meta(ge=0, le=0xFFFF)]
RETRIES = 2


class ThermocoupleConfig(Struct, frozen=True, forbid_unknown_fields=True, tag="modbus", tag_field="driver"):
    """The defaults fit the iSMA SfAR-S-6TI. Addresses are as sent on the wire, from 0.

    In `connected_register`, a set bit means that the input's thermocouple is whole, and bit 0 is input 1.
    `open_codes` are raw values that mean a broken thermocouple.
    """

    port: str
    baud: Annotated[int, Meta(gt=0)] = 19_200
    parity: Literal["N", "E", "O"] = "N"
    device_id: Annotated[int, Meta(ge=1, le=247)] = 1
    timeout_s: Annotated[float, Meta(gt=0, le=60)] = 0.5
    inputs: Annotated[int, Meta(ge=1, le=16)] = 6
    registers: Literal["input", "holding"] = "input"
    first_register: Register = 52
    signed: bool = True
    degrees_per_count: Annotated[float, Meta(gt=0, le=10)] = 0.1
    connected_register: Register | Literal["none"] = 50
    open_codes: tuple[Register, ...] = (0x7FFF, 0x8000, 0x8001)

    def open(self) -> "Thermocouples":
        return Thermocouples(self)


class Thermocouples:
    def __init__(self, config: ThermocoupleConfig) -> None:
        from pymodbus.client import ModbusSerialClient  # slow to import, and many benches have no module

        self._config = config
        self._name = f"the thermocouple module {config.device_id} on {config.port}"
        self._client = ModbusSerialClient(
            config.port, baudrate=config.baud, parity=config.parity, timeout=config.timeout_s, retries=RETRIES
        )
        if not self._client.connect():
            raise InstrumentError(
                f"{self._name} cannot be opened: check its cable, and the port in the bench file"
            )
        self.identity = Instrument(
            "Modbus thermocouple module",
            settings={"device_id": config.device_id, "degrees_per_count": config.degrees_per_count},
        )

    def close(self) -> None:
        self._client.close()  # type: ignore[no-untyped-call]

    def temperature_c(self, number: int) -> float:
        """The reading of input `number`, counted from 1. NaN if its thermocouple is open."""
        config = self._config
        raw = self._register(config.first_register + number - 1)
        is_whole = (
            config.connected_register == "none"
            or self._register(config.connected_register) >> (number - 1) & 1
        )
        if raw in config.open_codes or not is_whole:
            return math.nan
        counts = int.from_bytes(raw.to_bytes(2), signed=config.signed)
        return round(counts * config.degrees_per_count, 4)

    def _register(self, address: int) -> int:
        from pymodbus import ModbusException

        client = self._client
        read = (
            client.read_input_registers
            if self._config.registers == "input"
            else client.read_holding_registers
        )
        try:
            reply = read(address, count=1, device_id=self._config.device_id)
        except (ModbusException, OSError) as error:
            raise InstrumentError(
                f"{self._name} does not answer: check its power, cable and address"
            ) from error
        if reply.isError() or len(reply.registers) != 1:
            raise InstrumentError(
                f"{self._name} refused register {address}: check the bench file's register map"
            )
        return reply.registers[0]
