"""Speech in measured rooms."""

import numpy as np
import scipy.signal
import soundfile
import soxr

from benchmarks.common import sets

RATE = 16000


def rooms():
    """Each response from its direct sound on, so that the dry speech is an aligned reference."""
    for path in sorted(sets.folder("rir").iterdir()):
        response, rate = soundfile.read(path)
        response = soxr.resample(response, rate, RATE)
        yield response[np.abs(response).argmax() :] / response[np.abs(response).argmax()]


def in_room(speech, response):
    return scipy.signal.fftconvolve(speech, response)[: len(speech)].astype(np.float32)


def far_talker(length, index, rms):
    """Someone from the dns set, in one of the rooms."""
    talkers, responses = sorted(sets.folder("dns/clean").iterdir()), list(rooms())
    speech = np.resize(soundfile.read(talkers[index % len(talkers)])[0], length)
    wet = in_room(speech, responses[index % len(responses)])
    return wet * np.float32(rms / wet.std())
