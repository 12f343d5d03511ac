"""Every interface against what its input, FFTs and output cost alone: python -m benchmarks.speed.wide"""

import functools
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import scipy.fft

import unhiss
from benchmarks.common.measure import cpu_seconds, noisy_speech, table
from benchmarks.run import OURS, feed, tool
from unhiss import audio
from unhiss.framing import make_grid

FORMATS = ((8000, 1), (16000, 1), (44100, 1), (48000, 1), (48000, 2))
RIVALS = {"statistical": "webrtc", "neural": "deepfilternet3", "neural-offline": "deepfilternet3"}


def recording(seconds, rate, channels):
    mono = noisy_speech(seconds, rate)
    return np.stack([np.roll(mono, rate // 7 * channel) for channel in range(channels)], axis=1)


def peer(name, samples, rate):
    for channel in samples.T:
        tool(name)(np.ascontiguousarray(channel), rate)


def ffts(samples, rate):
    size = make_grid(rate).size
    frames = samples.ravel()[: samples.size // size * size].reshape(-1, size)
    for _ in range(2):  # frames overlap by half
        for at in range(0, len(frames), 32):
            scipy.fft.irfft(scipy.fft.rfft(frames[at : at + 32]))


def against_peers(name, rate, channels):
    """How many times as fast as the peer: 0.5 s, 20 s, and a stream of 10 ms blocks."""
    cells = []
    for seconds, rounds in ((0.5, 9), (20, 2)):
        samples = recording(seconds, rate, channels)
        runs = (
            functools.partial(each, samples, rate)
            for each in (tool(name), functools.partial(peer, RIVALS[name]))
        )
        ours, theirs = cpu_seconds(*runs, rounds=rounds)
        cells.append(f"{theirs / ours:.1f}x")
    if not unhiss.methods()[name].causal:
        return *cells, ""
    samples = recording(3, rate, channels)
    stream, blocks = unhiss.Stream(rate, channels, name), np.split(samples, 300)
    ours, theirs = cpu_seconds(lambda: feed(stream, blocks), lambda: peer("rnnoise", samples, rate), rounds=3)
    return *cells, f"{theirs / ours:.1f}x"


def file_row(folder, suffix):
    source, target = folder / f"in{suffix}", folder / f"out{suffix}"
    picture = ["-f", "lavfi", "-i", "testsrc=s=160x120:r=25:d=60"] if suffix in (".mp4", ".mkv") else []
    subprocess.run(["ffmpeg", "-v", "error", "-i", folder / "source.wav", *picture, source], check=True)
    samples, rate = audio.read(source)

    def copy():
        with audio.open_audio(source) as reader:
            audio.write_blocks(target, reader.blocks(), reader, overwrite=True)

    runs = [
        functools.partial(unhiss.enhance_file, source, target, name, overwrite=True) for name in OURS[::2]
    ]
    codec, transforms, *ours = cpu_seconds(copy, lambda: ffts(samples, rate), *runs, rounds=2)
    floor = codec + transforms
    return suffix, f"{floor:.2f} s", *(f"{seconds:.2f} s, {seconds / floor:.1f}x" for seconds in ours)


def main():
    rows = (
        (
            f"`{name}`",
            f"{rate / 1000:g} kHz" + " stereo" * (channels - 1),
            *against_peers(name, rate, channels),
        )
        for name in OURS
        for rate, channels in FORMATS
    )
    header = ("", "Format", "Array, 0.5 s", "Array, 20 s", "Stream, 10 ms blocks")
    table(
        "Times as fast as webrtc (statistical), deepfilternet3 (neural), or rnnoise (streams)", header, rows
    )
    with tempfile.TemporaryDirectory() as name:
        audio.write(Path(name, "source.wav"), recording(60, 48000, 2), 48000, encoding="s16le")
        rows = (
            file_row(Path(name), suffix)
            for suffix in (".wav", ".flac", ".mp3", ".m4a", ".opus", ".mp4", ".mkv")
        )
        header = ("", "Decoding, FFTs, encoding", "`statistical`", "`neural-offline`")
        table("A minute of 48 kHz stereo through enhance_file, in CPU time", header, rows)


if __name__ == "__main__":
    main()
