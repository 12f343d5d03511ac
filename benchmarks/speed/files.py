"""What files, video and pipes cost beside decoding, `enhance` and encoding alone.

python -m benchmarks.speed.files [SECONDS]...

Needs the ffmpeg program, to make the inputs.
"""

import itertools
import os
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

import av
import numpy as np
import soundfile

from benchmarks.common.measure import cpu_seconds, noisy_speech, table
from unhiss import audio, enhance, enhance_file

RATE = 48000
METHOD = "statistical"  # fast enough for overhead to show
PICTURE = "-f lavfi -i testsrc2=s=320x180:r=30 -shortest -preset ultrafast -b:v 2M"
CASES = {
    "WAV, 16-bit": ("a.wav", ""),
    "WAV, 24-bit": ("b.wav", "-c:a pcm_s24le"),
    "FLAC": ("a.flac", ""),
    "MP3": ("a.mp3", "-b:a 128k"),
    "M4A": ("a.m4a", "-b:a 128k"),
    "Ogg Vorbis": ("a.ogg", ""),
    "Opus": ("a.opus", ""),
    "MP4 video": ("a.mp4", PICTURE),
    "MKV video": ("a.mkv", f"{PICTURE} -c:a libopus"),
}


def with_soundfile(source, target):
    with (
        soundfile.SoundFile(source) as given,
        soundfile.SoundFile(target, "w", given.samplerate, given.channels, given.subtype) as output,
    ):
        for block in given.blocks(32768, dtype="float32"):
            output.write(block)


def with_pyav(source, target):
    with av.open(source) as given, av.open(target, "w") as output:
        copies = {each.index: output.add_stream_from_template(each) for each in given.streams.video}
        codec = given.streams.audio[0].cctx
        name = {"opus": "libopus", "mp3float": "libmp3lame"}.get(codec.name, codec.name)
        stream = output.add_stream(name, RATE, bit_rate=codec.bit_rate or 96000)
        for packet in given.demux():
            if packet.stream_index not in copies:
                for frame in packet.decode():
                    output.mux(stream.encode(frame))
            elif packet.size:
                packet.stream = copies[packet.stream_index]
                output.mux(packet)
        output.mux(stream.encode(None))


def through_a_pipe(source, target):
    os.mkfifo(pipe := source.with_name("pipe"))
    feeder = threading.Thread(target=pipe.write_bytes, args=[source.read_bytes()])
    feeder.start()
    enhance_file(pipe, os.devnull, METHOD)
    feeder.join()
    pipe.unlink()


def as_a_file(source, target):
    enhance_file(source, target, METHOD)


def cells(source, samples, ours=as_a_file):
    library = with_soundfile if source.suffix in (".wav", ".flac", ".ogg") else with_pyav
    target, seconds = source.with_stem("out"), len(samples) / RATE

    def timed(run):
        return lambda: (run(source, target), target.unlink(missing_ok=True))

    own, *parts = cpu_seconds(
        timed(ours), timed(library), lambda: enhance(samples, RATE, METHOD), rounds=2 if seconds > 10 else 10
    )
    return f"{seconds / own:.0f}", f"{own / sum(parts):.2f}"


def column(seconds):
    voice = noisy_speech(seconds, RATE)
    samples = np.stack([voice + 0.1 * voice[::-1], 0.7 * voice[::-1]], axis=1)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        audio.write(plain := folder / "plain.wav", samples, RATE)
        for file, how in CASES.values():
            subprocess.run(["ffmpeg", "-v", "error", "-i", plain, *how.split(), folder / file], check=True)
            yield cells(folder / file, samples)
        yield cells(folder / "a.wav", samples, through_a_pipe)


if __name__ == "__main__":
    lengths = [float(each) for each in sys.argv[1:]] or [0.5, 60]
    header = [
        f"{seconds:g} s: {what}" for seconds in lengths for what in ("x real time", "against the parts")
    ]
    rows = zip([*CASES, "WAV on a pipe"], *map(column, lengths), strict=True)
    table(
        f"48 kHz stereo, {METHOD}",
        ["Format", *header],
        ([name, *itertools.chain(*pairs)] for name, *pairs in rows),
    )
