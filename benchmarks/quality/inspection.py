"""The error of each of `inspect`'s estimates: python -m benchmarks.quality.inspection [MUSIC_FOLDER]"""

import sys
from pathlib import Path

import numpy as np
import scipy.signal

import unhiss
from benchmarks.common import peers, sets
from benchmarks.common.measure import table
from benchmarks.common.rooms import RATE, in_room, rooms
from unhiss.training.survey.scenes import reverberation_s

PAIRS = list(sets.pairs("dns"))


def spread(errors, digits=1):
    return f"{np.mean(errors):+.{digits}f}", *(
        f"{np.percentile(np.abs(errors), p):.{digits}f}" for p in (50, 90)
    )


def snr(snr_db):
    errors = []
    for pair in PAIRS:
        noise = pair.noisy - pair.clean
        mixed = pair.clean + noise * (pair.clean.std() / noise.std() * 10 ** (-snr_db / 20))
        errors.append((unhiss.inspect(mixed, RATE).snr_db or -20) - snr_db)
    return f"`snr_db` at {snr_db} dB", *spread(errors)


def speech_share():
    def truth(clean):
        level = np.square(clean[: len(clean) // 1024 * 1024]).reshape(-1, 1024).mean(1)
        return np.mean(level > 3e-3 * level.mean())

    return "`speech_share`", *spread(
        [unhiss.inspect(p.noisy, RATE).speech_share - truth(p.clean) for p in PAIRS], 2
    )


def bandwidth():
    errors = []
    for pair in sets.pairs("vb48"):
        for edge_hz in 3400, 5500, 8000, 11025, 16000:
            narrow = scipy.signal.fftconvolve(
                pair.noisy, scipy.signal.firwin(801, edge_hz, window=("kaiser", 10), fs=48000)
            )
            errors.append(100 * (unhiss.inspect(np.int16(narrow * 32767), 48000).bandwidth_hz / edge_hz - 1))
    return "`bandwidth_hz`, in percent", *spread(errors)


def t60():
    cases = [(pair.clean, room) for room in rooms() for pair in PAIRS[:4]]
    return "`t60_s`", *spread(
        [unhiss.inspect(in_room(*case), RATE).t60_s - reverberation_s(case[1], RATE) for case in cases], 2
    )


def clipping():
    levels = [np.quantile(np.abs(pair.noisy), 0.99) for pair in PAIRS]
    shares = [
        unhiss.inspect(p.noisy.clip(-level, level), RATE).clipped_share
        for p, level in zip(PAIRS, levels, strict=True)
    ]
    return "`clipped_share` at 1%, in percent", *spread(100 * np.array(shares) - 1, 2)


def music_share(facts):
    music_s = sum(stop - start for each in facts for start, stop in each.music)
    return f"{music_s / sum(each.seconds for each in facts):.1%}"


def detections(music_folder):
    time = np.arange(len(PAIRS[0].clean)) / RATE
    hum = sum(np.sin(2 * np.pi * 50.03 * k * time + k) / k for k in range(1, 12))
    for below_db in 20, 30:
        mixes = (p.noisy + hum * (p.clean.std() / hum.std() * 10 ** (-below_db / 20)) for p in PAIRS)
        yield (
            f"Hum {below_db} dB under noisy speech, found",
            f"{np.mean([bool(unhiss.inspect(x, RATE).hum_hz) for x in mixes]):.0%}",
        )
    noisy = [unhiss.inspect(p.noisy, p.rate) for name in sets.THREE_SETS for p in sets.pairs(name)]
    noisy += map(unhiss.inspect_file, sets.folder("real").iterdir())
    noise = [unhiss.inspect(pair.noisy - pair.clean, RATE) for pair in PAIRS]
    yield (
        "Noisy speech in which no speech is found",
        f"{np.mean([each.snr_db is None for each in noisy]):.1%}",
    )
    yield (
        "Noise alone in which speech is found",
        f"{np.mean([each.snr_db is not None for each in noise]):.0%}",
    )
    yield "Noisy speech taken for music", music_share(noisy)
    yield "Noise alone taken for music", music_share(noise)
    if music_folder:
        yield "Music found", music_share(list(map(unhiss.inspect_file, Path(music_folder).iterdir())))


def declipping():
    for name in "vbdemand", "vb48":
        gains = []
        for pair in sets.pairs(name, every=6 if name == "vbdemand" else 1):
            clean = pair.clean / np.quantile(np.abs(pair.clean), 0.98)
            outs = (
                peers.tool(each)(clean.clip(-1, 1), pair.rate)
                for each in ("unprocessed", "adeclip", "declip")
            )
            gains.append([unhiss.metrics.snr(clean, out, pair.rate) for out in outs])
        before, *after = np.mean(gains, 0)
        yield name, *(f"{each - before:.1f} dB" for each in after)


if __name__ == "__main__":
    rows = [*map(snr, (-5, 0, 10, 20, 30)), speech_share(), bandwidth(), t60(), clipping()]
    table("Errors", ("", "Mean", "Median size", "90% are within"), rows)
    table("Detections", ("", "Share"), detections(sys.argv[1] if sys.argv[1:] else None))
    table("Less error with 2% of the samples clipped", ("", "FFmpeg's adeclip", "`declip`"), declipping())
