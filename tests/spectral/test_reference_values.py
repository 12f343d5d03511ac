"""Our parts against the outputs of VOICEBOX, and of Loizou's and Cohen's code."""

import numpy as np
import pytest

from unhiss import gains, noise, snr
from unhiss.framing import make_grid
from unhiss.gain_method import Estimate
from unhiss.spectral.gains.table import tabulate

HALF_OVERLAP, QUARTER_HOP = make_grid(8000), make_grid(8000, 0.032, 4)


@pytest.fixture(scope="module")
def reference(shared_audio):
    return dict(np.load(shared_audio.parent / "reference" / "reference.npz"))


def differences_db(ours, theirs, per_decade=10):
    """The median and the 95th percentile."""
    return np.percentile(np.abs(per_decade * np.log10(ours / theirs)), [50, 95])


def test_speech_presence_tracker(reference):
    power = reference["power"][::2].copy()
    ours = noise.SpeechPresence().follow(HALF_OVERLAP, power[:5].mean(0) / 2)(power)
    assert differences_db(ours, reference["noise_voicebox_estnoiseg"])[1] < 0.04


def test_minimum_statistics(reference):
    power = reference["power"][::2].copy()
    ours = noise.MinimumStatistics().follow(HALF_OVERLAP, power[0].copy())(power[1:])
    median, high = differences_db(ours[125:], reference["noise_voicebox_estnoisem"][126:])
    assert median < 0.1 and high < 0.8


@pytest.mark.parametrize(
    ("tracker", "name", "most_db"),
    [(noise.MCRA(), "noise_loizou_mcra_smoothed", 2.1), (noise.IMCRA(), "noise_cohen_imcra", 0.6)],
)
def test_minima_controlled_trackers(reference, tracker, name, most_db):
    ours = tracker.start(QUARTER_HOP)(reference["power"])
    median, high = differences_db(ours[251:], reference[name][250:-1])
    assert median < 0.01 and high < most_db


@pytest.mark.parametrize(
    ("rule", "name"), [(gains.SpectralAmplitude(), "stsa"), (gains.LogSpectralAmplitude(), "lsa")]
)
def test_the_decision_directed_recursion(reference, rule, name):
    power, level = reference["ssubmmse_power"], reference["ssubmmse_noise"]
    estimate = Estimate(power=power, noise=level, gamma=power / level)
    snr.DecisionDirected().start(HALF_OVERLAP, tabulate(rule))(estimate)
    median, high = differences_db(estimate.gain, np.minimum(reference[f"ssubmmse_gain_{name}"], 1), 20)
    assert median < 0.02 and high < 0.1


def test_rules_at_loizous_points(reference):
    rules = {
        "mmse": gains.SpectralAmplitude(),
        "logmmse": gains.LogSpectralAmplitude(),
        "weuclid_m1": gains.WeightedEuclidean(weight=-1),
        "weuclid_m05": gains.WeightedEuclidean(weight=-0.5),
        "wcosh_m05": gains.WeightedCosh(weight=-0.5),
    }
    for name, rule in rules.items():
        xi, gamma, theirs = reference[f"points_loizou_{name}"].astype(float)
        assert np.abs(20 * np.log10(rule(xi, gamma) / theirs)).max() < 0.03


def test_the_generalized_gamma_rule_on_delfts_grid(reference):
    xi, gamma = (10 ** (reference[f"grid_{name}_db"].astype(float) / 10) for name in ("xi", "gamma"))
    ours = gains.GeneralizedGamma(shape=0.3)(*np.meshgrid(xi, gamma, indexing="ij"))
    assert np.abs(20 * np.log10(ours / reference["grid_delft_gamma2_nu03"])).max() < 0.03
