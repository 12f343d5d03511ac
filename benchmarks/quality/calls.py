"""The speech gate beside two detectors, and far talkers: python -m benchmarks.quality.calls [gate] [nearest]

The gate needs the `peers` group, and: pip install --no-deps silero-vad
"""

import importlib.util
import sys
from pathlib import Path

import numpy as np
import scipy.ndimage
import soxr

import unhiss
from benchmarks.common import peers, sets
from benchmarks.common.measure import table
from benchmarks.common.rooms import RATE, far_talker, in_room, rooms

STEP = RATE // 100
LEAD, HOLD = 150, 20  # in steps of 10 ms


def ours(audio, **options):
    stream, gate = unhiss.Stream(RATE, **options), []
    for block in audio.reshape(-1, STEP):
        stream.process(block)
        gate.append(stream.is_speaking)
    return np.array(gate)


def held(marks):
    return np.convolve(marks, np.ones(HOLD + 1))[: len(marks)] > 0


def webrtc(audio):
    import webrtcvad

    detector = webrtcvad.Vad(3)
    return held([detector.is_speech(block.tobytes(), RATE) for block in peers.pcm16(audio).reshape(-1, STEP)])


def silero(audio):
    """With the authors' thresholds. A verdict counts from the moment that its 32 ms have arrived."""
    folder = Path(importlib.util.find_spec("silero_vad").submodule_search_locations[0])
    session, state = (
        peers.onnx_session(folder / "data" / "silero_vad.onnx"),
        np.zeros((2, 1, 128), np.float32),
    )
    padded, verdicts = np.pad(audio, (64, 512)), [False]
    for at in range(0, len(audio), 512):
        likely, state = session.run(
            None, {"input": padded[None, at : at + 576], "state": state, "sr": np.array(RATE)}
        )
        verdicts.append(likely.item() > (0.35 if verdicts[-1] else 0.5))
    return held(np.array(verdicts)[np.arange(STEP, len(audio) + 1, STEP) // 512])


def turns():
    """Each test pair with its own noise alone before and after it, and which steps hold speech."""
    for pair in (*sets.pairs("vbdemand", every=2), *sets.pairs("dns")):
        clean = np.pad(pair.clean[: len(pair.clean) // STEP * STEP], LEAD * STEP)
        noise = np.pad((pair.noisy - pair.clean)[: len(clean) - 2 * LEAD * STEP], LEAD * STEP, "reflect")
        level = np.square(np.diff(clean, prepend=0)).reshape(-1, STEP).mean(1)
        is_speech = scipy.ndimage.binary_opening(level > 3e-3 * np.quantile(level, 0.98), np.ones(5))
        yield (clean + noise).astype(np.float32), is_speech


def gate():
    cases = list(turns())

    def row(name, detect, late=0):
        hits, alarms, onsets = [], [], []
        for audio, is_speech in cases:
            marks = np.roll(detect(audio), -late)
            hits += [*marks[is_speech]]
            alarms += [*marks[: LEAD - 5], *marks[-LEAD + 50 : -5]]
            onsets.append(10 * np.append(marks[is_speech.argmax() :], True).argmax())
        return (
            name,
            f"{np.mean(hits):.1%}",
            f"{np.mean(alarms):.1%}",
            *(f"{np.percentile(onsets, p):.0f} ms" for p in (50, 90)),
        )

    rows = (
        row("`is_speaking`, against the output", ours, late=3),
        row("`is_speaking`, against the input", ours),
        row("Silero VAD", silero),
        row("WebRTC's VAD, mode 3", webrtc),
    )
    table("The gate, held for 200 ms", ("", "Speech found", "False alarms", "Onset, median", "90%"), rows)


def nearest():
    sentences = [pair.clean for pair in sets.pairs("vbdemand")]
    callers = [np.concatenate(sentences[at : at + 3]) for at in range(0, 112, 8)]
    callers = [each[: len(each) // STEP * STEP] * np.float32(0.05 / each.std()) for each in callers]
    hiss = np.random.default_rng(0).normal(0, 3e-4, 100 * RATE).astype(np.float32)

    def change_db(before, after):
        return 10 * np.log10(np.mean(after**2) / np.mean(before**2))

    def run(audio, rate, voices):
        out = unhiss.enhance(
            soxr.resample(audio + hiss[: len(audio)], RATE, rate),
            rate,
            "neural",
            voices=voices,
            music="remove",
        )
        return soxr.resample(out, rate, RATE)

    def row(voices, rate):
        figures = []
        for index, caller in enumerate(callers):
            size = len(caller)
            turn = np.concatenate([caller, np.zeros(35 * RATE, np.float32), caller])
            mixed = turn + far_talker(len(turn), index, 0.05 * 10 ** (-15 / 20))
            out, pauses = (
                run(mixed, rate, voices),
                (slice(size + RATE // 2, size + 5 * RATE), slice(-size - 5 * RATE, -size)),
            )
            heard = soxr.resample(soxr.resample(turn, RATE, rate), rate, RATE)
            speakerphone = in_room(caller, list(rooms())[index % 7])
            alone = speakerphone * (0.05 / speakerphone.std()), np.concatenate([caller, 0.316 * caller])
            figures.append(
                [change_db(mixed[pause], out[pause]) for pause in pauses]
                + [20 * np.log10(out @ heard / (heard @ heard))]
                + [
                    change_db(run(each, rate, "all")[-size:], run(each, rate, voices)[-size:])
                    for each in alone
                ]
            )
        return f"`{voices}`, {rate // 1000} kHz", *(
            f"{mean:.1f} ({worst:.1f})"
            for mean, worst in zip(
                np.mean(figures, 0), [*np.max(figures, 0)[:2], *np.min(figures, 0)[2:]], strict=True
            )
        )

    header = (
        "",
        "Far talker, first 5 s",
        "After 30 s",
        "Caller",
        "Alone on a speakerphone",
        "Alone, 10 dB softer",
    )
    cases = ("all", 16000), ("nearest", 16000), ("nearest", 8000)
    table("Change of level in dB: the mean, and the worst of 14", header, (row(*case) for case in cases))


if __name__ == "__main__":
    for section in sys.argv[1:] or ("gate", "nearest"):
        {"gate": gate, "nearest": nearest}[section]()
