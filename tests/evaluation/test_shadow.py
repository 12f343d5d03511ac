import inspect

import numpy as np
import pytest

import unhiss
from tests.signals import RATE, speech, white
from unhiss import InputError, metrics
from unhiss.evaluation.analysis import Analysis

CLEAN, NOISE = speech(3, lead_s=1), white(3 * RATE, 0.02)


def test_a_gain_of_one_half_costs_and_gains_6_db():
    half = unhiss.Spectral(gain=lambda xi, gamma: np.full_like(xi * gamma, 0.5))
    assert metrics.trade_off(CLEAN, NOISE, RATE, half) == pytest.approx((6.02, 6.02, 1), abs=0.02)


@pytest.mark.parametrize(
    "options",
    [{"method": "statistical"}, {"method": "statistical", "latency_ms": 8}, {"max_attenuation_db": 9}],
)
def test_the_parts_add_up_to_the_enhanced_mixture(options):
    voice, rest = metrics.filter_components(CLEAN[:-77], NOISE[:-77], RATE, **options)
    np.testing.assert_allclose(
        voice + rest, unhiss.enhance((CLEAN + NOISE)[:-77], RATE, **options), atol=1e-4
    )
    assert not voice[: RATE // 2].any()


def test_strength_trades_speech_for_quiet():
    gentle, strong = (
        metrics.trade_off(CLEAN, NOISE, RATE, "statistical", max_attenuation_db=db) for db in (6, 20)
    )
    assert gentle.speech_snr > strong.speech_snr
    assert gentle.noise_attenuation < 6 < strong.noise_attenuation


def test_speech_snr_counts_only_active_segments():
    voice = np.r_[white(RATE), white(RATE, 0.01)]
    assert metrics.speech_snr(voice, np.r_[0.9 * voice[:RATE], 0 * voice[RATE:]], RATE) == pytest.approx(
        20, abs=1e-3
    )


def test_musical_noise_raises_the_kurtosis_ratio():
    subtraction = unhiss.Spectral(gain=lambda xi, gamma: np.sqrt(np.maximum(1 - 2 / gamma, 0)) + 0 * xi)
    assert metrics.trade_off(CLEAN, NOISE, RATE, subtraction).kurtosis_ratio > 2
    assert metrics.kurtosis_ratio(NOISE, NOISE / 10, RATE) == pytest.approx(1, abs=1e-4)


def test_methods_without_one_gain_are_refused():
    with pytest.raises(InputError, match="one gain per bin"):
        metrics.trade_off(CLEAN, NOISE, RATE, ["statistical", "statistical"])


def test_signatures_can_be_read_though_their_types_are_imported_late():
    for function in unhiss.metrics.trade_off, unhiss.metrics.filter_components, Analysis.plot:
        assert len(inspect.signature(function).parameters) > 2
