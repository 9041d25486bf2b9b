"""A ground-coupled radar over a layered deck, by rays summed in the frequency domain."""

from typing import NamedTuple

import numpy as np
from scipy import fft, ndimage

from rebarlab.methods.deck import Array
from rebarlab_sim.deck.bridge import SLAB_MM, Bridge

LIGHT_MM_NS = 299.79
BAR_RADIUS_MM = 8.0
RANGE_NS = 12.0
ZERO_COUNTS = 32768


class Antenna(NamedTuple):
    centre_ghz: float
    separation_mm: float
    delay_ns: float
    coupling_lag_ns: float
    """How much later the direct wave peaks than a wave through air would."""
    counts: float
    noise: float
    loss_per_mm: float

    @classmethod
    def random(cls, rng: np.random.Generator) -> "Antenna":
        low, high = (1.3, 40, 1.2, -0.06, 7000, 0.01, 0.002), (2.2, 60, 2.2, 0.06, 14000, 0.03, 0.005)
        return cls(*rng.uniform(low, high).tolist())


def radar_line(
    rng: np.random.Generator, bridge: Bridge, antenna: Antenna, x_mm: Array, y_mm: float, samples: int
) -> Array:
    """Unsigned 16-bit traces [trace, sample] along the deck."""
    every_ghz = fft.rfftfreq(samples, RANGE_NS / samples)
    ghz = every_ghz[every_ghz < 3.2 * antenna.centre_ghz].astype(np.float32)
    damp, gap_mm, crack_mm, cover_mm = (
        bridge.at(field, x_mm, np.array(y_mm))
        for field in (bridge.dampness, bridge.gap_mm, bridge.crack_depth_mm, bridge.cover_mm)
    )
    index = np.sqrt(bridge.permittivity + 1.5 * damp)
    loss_per_mm = antenna.loss_per_mm + 0.005 * damp

    def ray(path_mm: Array, strength: Array | float) -> Array:
        """Loss grows with frequency, so damp concrete is also a low-pass filter."""
        phase = np.outer((-2 * np.pi * path_mm * index / LIGHT_MM_NS).astype(np.float32), ghz)
        fading = np.exp(np.outer((-loss_per_mm * path_mm).astype(np.float32), 0.5 + ghz / 3))
        return np.asarray(np.reshape(strength, (-1, 1)) * fading * (np.cos(phase) + 1j * np.sin(phase)))

    def flat(depth_mm: Array) -> Array:
        return np.asarray(2 * np.hypot(depth_mm, antenna.separation_mm / 2))

    # A thin layer of air, with every multiple inside it.
    face = ((index - 1) / (index + 1))[:, None]
    across = np.exp(-4j * np.pi * np.outer(gap_mm, ghz) / LIGHT_MM_NS)
    crack = face * (1 - across) / (1 - face**2 * across)
    below = ray(flat(np.full(len(x_mm), SLAB_MM)), -0.3)
    for bars_mm, extra_mm, strength in ((bridge.bars_mm, 0, 1.0), (bridge.bars_mm + 60, 95, 0.3)):
        sizes = strength * np.exp(rng.normal(0, 0.1, len(bars_mm)))
        depths_mm = bridge.at(bridge.cover_mm, bars_mm, np.array(y_mm)) + extra_mm + BAR_RADIUS_MM
        for neighbour in range(-2, 2):
            bar = np.searchsorted(bars_mm, x_mm) + neighbour
            exists, bar = (bar >= 0) & (bar < len(bars_mm)), bar.clip(0, len(bars_mm) - 1)
            aside_mm, depth_mm = x_mm - bars_mm[bar], depths_mm[bar]
            legs = [np.hypot(aside_mm + side * antenna.separation_mm / 2, depth_mm) for side in (-1, 1)]
            beam = (depth_mm**2 / (legs[0] * legs[1])) ** 1.2 * 130 / (legs[0] + legs[1])
            below += ray(legs[0] + legs[1] - 2 * BAR_RADIUS_MM, 1.5 * exists * sizes[bar] * beam)
    shading = np.where((crack_mm < cover_mm)[:, None], 1 - np.abs(crack) ** 2, 1)
    echoes = below * shading - crack * ray(flat(crack_mm), 0.9)
    step_mm = abs(x_mm[1] - x_mm[0])
    stones = ndimage.gaussian_filter1d(rng.standard_normal((len(x_mm), len(ghz), 2)), 20 / step_mm, axis=0)
    echoes += 0.1 * (stones[..., 0] + 1j * stones[..., 1]) / stones.std()
    # The direct wave is a peak and then a trough; an echo is a Ricker pulse.
    relative = ghz / antenna.centre_ghz
    pulse = relative**2 * np.exp(-(relative**2))
    peak_ns = antenna.separation_mm / LIGHT_MM_NS + antenna.coupling_lag_ns
    direct = 1j * np.exp(-2j * np.pi * ghz * (peak_ns + 0.19 / antenna.centre_ghz))
    bounce = ndimage.gaussian_filter1d(rng.standard_normal(len(x_mm)), 150 / step_mm)
    start = np.exp(-2j * np.pi * np.outer(antenna.delay_ns + 0.025 * bounce / bounce.std(), ghz))
    spectrum = pulse * (1.4 * direct * (1 - 0.1 * damp)[:, None] + echoes) * start
    traces = fft.irfft(spectrum.astype(np.complex64), samples) * np.float32(samples / (2 * pulse.sum()))
    traces += antenna.noise * rng.standard_normal(traces.shape, np.float32)
    traces += 0.05 * np.exp(-np.linspace(0, 2, samples))  # the "wow" of a saturated receiver
    return np.asarray(np.clip(ZERO_COUNTS + antenna.counts * traces, 0, 65535), np.uint16)
