"""Each compiled tracker against its paper's recursion in plain NumPy."""

import numpy as np
import pytest
from scipy.special import expit

from tests.signals import speech, white
from tests.spectral.spectra import (
    GRID,
    assert_close_db,
    decision_directed,
    lsa,
    power_of,
    recursive,
    smoothed,
    wiener,
)
from unhiss import noise as trackers

HOP_S = 0.016


def spp(frames, noise):
    lasting, xi = 0.5, 10**1.5
    for power in frames:
        presence = expit(power / noise * wiener(xi) - np.log1p(xi))
        lasting = recursive(lasting, presence, 0.152)
        presence = np.where(lasting > 0.99, np.minimum(presence, 0.99), presence)
        noise = recursive(noise, (1 - presence) * power + presence * noise, 0.072)
        yield noise


def vad_gated(frames, noise, soft=False):
    voice, recent, since_speech, frozen = 0, noise, 6, []
    for power in frames:
        yield noise
        gamma = power / noise
        xi = decision_directed(voice / noise, gamma)
        voice = lsa(xi, gamma) ** 2 * power
        evidence = np.mean((wiener(xi) * gamma - np.log1p(xi))[1:-1]) - 0.15
        since_speech = 0 if evidence > 0 else since_speech + 1
        absence = expit(-16 * evidence) if soft else since_speech > 6
        noise = recursive(noise, absence * power + (1 - absence) * noise, 0.5)
        recent = recursive(recent, power, 0.1)
        frozen.append(recent)
        if since_speech > 6:
            frozen = []
        elif len(frozen) == 188:
            noise, frozen = 2 * np.min(frozen[61:], axis=0), []


def mcra(frames, noise):
    level = lowest = latest = noise
    presence = 0
    for count, power in enumerate(frames, start=1):
        yield noise
        level = recursive(level, smoothed(power), 0.036)
        lowest, latest = np.minimum(lowest, level), np.minimum(latest, level)
        if count % 62 == 0:
            lowest, latest = latest, level
        presence = recursive(presence, level > 10**0.699 * lowest, 0.005)
        noise = presence * noise + (1 - presence) * recursive(noise, power, 0.156)


def imcra(frames, noise):
    rough, fine, last = [noise], [noise], 0
    ends = [0] * 9  # the frames in which the last nine sub-windows closed
    for count, power in enumerate(frames, start=1):
        yield noise
        rough.append(recursive(rough[-1], smoothed(power), 0.076))
        floor = 1.66 * np.min(rough[ends[-9] :], axis=0)
        quiet = (power < 4.6 * floor) & (rough[-1] < 1.67 * floor)
        share = smoothed(quiet * 1.0)
        mean = np.where(share > 0, smoothed(quiet * power) / np.maximum(share, 1e-9), fine[-1])
        fine.append(recursive(fine[-1], mean, 0.076))
        if count * 8 % 60 < 8:
            ends.append(count)
        floor = 1.66 * np.min(fine[ends[-10 if ends[-1] == count else -9] :], axis=0)
        absence = np.clip((3 - power / floor) / 2, 0, 1) * (rough[-1] < 1.67 * floor)
        gamma = power / noise
        xi = decision_directed(last, gamma, 0.92)
        last = lsa(xi, gamma) ** 2 * gamma
        presence = (1 - absence) / (
            1 - absence + absence * (1 + xi) * np.exp(-np.minimum(wiener(xi) * gamma, 500))
        )
        noise = presence * noise + (1 - presence) * recursive(noise, 1.47 * power, 0.049)


def minimum_statistics(frames, noise):
    def factor(seconds):
        return np.exp(-HOP_S / seconds)

    def bias(length, m):
        return (1 + 2.12 * np.sqrt(z.mean())) * (1 + 2 * (length - 1) * (1 - m) / (1 / z - 2 * m))

    level, mean, square, correction = noise, noise, noise**2, 1
    ring, lowest, latest, local, flagged = [noise] * 8, noise, np.inf, np.inf, False
    for count, power in enumerate(frames, start=1):
        correction = recursive(correction, max(1 / (1 + (level.sum() / power.sum() - 1) ** 2), 0.7), 0.0449)
        least = min(factor(0.0133), (level.sum() / noise.sum()) ** (-HOP_S / 0.064))
        memory = np.maximum(factor(0.392) * correction / (1 + (level / noise - 1) ** 2), least)
        level = memory * level + (1 - memory) * power
        memory = np.minimum(memory**2, factor(0.0717))
        mean, square = memory * mean + (1 - memory) * level, memory * square + (1 - memory) * level**2
        z = np.clip((square - mean**2) / (2 * noise**2), 1 / (14 * count), 0.5)
        is_new = level * bias(96, 0.875) < latest
        latest, local = np.where(
            is_new,
            [level * bias(96, 0.875), level * bias(12, 0.6332)],
            np.broadcast_arrays(latest, local, level)[:2],
        )
        if count % 12 > 1:
            flagged, noise = flagged | is_new, (lowest := np.minimum(lowest, local))
        elif count % 12 == 0:
            ring = [*ring[1:], latest]
            lowest = np.min(ring, axis=0)
            rise_db = [47, 31.4, 15.7, 4.1][np.searchsorted([0.03, 0.05, 0.06], z.mean())] * 12 * HOP_S
            accepted = flagged & ~is_new & (lowest < local) & (local < lowest * 10 ** (rise_db / 10))
            lowest, *ring = np.where(accepted, local, [lowest, *ring])
            latest, flagged = np.inf, False
        yield noise


TWINS = {
    trackers.SpeechPresence(): spp,
    trackers.VadGated(): vad_gated,
    trackers.VadGated(soft=True): lambda frames, noise: vad_gated(frames, noise, soft=True),
    trackers.MCRA(): mcra,
    trackers.IMCRA(): imcra,
    trackers.MinimumStatistics(): minimum_statistics,
}


@pytest.mark.parametrize("tracker", TWINS, ids=lambda each: type(each).__name__)
def test_the_kernel_matches_its_twin(tracker):
    level = np.repeat(np.float32([0.005, 0.005, 0.03, 0.03, 0.03, 0.03, 0.01, 0.012]), 8000)
    power = power_of(speech(8, 8000, lead_s=0.7) + level * white(64000))[1:]
    initial = power[:20].mean(0)
    expected = list(TWINS[tracker](power.astype(float), initial.astype(float)))
    assert_close_db(tracker.follow(GRID, initial)(power), expected, 0.05, share=0.999)
