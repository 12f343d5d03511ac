"""Make the demo's sample and the tests' speech: uv run --with piper-tts python -m tools.make_samples

The voices are Piper's (MIT), trained on public-domain readings: LJ Speech and LibriVox.
The music, the room and the noise are synthesised here.
"""

from pathlib import Path

import numpy as np
import scipy.signal
import soundfile
import soxr
from huggingface_hub import hf_hub_download
from piper import PiperVoice

from tests.signals import tune
from unhiss import audio

ROOT = Path(__file__).parent.parent
RATE, TEST_RATE = 48000, 16000
DEMO = (
    "This room has an echo, a fan, passing cars, and somebody typing. "
    "Listen to what is left when the noise is gone."
)
TESTS = {
    "ljspeech": "All of our yellow boats sail past the lighthouse. Six children wave from the shore.",
    "john": "Early morning rain made the narrow road shine. She stopped, and asked for fresh coffee.",
}


def speak(voice, text, rate):
    name = f"en/en_US/{voice}/medium/en_US-{voice}-medium.onnx"
    model, config = (hf_hub_download("rhasspy/piper-voices", name + ending) for ending in ("", ".json"))
    sentences = list(PiperVoice.load(model, config).synthesize(text))
    parts = [
        np.pad(soxr.resample(s.audio_float_array, s.sample_rate, rate), (0, rate // 4)) for s in sentences
    ]
    speech = np.concatenate(parts)
    return 0.5 * speech / np.abs(speech).max()


def office_noise(length, rng):
    hertz = np.fft.rfftfreq(length, 1 / RATE)
    fan = np.fft.irfft(np.fft.rfft(rng.normal(size=length)) / (1 + hertz / 200) ** 0.9, length)
    keys = np.zeros(length)
    t = np.arange(RATE // 25) / RATE
    for at in np.cumsum(rng.uniform(0.1, 0.45, 40) * RATE).astype(int):
        ring = np.sin(2 * np.pi * rng.uniform(900, 11000) * t) + rng.normal(size=len(t))
        if at + len(t) < length:
            keys[at : at + len(t)] += rng.uniform(0.4, 1) * ring * np.exp(-t / 0.005)
    cars = np.fft.irfft(np.fft.rfft(rng.normal(size=length)) / (1 + (hertz / 1200) ** 2), length)
    cars *= np.sin(np.arange(length) / RATE * 0.9) ** 6
    noise = fan / fan.std() + 0.3 * rng.normal(size=length) + 0.6 * keys / keys.std() + cars / cars.std()
    return noise / noise.std()


def in_room(voice, rng):
    tail = rng.normal(size=RATE // 2) * 10 ** (-3 * np.arange(RATE // 2) / (0.45 * RATE))
    return scipy.signal.fftconvolve(voice, np.r_[1, np.zeros(300), 0.45 * tail / np.linalg.norm(tail)])


def make_demo():
    rng = np.random.default_rng(0)
    voice = in_room(np.pad(speak("ljspeech", DEMO, RATE), (RATE // 2, RATE // 2)), rng)
    talk = voice + 0.4 * voice.std() * office_noise(len(voice), rng)
    intro = 0.7 * tune(4, RATE) * np.minimum(np.linspace(8, 0, 4 * RATE), 1)
    audio.write(ROOT / "src/unhiss/demo/noisy.opus", np.r_[intro, talk], RATE, overwrite=True)


def main():
    make_demo()
    for name, (voice, text) in zip(("woman", "man"), TESTS.items(), strict=True):
        soundfile.write(ROOT / f"tests/data/{name}.flac", speak(voice, text, TEST_RATE), TEST_RATE)


if __name__ == "__main__":
    main()
