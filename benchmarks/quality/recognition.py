"""Whisper's word errors on noisy and enhanced speech: python -m benchmarks.quality.recognition [METHOD:DB]...

Needs torch and the `recognition` group. The sets have no transcripts, so the reference is model-labelled: it
is what Whisper makes of the clean recording. Whisper pads to 30 s, so short utterances share a window. Long
ones don't, or it skips whole talkers.
"""

import re
import sys

import jiwer
import numpy as np
import soxr
import torch
from transformers import WhisperForConditionalGeneration, WhisperProcessor

import unhiss
from benchmarks.common.measure import table
from benchmarks.common.sets import pairs

MODEL, RATE, WINDOW_S, LONG_S = "openai/whisper-base", 16000, 30, 8
SETS = {
    "vbdemand": ("vbdemand", "noisy", 2),
    "dns": ("dns", "noisy", 1),
    "babble, 5 dB": ("noizeus-paper", "babble_5", 1),
}
CONDITIONS = [
    "neural-offline:6",
    "neural-offline:12",
    "neural-offline:20",
    "neural-offline:40",
    "neural:12",
    "neural:40",
]


def pack(clips):
    windows = []
    for clip in clips:
        if windows and len(clip) < LONG_S * RATE and len(windows[-1]) + len(clip) <= WINDOW_S * RATE:
            windows[-1] = np.concatenate([windows[-1], clip])
        else:
            windows.append(clip)
    return windows


class Whisper:
    def __init__(self):
        self.processor = WhisperProcessor.from_pretrained(MODEL)
        self.model = WhisperForConditionalGeneration.from_pretrained(MODEL, dtype=torch.bfloat16)

    def __call__(self, windows):
        features = self.processor(windows, sampling_rate=RATE, return_tensors="pt").input_features
        tokens = self.model.generate(
            features.bfloat16(), language="en", task="transcribe", max_new_tokens=160
        )
        texts = self.processor.batch_decode(tokens, skip_special_tokens=True)
        return [re.sub(r"[^a-z0-9']+", " ", text.lower()).strip() for text in texts]


def main(conditions):
    whisper = Whisper()
    sets = [list(pairs(*arguments)) for arguments in SETS.values()]

    def transcribe(sound_of):
        def at_whisper_rate(pair):
            # Each utterance at the level of its noisy form, so that none drowns the others in its window.
            return soxr.resample(sound_of(pair), pair.rate, RATE) * (0.05 / pair.noisy.std())

        return [whisper(pack(map(at_whisper_rate, each))) for each in sets]

    references = transcribe(lambda pair: pair.clean)

    def row(label, sound_of):
        both = list(zip(references, transcribe(sound_of), strict=True))
        pooled = [[text for texts in side for text in texts] for side in zip(*both, strict=True)]
        return [label, *(f"{100 * jiwer.wer(*texts):.1f}" for texts in [*both, pooled])]

    def rows():
        words = [len(" ".join(texts).split()) for texts in references]
        yield ["words in the reference", *words, sum(words)]
        yield row("unprocessed", lambda pair: pair.noisy)
        for condition in conditions:
            method, limit = condition.split(":")
            options = {"method": method, "max_attenuation_db": float(limit)}
            yield row(
                f"`{method}`, {limit} dB", lambda pair, o=options: unhiss.enhance(pair.noisy, pair.rate, **o)
            )

    table(f"Word error rate of {MODEL}, in percent", ["", *SETS, "All"], rows())


if __name__ == "__main__":
    main(sys.argv[1:] or CONDITIONS)
