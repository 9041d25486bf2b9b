"""A thermocouple module on Modbus RTU. Makers' register maps differ, so the bench file describes it."""

import math
from typing import Annotated, ClassVar, Literal

from msgspec import Meta

from rebarlab.scan import Instrument
from rebarlab_drivers.modbus import ModbusConfig, ModbusDevice, Register


class ThermocoupleConfig(ModbusConfig, frozen=True, tag="modbus"):
    """The defaults fit the iSMA SfAR-S-6TI. Addresses are as sent on the wire, from 0.

    In `connected_register`, a set bit means that the input's thermocouple is whole, and bit 0 is input 1.
    `open_codes` are raw values that mean a broken thermocouple.
    """

    is_auxiliary: ClassVar[bool] = True

    inputs: Annotated[int, Meta(ge=1, le=16)] = 6
    registers: Literal["input", "holding"] = "input"
    first_register: Register = 52
    signed: bool = True
    degrees_per_count: Annotated[float, Meta(gt=0, le=10)] = 0.1
    connected_register: Register | Literal["none"] = 50
    open_codes: tuple[Register, ...] = (0x7FFF, 0x8000, 0x8001)

    def facts(self) -> dict[str, object]:
        return {"thermocouple_inputs": self.inputs}

    def open(self) -> "Thermocouples":
        return Thermocouples(self)


class Thermocouples:
    def __init__(self, config: ThermocoupleConfig) -> None:
        self._config = config
        self._device = ModbusDevice("thermocouple module", config)
        self.identity = Instrument(
            "Modbus thermocouple module",
            settings={"device_id": config.device_id, "degrees_per_count": config.degrees_per_count},
        )

    def close(self) -> None:
        self._device.close()

    def readings(self) -> dict[str, float]:
        return {f"Input {n} (°C)": self.temperature_c(n) for n in range(1, self._config.inputs + 1)}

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
        return self._device.read(self._config.registers, address)[0]
