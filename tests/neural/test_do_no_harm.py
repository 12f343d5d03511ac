import numpy as np
import pytest
from scipy.signal import butter, lfilter, sosfilt

import unhiss
from tests.neural.voices import CASES, kept_db, reverberant_room, unit
from tests.signals import RATE, level_db, snr_db, speech, white

METHODS = ["neural", "neural-offline"]
NOISE_LEVEL = 10 ** (-15 / 20)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("pole", [0, 0.95], ids=["hiss", "rumble"])
@pytest.mark.parametrize("case", CASES)
def test_the_voice_keeps_its_level(case, pole, method):
    clean, stretch, own_noise = case()
    noise = NOISE_LEVEL * unit(lfilter([1], [1, -pole], white(len(clean), seed=11)))
    out = unhiss.enhance(clean + noise + own_noise, RATE, method=method)
    assert abs(kept_db(clean[stretch], out[stretch])) < 2


@pytest.mark.parametrize("method", METHODS)
def test_in_a_room_the_direct_voice_stays_and_the_tail_goes(method):
    direct, stretch, tail = reverberant_room()
    out = unhiss.enhance(direct + tail + white(len(direct), 0.01), RATE, method)
    assert kept_db(direct[stretch], out[stretch]) > -3
    assert snr_db(direct, out) > snr_db(direct, direct + tail) + 2


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("hertz", [100, 120, 217])
def test_a_steady_buzz_stays_15_db_down_after_its_first_3_s(method, hertz):
    clean = np.concatenate([np.zeros(5 * RATE), unit(speech(3)), np.zeros(8 * RATE)])
    phase = 2 * np.pi * hertz * np.arange(len(clean)) / RATE
    buzz = NOISE_LEVEL * unit(sum(np.cos(k * phase) / k for k in range(1, 7000 // hertz)))
    seconds = unhiss.enhance(clean + buzz + white(len(clean), 0.003), RATE, method).reshape(-1, RATE)
    assert max(map(level_db, seconds[[3, *range(9, 16)]])) < -15 - 15


@pytest.mark.parametrize("method", METHODS)
def test_loud_speech_survives_gusts_of_wind(method):
    clean = unit(speech(6))
    gusts = np.exp(np.sin(np.arange(len(clean)) / 3000) + 0.5 * np.sin(np.arange(len(clean)) / 700))
    wind = 10**0.5 * unit(gusts * sosfilt(butter(2, 180, fs=RATE, output="sos"), white(len(clean))))
    frames, outs = clean.reshape(-1, 480), unhiss.enhance(clean + wind, RATE, method).reshape(-1, 480)
    kept = [kept_db(frame, out) for frame, out in zip(frames, outs, strict=True) if frame.std() > 1]
    assert np.mean(np.array(kept) < -10) < 0.05


@pytest.mark.parametrize("method", METHODS)
def test_ten_minutes_do_not_drift(method):
    clean = np.pad(unit(speech(4)), (0, 2 * RATE))
    noisy = np.tile(clean, 100) + white(100 * len(clean), NOISE_LEVEL)
    rounds = unhiss.enhance(noisy, RATE, method=method).reshape(100, -1)
    kept = np.array([kept_db(clean, each) for each in rounds])
    removed = np.array([-15 - level_db(each[-3 * RATE // 2 : -RATE // 2]) for each in rounds])
    assert np.abs(kept).max() < 1
    assert abs(kept[-10:].mean() - kept[1:11].mean()) < 0.1
    assert removed.min() > 20
    assert abs(removed[-10:].mean() - removed[1:11].mean()) < 2
