"""A noise sample from a file of its own, or from a stretch of the recording."""

import itertools
import math
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager

import numpy as np

from unhiss.audio import Reader, open_audio
from unhiss.audio.formats import span
from unhiss.base.failures import blaming
from unhiss.base.samples import Array
from unhiss.base.times import Stretch, seconds
from unhiss.errors import InputError
from unhiss.spectral.noise import Sample
from unhiss.survey import music
from unhiss.survey.listener import Heard, Listener

# A pipe can be read only once, so all up to the end of its noise sample waits in memory.
_MOST_HELD_SAMPLES = 2**25
# Speech that raises the sample by 1 dB begins to cost the voice.
_MOST_SPEECH = 0.2
_SUGGESTED_S = 0.3, 2.0
_CONTEXT_S = 30.0  # a stretch is judged, and a better one sought, within this much on each side


def sample_of_file(path: str | os.PathLike[str]) -> Sample:
    with open_audio(path) as reader, blaming(reader.name):
        return Sample.of_blocks((block.T for block in reader.blocks()), reader.rate)


def parse_stretch(stretch: str | Stretch) -> Stretch:
    """Check a pair of times, or read one from "START:STOP" in seconds or "START-STOP" in any form."""
    try:
        start, stop = map(
            seconds, stretch.split("-" if "-" in stretch else ":") if isinstance(stretch, str) else stretch
        )
    except TypeError, ValueError:
        start = stop = math.nan
    if not start < stop:
        raise InputError(
            f"--noise-from takes START:STOP in seconds, as in 0:1.5, or as in 1:30-1:32, not {stretch!r}"
        )
    return start, stop


def sample_from(opening: Callable[[], AbstractContextManager[Reader]], stretch: Stretch) -> Sample:
    first_s = max(stretch[0] - _CONTEXT_S, 0)
    with opening() as reader:
        return _sample_within(reader, span(reader, first_s, stretch[1] + _CONTEXT_S), first_s, stretch)


def sample_ahead(reader: Reader, blocks: Iterator[Array], stretch: Stretch) -> tuple[Sample, Iterator[Array]]:
    """The noise sample from a pipe's first seconds, and its blocks as if none had been read."""
    most_s = _MOST_HELD_SAMPLES // (reader.rate * reader.channels)
    if stretch[1] > most_s:
        raise InputError(
            f"on this pipe, --noise-from must end within the first {most_s} s: or use --noise FILE"
        )
    held, count = [], 0
    for block in blocks:
        held.append(block)
        if (count := count + len(block)) >= stretch[1] * reader.rate:
            break
    return _sample_within(reader, held, 0, stretch), itertools.chain(held, blocks)


def _sample_within(reader: Reader, blocks: Iterable[Array], first_s: float, stretch: Stretch) -> Sample:
    """Measure a stretch of (frames, channels) blocks that begin at `first_s`. It must hold only noise."""
    listener, (start, stop) = (
        Listener(reader.rate),
        (round((each - first_s) * reader.rate) for each in stretch),
    )
    named = f"--noise-from {stretch[0]:g}:{stretch[1]:g}"

    def inside() -> Iterator[Array]:
        at = 0
        for block in blocks:
            listener.hear(block.T)
            yield block[max(start - at, 0) : max(stop - at, 0)].T
            at += len(block)
        # Lengths are shown rounded, so allow for a stop that was read off a display.
        if at <= start or at < stop - 0.1 * reader.rate:
            raise InputError(f"{named} runs past the end of the audio")

    with blaming(reader.name):
        sample = Sample.of_blocks(_joined(inside(), reader.rate), reader.rate)
        heard = listener.finish()
        frames = slice(round(start / reader.rate / heard.frame_s), round(stop / reader.rate / heard.frame_s))
        is_music = music.covered(music.foreground(heard), heard)
        for kind, share in ("music", is_music), ("speech", heard.speech_share * heard.is_speech):
            if heard.power[frames] @ share[frames] > _MOST_SPEECH * heard.power[frames].sum():
                advice = _better_stretch(heard, is_music, first_s)
                raise InputError(f"{named} holds {kind}, which would be removed as noise: {advice}")
    return sample


def _joined(pieces: Iterable[Array], rate: int) -> Iterator[Array]:
    """Pieces of a second or more, since a sample is measured on whole frames of each."""
    waiting: list[Array] = []
    for piece in pieces:
        waiting += [piece] if piece.size else []
        if sum(each.shape[1] for each in waiting) >= 2 * rate:
            yield np.concatenate(waiting, 1)
            waiting = []
    if waiting:
        yield np.concatenate(waiting, 1)


def _better_stretch(heard: Heard, is_music: Array, first_s: float) -> str:
    is_free = (heard.speech < 0.3) & ~is_music & (heard.power > 0)
    runs = np.flatnonzero(np.diff(is_free, prepend=False, append=False)).reshape(-1, 2) * heard.frame_s
    start, stop = max(runs.tolist(), key=lambda run: run[1] - run[0], default=(0, 0))
    start, stop = math.ceil(10 * (start + first_s) + 0.5) / 10, math.floor(10 * (stop + first_s) - 0.5) / 10
    if stop - start < _SUGGESTED_S[0]:
        return "there is no pause near it, so leave the option out"
    return f"try {start:g}:{min(stop, start + _SUGGESTED_S[1]):g}"
