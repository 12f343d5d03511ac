import pickle
import sys

import numpy as np
import pesq
import pystoi
import pytest
import scipy.linalg
import soundfile
import soxr
from hypothesis import given
from hypothesis import strategies as st

from tests.signals import RATE, band, speech, white, with_noise
from unhiss import InputError, metrics
from unhiss.evaluation.metrics import perceptual

CLEAN = speech(2) + white(2 * RATE, 1e-4, seed=9)
NOISY = with_noise(CLEAN, 15)
OWN = ["si_sdr", "snr", "segsnr", "fwsegsnr", "wss", "llr", "itakura_saito", "lsd"]


def frame_by_frame(clean, enhanced, rate):
    """The five measures of Hu & Loizou (2008), as plainly as they can be written."""
    size = round(0.03 * rate)
    hop, fft_size, order = size // 4, 2 ** int(np.ceil(np.log2(2 * size))), 10 if rate < 10000 else 16
    window = 0.5 * (1 - np.cos(2 * np.pi * np.arange(1, size + 1) / (size + 1)))
    filters, centre = [], 50
    for _ in range(25):
        width = max(70, 0.537025 * centre**0.79)
        offsets = (np.arange(fft_size // 2) - centre * fft_size // rate) / (width * fft_size / rate)
        shape = 70 / width * np.exp(-11 * offsets**2)
        filters.append(shape * (shape > np.exp(-30 / 4.606)))
        centre += width

    def weights(level):
        for i in range(24):
            n = i
            if level[i + 1] > level[i]:
                while n < 24 and level[n + 1] > level[n]:
                    n += 1
                peak = level[n - 1]
            else:
                while n >= 0 and level[n + 1] <= level[n]:
                    n -= 1
                peak = level[n + 1]
            yield 20 / (20 + level.max() - level[i]) / (1 + peak - level[i])

    def describe(frame):
        magnitude = np.abs(np.fft.rfft(frame, fft_size))[:-1]
        lags = np.correlate(frame, frame, "full")[size - 1 : size + order]
        whitening = np.r_[1, -scipy.linalg.solve_toeplitz(lags[:-1], lags[1:])]
        return filters @ magnitude / magnitude.sum(), 10 * np.log10(filters @ magnitude**2), lags, whitening

    rows = []
    for start in hop * np.arange((len(clean) - size) // hop):
        s, e = (window * each[start : start + size] for each in (clean, enhanced))
        (share, level, lags, a), (e_share, e_level, e_lags, e_a) = describe(s), describe(e)
        ratio = (e_a @ scipy.linalg.toeplitz(lags) @ e_a) / (lags @ a)
        gains = (lags @ a) / (e_lags @ e_a)
        weight = np.add(list(weights(level)), list(weights(e_level)))
        rows.append(
            [
                np.clip(10 * np.log10(s @ s / ((s - e) @ (s - e))), -10, 35),
                np.clip(np.average(20 * np.log10(share / abs(share - e_share)), weights=share**0.2), -10, 35),
                np.average((np.diff(level) - np.diff(e_level)) ** 2, weights=weight),
                min(np.log(ratio), 2),
                min(gains * ratio - np.log(gains) - 1, 100),
            ]
        )
    kept = np.sort(rows, 0)[: round(0.95 * len(rows))]
    names = "segsnr", "fwsegsnr", "wss", "llr", "itakura_saito"
    return dict(zip(names, [*np.mean(rows, 0)[:2], *kept.mean(0)[2:]], strict=True))


@pytest.mark.parametrize("rate", [8000, 16000, 22050, 48000])
def test_vectorised_metrics_equal_the_plain_ones(rate):
    clean = with_noise(speech(0.7, rate), 40, seed=3)
    noisy = 0.8 * with_noise(clean, 15)
    expected = frame_by_frame(clean, noisy, rate)
    assert metrics.evaluate(clean, noisy, rate, expected) == pytest.approx(expected, abs=1e-3)


def test_values_equal_those_of_the_standard_port():
    """From pysepm-evo 0.1.1 on the same samples, with its values put through the composites' formulas."""
    expected = {
        "segsnr": 10.215,
        "fwsegsnr": 6.7335,
        "wss": 19.6139,
        "llr": 1.6325,
        "csig": 1.4254,
        "cbak": 2.7039,
        "covl": 1.3103,
    }
    assert metrics.evaluate(CLEAN, NOISY, RATE, expected) == pytest.approx(expected, abs=1e-3)


def test_voicebank_demand_is_near_its_published_scores(shared_audio):
    """Every 21st file, against the whole set's figures in Pascual, Bonafonte & Serrà (2017)."""
    published = {"pesq": 1.97, "csig": 3.35, "cbak": 2.44, "covl": 2.63}
    folder, rows = shared_audio / "eval" / "vbdemand", []
    for path in sorted((folder / "clean").iterdir())[::3]:
        clean, noisy = (soundfile.read(folder / kind / path.name)[0] for kind in ("clean", "noisy"))
        rows.append(list(metrics.evaluate(clean, noisy, RATE, published).values()))
    assert np.mean(rows, 0) == pytest.approx(list(published.values()), abs=0.15)


def test_identical_signals_get_the_best_values():
    clean = speech(2, lead_s=0.3)
    best = {"snr": 150, "si_sdr": 150, "fwsegsnr": 35, "wss": 0, "llr": 0, "lsd": 0, "stoi": 1, "csig": 5}
    assert metrics.evaluate(clean, clean, RATE, best) == pytest.approx(best, abs=1e-4)


def test_half_the_level_has_known_values():
    hiss = white(RATE, 0.1)
    known = {
        "snr": 6.0206,
        "segsnr": 6.0206,
        "fwsegsnr": 35,
        "wss": 0,
        "llr": 0,
        "itakura_saito": 3 - np.log(4),
    }
    assert metrics.evaluate(hiss, hiss / 2, RATE, known) == pytest.approx(known, abs=1e-3)
    assert metrics.lsd(hiss, hiss / 2, RATE) == pytest.approx(6.02, abs=0.01)


def test_lsd_ignores_what_lies_50_db_down():
    tone = np.sin(np.arange(RATE) / 3)
    assert metrics.lsd(tone, tone + white(RATE, 1e-4), RATE) < 0.01
    assert metrics.lsd(tone, tone + white(RATE, 0.1), RATE) > 5


@given(st.floats(-10, 30), st.floats(0.01, 100))
def test_si_sdr_is_the_snr_at_any_scale(snr_db, scale):
    noisy = with_noise(CLEAN, snr_db)
    assert metrics.snr(CLEAN, noisy, RATE) == pytest.approx(snr_db, abs=0.1)
    # Noise that happens to correlate with the speech would count as speech.
    clean = CLEAN - CLEAN.mean(dtype=float)
    noise = noisy - CLEAN - np.mean(noisy - CLEAN)
    noise -= clean * (noise @ clean) / (clean @ clean)
    expected = 10 * np.log10((clean @ clean) / (noise @ noise))
    assert metrics.si_sdr(clean, scale * (clean + noise), RATE) == pytest.approx(expected, abs=0.01)


@given(st.integers(0, 1500), st.sampled_from([8000, 11025, 44100]), st.integers(0, 1500))
def test_each_metric_is_finite_or_has_a_reason(length, rate, muted):
    clean, enhanced = white(length + 1, 0.1), white(length + 1, 0.1, seed=1)
    clean[1:muted] = enhanced[muted // 2 :] = 0
    with np.errstate(divide="raise", invalid="raise"):
        scores = metrics.evaluate(clean, enhanced, rate)
    assert np.isfinite(list(scores.values())).all()
    assert sorted([*scores, *scores.skipped]) == sorted(metrics.METRICS)


def test_integers_score_like_floats():
    clean, noisy = (np.round(each * 2**14).astype(np.int16) for each in (CLEAN, NOISY))
    expected = metrics.evaluate(clean / 2**15, noisy / 2**15, RATE, OWN)
    assert metrics.evaluate(clean, noisy, RATE, OWN) == pytest.approx(expected, abs=1e-3)


def test_channels_are_averaged_without_those_that_are_silent():
    clean = np.stack([CLEAN, -CLEAN, 0 * CLEAN], 1)
    noisy = np.stack([with_noise(CLEAN, 0), with_noise(-CLEAN, 10), NOISY], 1)
    assert metrics.snr(clean, noisy, RATE) == pytest.approx(5, abs=0.1)


def test_pesq_and_stoi_are_their_packages():
    assert metrics.pesq(CLEAN, NOISY, RATE) == pesq.pesq(RATE, CLEAN, NOISY, "wb")
    assert metrics.stoi(CLEAN, NOISY, RATE) == pytest.approx(pystoi.stoi(CLEAN, NOISY, RATE))


def test_narrow_band_composites_use_raw_pesq():
    clean, noisy = (soxr.resample(each, RATE, 8000) for each in (CLEAN, NOISY))
    scores = metrics.evaluate(clean, noisy, 8000, ["pesq", "cbak", "wss", "segsnr"])
    raw = (scores["cbak"] - 1.634 + 0.007 * scores["wss"] - 0.063 * scores["segsnr"]) / 0.478
    assert scores["pesq"] == pesq.pesq(8000, clean, noisy, "nb")
    assert scores["pesq"] == pytest.approx(0.999 + 4 / (1 + np.exp(4.6607 - 1.4945 * raw)))


def test_pesq_and_composites_are_taken_at_16_khz():
    low = [band(each, RATE, 0, 7000) + white(len(each), 1e-3) for each in (CLEAN, NOISY)]
    high = [soxr.resample(each, RATE, 48000) for each in low]
    expected = metrics.evaluate(*low, RATE, ["pesq", "cbak"])
    assert metrics.evaluate(*high, 48000, expected) == pytest.approx(expected, abs=0.03)


def test_pesq_survives_more_utterances_than_its_code_can_hold():
    word = np.pad(speech(0.3, 8000), (0, 2400))
    few, many = np.tile(word, 12), np.tile(word, 66)
    expected = metrics.pesq(few, with_noise(few, 20), 8000)
    assert not perceptual._fits_pesq(many, 8000)
    assert metrics.pesq(many, with_noise(many, 20), 8000) == pytest.approx(expected, abs=0.1)


def test_ordinary_long_speech_is_not_cut():
    assert perceptual._fits_pesq(speech(35), RATE)


def test_short_and_silent_clips_have_reasons_for_values():
    short = metrics.evaluate(CLEAN[:3000], NOISY[:3000], RATE)
    assert list(short) == OWN
    assert all("too short" in reason for reason in short.skipped.values())
    mute = metrics.evaluate(CLEAN, 0 * CLEAN, RATE)
    assert list(mute) == ["snr", "segsnr", "lsd"]
    assert all("silent" in reason for reason in mute.skipped.values())


@pytest.mark.parametrize(
    ("clean", "enhanced", "rate", "message"),
    [
        (CLEAN, NOISY[1:], RATE, "shape"),
        (0 * CLEAN, NOISY, RATE, "reference is silent"),
        (CLEAN[:0], NOISY[:0], RATE, "no samples"),
        (CLEAN, NOISY + np.nan, RATE, "enhanced signal: sample 0 is nan"),
        (CLEAN, NOISY, 100, "sample rate"),
        (CLEAN[None], NOISY[None], RATE, "32000 channels"),
    ],
)
def test_unusable_input_is_refused(clean, enhanced, rate, message):
    with pytest.raises(InputError, match=message):
        metrics.segsnr(clean, enhanced, rate)


def test_a_missing_extra_costs_only_its_metrics(monkeypatch):
    monkeypatch.setitem(sys.modules, "pesq", None)
    scores = metrics.evaluate(CLEAN, NOISY, RATE, ["csig", "snr"])
    assert list(scores) == ["snr"]
    assert ".[score]" in scores.skipped["csig"]


def test_metrics_and_scores_can_go_to_other_processes():
    scores = metrics.evaluate(CLEAN[:100], NOISY[:100], RATE, ["snr", "wss"])
    metric, copy = pickle.loads(pickle.dumps((metrics.wss, scores)))
    assert metric is metrics.wss
    assert (copy, copy.skipped) == (scores, scores.skipped)


def test_long_signals_score_the_same_in_stretches(monkeypatch):
    names = "segsnr", "wss", "llr", "lsd"
    whole = metrics.evaluate(CLEAN, NOISY, RATE, names)
    monkeypatch.setattr("unhiss.evaluation.metrics.pair._STRETCH_FRAMES", 14)
    assert metrics.evaluate(CLEAN, NOISY, RATE, names) == pytest.approx(whole, rel=1e-6)


def test_a_faint_recording_scores_like_a_loud_one():
    clean = with_noise(speech(1), 40)
    noisy, names = with_noise(clean, 10, seed=1), ["wss", "itakura_saito", "segsnr"]
    faint = metrics.evaluate(1e-6 * clean, 1e-6 * noisy, RATE, names)
    assert faint == pytest.approx(metrics.evaluate(clean, noisy, RATE, names), abs=0.01)
