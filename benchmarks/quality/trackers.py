"""The tables of docs/reference/trackers.md:

python -m benchmarks.quality.trackers [tracking] [quality] [speed] [slowest]
"""

import contextlib
import itertools
import sys
from functools import partial

import numpy as np

import unhiss
from benchmarks.common import peers, sets
from benchmarks.common.measure import cpu_seconds, noisy_speech, table
from unhiss import InputError, Spectral, metrics, noise, snr
from unhiss.engine import catalogue
from unhiss.framing import Framer, make_grid
from unhiss.spectral.power import measure

RATE = 16000
KINDS = [
    noise.SpeechPresence,
    noise.MinimumStatistics,
    noise.MCRA,
    noise.IMCRA,
    noise.VadGated,
    noise.LeadingFrames,
]
ESTIMATORS = [
    snr.DecisionDirected,
    snr.ModifiedDecisionDirected,
    snr.MaximumLikelihood,
    snr.TwoStep,
    snr.HarmonicRegeneration,
    snr.CohenCausal,
    snr.CohenNonCausal,
    snr.CepstralSmoothing,
    snr.DataDriven,
]
TRACKERS = {each.__name__: each() for each in KINDS} | {"VadGated(soft=True)": noise.VadGated(soft=True)}
CHAINS = {name: Spectral(noise=each) for name, each in TRACKERS.items()}
CHAINS |= {each.__name__: Spectral(snr=each()) for each in ESTIMATORS}


def follow_a_step(tracker, step_db, at_s, seed):
    """The bias before a step in the level of white noise, and the seconds to come within 3 dB after it."""
    grid = make_grid(RATE)
    at = grid.frames(at_s)
    samples = np.random.default_rng(seed).standard_normal(grid.frames(at_s + 5) * grid.hop, np.float32)
    samples[at * grid.hop :] *= 10 ** (step_db / 20)
    estimate = tracker.start(grid)(measure(Framer(grid).analyse(samples))[0])
    level = 10 * np.log10(estimate[:, 1:-1].mean(1) / grid.window_energy)
    near = np.abs(level[at:] - step_db) < 3
    return level[grid.frames(3) : at].mean(), near.argmax() * grid.hop_s if near.any() else np.inf


def tracking():
    def span(seconds):
        return (
            f"{seconds.mean():.2f} ({seconds.min():.2f} to {seconds.max():.2f})"
            if seconds.max() < np.inf
            else "never"
        )

    def row(name):
        tracker = TRACKERS[name]
        up, down = (
            np.array([follow_a_step(tracker, db, 8 + i / 10, i) for i in range(10)]) for db in (10, -10)
        )
        return name, f"{up[:, 0].mean():+.2f}", span(up[:, 1]), span(down[:, 1])

    table("White noise", ["Tracker", "Bias, dB", "10 dB up, s", "10 dB down, s"], map(row, TRACKERS))


def quality():
    pairs = list(sets.pairs("vbdemand", every=4))

    def row(name):
        scores = [
            (
                metrics.pesq(clean, unhiss.enhance(noisy, rate, CHAINS[name]), rate),
                *metrics.trade_off(clean, noisy - clean, rate, CHAINS[name])[:2],
            )
            for _, clean, noisy, rate in pairs
        ]
        pesq, speech_snr, attenuation = np.mean(scores, axis=0)
        return name, f"{pesq:.2f}", f"{speech_snr:.1f}", f"{attenuation:.1f}"

    before = np.mean([metrics.pesq(clean, noisy, rate) for _, clean, noisy, rate in pairs])
    title = f"{len(pairs)} VoiceBank-DEMAND pairs, whose PESQ is {before:.2f} as they are"
    table(title, ["Part", "PESQ", "Speech SNR, dB", "Attenuation, dB"], map(row, CHAINS))


def speed():
    audio = noisy_speech(60, RATE)
    runs = [partial(peers.load(name), audio, RATE) for name in ("webrtc", "logmmse")]
    runs += [partial(unhiss.enhance, audio, RATE, chain) for chain in CHAINS.values()]
    webrtc, logmmse, *ours = cpu_seconds(*runs)
    rows = [
        (name, f"{60 / each:.0f}", f"{webrtc / each:.1f}", f"{logmmse / each:.0f}")
        for name, each in zip(CHAINS, ours, strict=True)
    ]
    table("60 s at 16 kHz", ["Part", "Times real time", "Times WebRTC", "Times logmmse"], rows)


def slowest():
    """Every gain rule with every presence model and the slowest tracker; then the slowest five again."""
    audio = noisy_speech(30, RATE)
    rules, models = (dict.fromkeys(catalogue.parts(Spectral, key).values()) for key in ("gain", "presence"))
    runs = {}
    for rule, model in itertools.product(rules, [None, *models]):
        with contextlib.suppress(InputError):  # the combinations that make no sense
            chain = Spectral(noise=noise.IMCRA(), presence=model and model(), gain=rule())
            unhiss.enhance(audio[:RATE], RATE, chain)
            runs[rule.__name__, model.__name__ if model else ""] = partial(unhiss.enhance, audio, RATE, chain)
    worst = sorted(runs, key=lambda parts: cpu_seconds(runs[parts], rounds=3))[-5:]
    times = (
        cpu_seconds(partial(peers.load("webrtc"), audio, RATE), runs[parts], rounds=15) for parts in worst
    )
    rows = ((*parts, f"{webrtc / ours:.1f}") for parts, (webrtc, ours) in zip(worst, times, strict=True))
    table(f"The slowest of {len(runs)} chains", ["Gain rule", "Presence", "Times WebRTC"], rows)


if __name__ == "__main__":
    for section in (tracking, quality, speed, slowest):
        if section.__name__ in sys.argv[1:] or not sys.argv[1:]:
            section()
