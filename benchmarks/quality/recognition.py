"""Whisper's word errors against true transcripts.

    python -m benchmarks.quality.recognition [TOOL[:DB][:nearest]]...

Needs torch and the `recognition` group. Whisper pads to 30 s, so the utterances share windows.
"""

import re
import sys

import jiwer
import numpy as np
from transformers import WhisperForConditionalGeneration, WhisperProcessor

from benchmarks.common import sets
from benchmarks.common.measure import table
from benchmarks.common.peers import label, tool
from benchmarks.common.rooms import far_talker

MODEL, RATE, WINDOW_S = "openai/whisper-base", 16000, 28
CONDITIONS = [
    *("unprocessed", "rnnoise", "deepfilternet3", "neural-offline"),
    *("neural:6", "neural:12", "neural:20", "neural", "neural:12:nearest", "neural:20:nearest"),
]


def windows():
    """Runs of one talker's noisy utterances, at one level, with their words."""
    texts = dict(
        line.split("\t")
        for line in (sets.folder("vbdemand") / "transcripts.tsv").read_text("utf-8").splitlines()
    )
    groups = []
    for pair in sets.pairs("vbdemand"):
        is_full = not groups or sum(len(each.noisy) for each in [*groups[-1], pair]) > WINDOW_S * RATE
        if is_full or groups[-1][0].name[:4] != pair.name[:4]:
            groups.append([])
        groups[-1].append(pair)
    for group in groups:
        clips = [pair.noisy * np.float32(0.05 / pair.clean.std()) for pair in group]
        yield clips, plain(" ".join(texts[pair.name] for pair in group))


def plain(text):
    return re.sub(r"[^a-z0-9']+", " ", text.lower()).strip()


class Whisper:
    def __init__(self):
        self.processor = WhisperProcessor.from_pretrained(MODEL)
        self.model = WhisperForConditionalGeneration.from_pretrained(MODEL)

    def __call__(self, windows):
        features = self.processor(windows, sampling_rate=RATE, return_tensors="pt").input_features
        tokens = self.model.generate(features, language="en", task="transcribe", max_new_tokens=160)
        return list(map(plain, self.processor.batch_decode(tokens, skip_special_tokens=True)))


def main(conditions):
    whisper, (groups, references) = Whisper(), zip(*windows(), strict=True)

    def row(condition):
        name, *more = condition.split(":")
        options = dict(
            ("voices", each) if each == "nearest" else ("max_attenuation_db", float(each)) for each in more
        )
        run, cells = tool(name, **options), []
        for far_rms in 0, 0.05 * 10 ** (-15 / 20):
            # Each utterance has another noise, so each is enhanced alone.
            outs = []
            for index, clips in enumerate(groups):
                far = np.split(
                    far_talker(sum(map(len, clips)), index, far_rms), np.cumsum(list(map(len, clips)))
                )
                outs.append(
                    np.concatenate([run(clip + other, RATE) for clip, other in zip(clips, far, strict=False)])
                )
            cells.append(f"{100 * jiwer.wer(list(references), whisper(outs)):.1f}")
        return ", ".join(
            [label(name), *(each if each == "nearest" else f"{each} dB" for each in more)]
        ), *cells

    title = f"Word error rate of {MODEL} in percent, on {len(' '.join(references).split())} words"
    table(title, ["", "Noise", "Noise and a far talker"], map(row, conditions))


if __name__ == "__main__":
    main(sys.argv[1:] or CONDITIONS)
