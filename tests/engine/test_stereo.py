import numpy as np
import pytest

import unhiss
from tests.neural.voices import kept_db
from tests.signals import RATE, at_level, level_db, speech, white
from unhiss.engine import recording

methods = pytest.mark.parametrize("method", ["neural-offline", "neural", "statistical"])
WOMAN, MAN = (at_level(speech(3, voice=voice), 0.1) for voice in ("woman", "man"))
PAUSE = np.zeros(3 * RATE, np.float32)


@methods
@pytest.mark.parametrize("right", [np.r_[PAUSE, MAN], np.r_[PAUSE, PAUSE]], ids=["a talker", "a fan"])
def test_unrelated_channels_are_each_cleaned_as_if_alone(method, right):
    audio = np.stack([np.r_[WOMAN, PAUSE], right], 1) + white((6 * RATE, 2), 0.01)
    linked, alone = (unhiss.enhance(audio, RATE, method, independent_channels=each) for each in (False, True))
    for side, pause in (1, slice(RATE // 2, 3 * RATE - 2000)), (0, slice(3 * RATE + 8000, None)):
        assert level_db(linked[pause, side]) < level_db(alone[pause, side]) + 2


@methods
@pytest.mark.parametrize(("pan_db", "delay"), [(-15, 0), (-6, 20)], ids=["panned", "spaced"])
def test_one_voice_on_both_channels_stays_put(method, pan_db, delay):
    voice = np.r_[PAUSE[:RATE], WOMAN, MAN]
    clean = np.stack([voice, np.roll(voice, delay) * 10 ** (pan_db / 20)], 1).astype(np.float32)
    out = unhiss.enhance(clean + white(clean.shape, 0.02), RATE, method)
    for part in slice(RATE, 2 * RATE), slice(2 * RATE, None):
        assert abs(kept_db(clean[part, 0], out[part, 0]) - kept_db(clean[part, 1], out[part, 1])) < 0.5


def test_a_stereo_stream_gives_the_samples_of_the_array():
    audio = np.stack([np.r_[WOMAN, MAN], np.r_[0.5 * WOMAN, WOMAN]], 1) + white((6 * RATE, 2), 0.01)
    stream = unhiss.Stream(RATE, 2, "statistical")
    out = np.concatenate([*map(stream.process, np.array_split(audio, 77)), stream.flush()])[stream.latency :]
    np.testing.assert_allclose(out, unhiss.enhance(audio, RATE, "statistical"), atol=1e-4)


def test_twin_channels_are_enhanced_once(monkeypatch):
    mono, widths, driver = WOMAN + white(3 * RATE, 0.01), [], recording.Driver
    monkeypatch.setattr(
        recording, "Driver", lambda *given, **more: widths.append(given[2]) or driver(*given, **more)
    )
    twins = np.stack([mono, mono], 1)
    np.testing.assert_array_equal(unhiss.enhance(twins, RATE)[:, 1], unhiss.enhance(mono, RATE))
    twins[-1, 1] += 0.1
    unhiss.enhance(twins, RATE)
    assert widths == [1, 1, 2]
