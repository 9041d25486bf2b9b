"""Each instrument misbehaves at each of its replies in turn, and the operator resumes after every pause.

The world is noiseless and known, so any value that was stored as good can be told right from wrong.
"""

import itertools
import random
import time
from contextlib import closing

import numpy as np
import pytest

from rebarlab.job import JobState
from rebarlab.scan import ScanState
from rebarlab.subject import Sensor
from rebarlab.toml_file import changed
from rebarlab_sim.emi.bench import ModelledConcrete
from rebarlab_sim.instruments.ports import Port
from rebarlab_sim.mfl.bench import ORIGIN_MM, HeadOverSpecimen
from tests.benches import PATIENCE_S, LocalBench, protocol, short_scan

FAULTS = "silence", "garbage", "split", "doubled", "reset", "unplugged"
UT_PER_MM, SPEED, TIMEOUT_S = 5, 200, 0.25


class Spoiler:
    """Stands between a simulated instrument and its port, and spoils reply number `at`."""

    def __init__(self, device, fault, at):
        self.device, self.fault, self.at = device, fault, at
        self.replies, self.has_struck, self.heard = 0, False, b""
        self._held = b""

    @property
    def next_event_s(self):
        return 0.0 if self._held else self.device.next_event_s

    def step(self, data, now_s):
        self.heard += data
        reply = self.device.step(data, now_s)
        self.replies += bool(reply)
        if reply and self.replies == self.at:
            self.has_struck = True
            reply = self._spoilt(reply, now_s)
        if self._held:
            time.sleep(0.002)
            reply, self._held = self._held[:3], self._held[3:] + reply
        return reply

    def _spoilt(self, reply, now_s):
        if self.fault == "garbage":
            return random.Random(self.at).randbytes(len(reply))
        if self.fault == "doubled":
            return reply * 2
        if self.fault == "split":
            self._held = reply[-30:]
            return reply[:-30]
        if self.fault == "reset":
            for name in ("reboot", "preset"):
                getattr(self.device, name, lambda: None)()
            return self.device.step(b"\x18", now_s) if hasattr(self.device, "raise_alarm") else b""
        return b""


@pytest.fixture(autouse=True)
def known_world(monkeypatch):
    def field_ut(self, times_s, *, is_one_reading):
        x_mm = self._positions_mm(times_s)[:, 0] - ORIGIN_MM[0]
        return np.broadcast_to((UT_PER_MM * x_mm)[:, None, None], (len(times_s), 3, 3))

    monkeypatch.setattr(HeadOverSpecimen, "field_ut", field_ut)
    monkeypatch.setattr(ModelledConcrete, "temperature_c", lambda self, sensor, age_h: 10.0 * sensor.channel)
    monkeypatch.setattr(
        ModelledConcrete,
        "impedance_ohm",
        lambda self, pour, sensor, age_h, hz: 100 * sensor.channel - 1e-3j * hz,
    )


def check_field(scan):
    good = scan["quality"] == 0
    assert np.abs(scan["field"] - UT_PER_MM * scan["position"][:, None, None])[good].max(initial=0) < 1
    assert scan.info.state is not ScanState.COMPLETE or scan["position"].tolist() == list(range(len(good)))


def check_sweeps(scan):
    for point in scan.points:
        good = point["quality"] == 0
        np.testing.assert_allclose(point["resistance"][good], 100 * point["channel"], rtol=1e-5)
        np.testing.assert_allclose(point["reactance"][good], -1e-3 * scan["frequency"][good], rtol=1e-5)
        assert point["temperature_quality"] or point["temperature"] == 10 * point["channel"]
    assert scan["channel"].tolist() == [1, 2]


def specimen(client, chosen):
    return "P1"


def pour(client, chosen):
    return changed(
        chosen.new_subject("A", client.status().bench), {"sensors": [Sensor(1, 1), Sensor(2, 2)]}, ""
    )


JOBS = {
    "step": (lambda: short_scan(points=3), specimen, check_field),
    "fly": (lambda: protocol("mfl-fly", repeats=1, points=8), specimen, check_field),
    "sweep": (lambda: protocol("emi-curing", ages_h=[6], step_khz=70, aperture=1), pour, check_sweeps),
}
CASES = [
    *itertools.product(("step", "fly"), ("stage", "magnetometer")),
    *(("sweep", role) for role in ("multiplexer", "analyser", "thermocouples")),
]


def trial(folder, job_name, role, fault, at):
    """Returns whether the job had as many as `at` replies from that instrument."""
    link = folder.with_name(f"{folder.name}-port")

    def edit(document):
        for table in document.values():
            if isinstance(table, dict) and "driver" in table:
                table["timeout_s"] = TIMEOUT_S
        if fault == "unplugged":  # under a name that stays, as udev gives it
            link.symlink_to(document[role]["port"])
            document[role]["port"] = str(link)

    with closing(LocalBench(folder, SPEED, edit)) as bench:
        client, port = bench.client, bench.sim.ports[role]
        spoiler = port._device = Spoiler(port._device, fault, at)
        make_protocol, make_subject, check = JOBS[job_name]
        job = client.submit(chosen := make_protocol(), make_subject(client, chosen))
        deadline, is_replugged = time.monotonic() + PATIENCE_S, False
        while jobs := client.jobs():
            assert time.monotonic() < deadline, jobs
            if fault == "unplugged" and spoiler.has_struck and not is_replugged:
                port.close()
                bench.sim.ports[role], is_replugged = Port(spoiler, SPEED, turn=port._turn), True
                link.unlink()
                link.symlink_to(bench.sim.ports[role].name)
            elif jobs[0].state is JobState.PAUSED:
                assert "rebarlab failed" not in jobs[0].message
                client.resume(job.id)
            time.sleep(0.01)
        scans = [client.scan(info) for info in client.scans()]
    for scan in scans:
        check(scan)
    assert scans[-1].info.state is ScanState.COMPLETE
    assert role != "stage" or b"G91" not in spoiler.heard  # no relative move, which a retry could repeat
    return spoiler.has_struck


@pytest.mark.parametrize(("job_name", "role"), CASES)
def test_no_wrong_value_is_stored_as_good_and_the_job_ends(soak, tmp_path, job_name, role):
    chance, struck = random.Random(job_name + role), 0
    faults = [fault for fault in FAULTS if (role, fault) != ("analyser", "unplugged")]  # it is on a network
    for fault in faults if soak else chance.sample(faults, 2):
        for at in itertools.count(1) if soak else [chance.randint(2, 5)]:
            print(fault, at)
            if not trial(tmp_path / f"{fault}-{at}", job_name, role, fault, at):
                break
            struck += 1
    print(f"struck {struck} times")
    assert struck
