"""Writes random tonal pieces for sampled instruments, as music to train on: python tools/compose.py FOLDER

It needs fluidsynth and its General MIDI sounds (Debian: fluidsynth, fluid-soundfont-gm).
"""

import struct
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import soundfile

SOUNDS = "/usr/share/sounds/sf2/FluidR3_GM.sf2"
PIECES, PIECE_S, RATE, TICKS_PER_S = 400, 14, 32000, 480
SCALES = [0, 2, 4, 5, 7, 9, 11], [0, 2, 3, 5, 7, 8, 10], [0, 2, 3, 5, 7, 9, 10], [0, 2, 3, 5, 7, 8, 11]
# General MIDI programs for the tune, the chords and the bass, and the chance of drums.
BANDS = [
    ([0, 1], [0, 1], [0, 1], 0),
    ([0], [0], [0], 0),
    ([24, 25, 46, 6, 4, 105], [24, 25, 46], [24, 32], 0.1),
    ([40, 41, 42, 48, 56, 60, 68, 71, 73], [48, 49, 44, 45, 61], [42, 43, 58, 70], 0),
    ([52, 53, 54], [52, 53, 19], [52, 19], 0),
    (range(104), [4, 5, 16, 17, 26, 27, 29, 30, 50, 88, 89, 90], range(32, 40), 0.85),
]
DRUMS = 9


def notes(rng):
    """One piece, as (start, length, channel, pitch), and each channel's program."""
    *choices, drums = BANDS[rng.integers(len(BANDS))]
    scale, key, beat = SCALES[rng.integers(len(SCALES))], rng.integers(43, 56), 60 / rng.uniform(50, 165)
    parts = [rng.random() < odds for odds in (0.9, 0.85, 0.8, drums)]
    parts[0] |= not any(parts)
    step, broken, held = 10, rng.choice([0, 0, 0.5, 0.25]), rng.choice([1, 2, 4])
    pattern, found = rng.random((3, 8)) < [[0.35], [0.2], [0.8]], []

    def pitch(degree):
        return int(key + 12 * (degree // 7) + scale[degree % 7])

    for bar in np.arange(0, PIECE_S - 1, 4 * beat):
        root, at = rng.choice([0, 0, 3, 4, 5, 1]), 0
        while parts[0] and at < 4:
            length, step = rng.choice([0.25, 0.5, 0.5, 1, 1, 2]), np.clip(step + rng.integers(-3, 4), 6, 20)
            found += [(bar + at * beat, length * beat * rng.uniform(0.6, 1), 0, pitch(step))] * (
                rng.random() < 0.9
            )
            at += length
        for index, at in enumerate(np.arange(0, 4, broken or held) if parts[1] else []):
            voices = [2 * (index % 3)] if broken else [0, 2, 4]
            found += [(bar + at * beat, held * beat, 1, pitch(root + 3 + voice + 4)) for voice in voices]
        found += [(bar + at * beat, held * beat, 2, pitch(root - 7)) for at in range(0, 4, held) if parts[2]]
        for drum, at in np.argwhere(pattern) if parts[3] else []:
            found.append((bar + at * beat / 2, 0.1, DRUMS, (36, 38, 42)[drum]))
    return found, [int(rng.choice(list(each))) for each in choices]


def midi(rng):
    events = []
    for piece in range(PIECES):
        start, (found, programs) = piece * PIECE_S, notes(rng)
        events += [(start, bytes([0xC0 + channel, program])) for channel, program in enumerate(programs)]
        for at, length, channel, pitch in found:
            if (at := at + rng.uniform(0.01, 0.03)) < PIECE_S - 1:
                events.append((start + at, bytes([0x90 + channel, pitch, rng.integers(55, 110)])))
                events.append(
                    (start + min(at + length - 0.03, PIECE_S - 0.7), bytes([0x80 + channel, pitch, 0]))
                )
    track, now = b"", 0
    for seconds, message in sorted(events, key=lambda event: event[0]):
        wait, now = round(seconds * TICKS_PER_S) - now, round(seconds * TICKS_PER_S)
        track += bytes([0x80 | wait >> 7, wait & 0x7F]) + message
    track += b"\0\xff\x2f\0"
    return struct.pack(">4sIHHH4sI", b"MThd", 6, 0, 1, TICKS_PER_S // 2, b"MTrk", len(track)) + track


def main(folder):
    Path(folder).mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as work:
        score, sound = Path(work, "all.mid"), Path(work, "all.wav")
        score.write_bytes(midi(np.random.default_rng(0)))
        subprocess.run(["fluidsynth", "-qni", "-C0", "-r", str(RATE), "-F", sound, SOUNDS, score], check=True)
        for index, piece in zip(range(PIECES), soundfile.blocks(sound, PIECE_S * RATE), strict=False):
            soundfile.write(Path(folder, f"composed-{index:03}.flac"), piece.mean(1), RATE)


if __name__ == "__main__":
    main(*sys.argv[1:])
