import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

from tests.signals import RATE, speech, with_noise
from unhiss.framing import Framer, make_grid
from unhiss.neural.features import BANDS, BINS, HOP, LINES, SHORT_TERM, SPREAD, TOP_EDGES, Features


def spectra_of(samples):
    return Framer(make_grid(RATE)).analyse(samples[: len(samples) // HOP * HOP].astype(np.float32))


SPECTRA = spectra_of(with_noise(speech(1.5), 10))


def plain_features(spectra):
    pool = (SPREAD / SPREAD.sum(1, keepdims=True)).T.astype(float)
    x = spectra.astype(complex)
    wide, before = np.pad(x, ((0, 0), (1, 1))), np.pad(x, ((1, 0), (0, 0)))[:-1]
    left, right = wide[:, :-2], wide[:, 2:]
    power = abs(x) ** 2 @ pool
    floor = 1e-8 * power.mean(1, keepdims=True)
    power += floor

    levels, noise, stuck, mean = [], 0, 0, 0
    for t, p in enumerate(power):
        if t < 5:
            noise = noise + (p - noise) / (t + 1)
        else:
            present = expit(0.9693 * p / noise - 3.485)
            stuck = stuck + 0.1 * (present - stuck)
            noise = noise + 0.2 * (1 - np.where(stuck > 0.99, np.minimum(present, 0.99), present)) * (
                p - noise
            )
        mean = mean + max(1 / (t + 1), 0.016) * (np.log(p) - mean)
        levels.append(np.stack([np.log(p / noise), np.log(p) - mean, np.log(p) - mean.mean()], -1))

    across = (abs(x) ** 2 + (abs(left) ** 2 + abs(right) ** 2) / 2) @ SPREAD.T + floor
    along = (abs(x) ** 2 + abs(before) ** 2) @ SPREAD.T + floor
    advance = (-1.0) ** np.arange(BINS) * x * before.conj() @ SPREAD.T / along
    steady, early = (x * (left + right).conj()).real, (x * (left - right).conj()).imag
    phases = 2 * np.stack(
        [steady @ SPREAD.T / across, early @ SPREAD.T / across, advance.real, advance.imag], -1
    )

    def around(values, margin):
        padded = np.pad(values, ((0, 0), (margin, margin), (0, 0)))
        return np.stack(
            [padded[:, 4 * b : 4 * b + 4 + 2 * margin].reshape(len(x), -1) for b in range(BANDS)], 1
        )

    return np.concatenate([around(np.clip(np.array(levels) / 3, -5, 5), 4), around(phases, 1)], -1)


def test_kernel_matches_its_plain_twin():
    np.testing.assert_allclose(
        Features()(SPECTRA)[0][:, :BANDS, :SHORT_TERM], plain_features(SPECTRA), atol=2e-3
    )


def test_every_bin_takes_its_gain_from_lines_with_weights_of_one_in_all():
    np.testing.assert_allclose(np.ones(LINES) @ SPREAD, 1, atol=1e-6)
    np.testing.assert_array_equal(SPREAD[:88, 1:89], np.eye(88))


def test_phase_advance_gives_the_frequency_of_a_tone():
    # A quarter of a bin above bin 41 is an eighth of a turn in each hop.
    tone = np.sin(2 * np.pi * 41.25 / 512 * np.arange(RATE))
    cosine, sine = Features()(spectra_of(tone))[0][20, 10, 36:60].reshape(6, 4)[1, 2:]
    assert (cosine, sine) == pytest.approx((0.7071, 0.7071), abs=1e-3)


@given(st.floats(-6, 6))
def test_level_is_invisible(exponent):
    scaled = SPECTRA * np.float32(10**exponent)
    np.testing.assert_allclose(Features()(scaled)[0], Features()(SPECTRA)[0], atol=1e-3)


@given(st.integers(0, len(SPECTRA)), st.integers(0, 30))
def test_a_split_or_a_mute_changes_nothing(at, silent):
    features = Features()
    first, _ = features(SPECTRA[:at])
    second, heard = features(np.concatenate([np.zeros((silent, BINS), np.complex64), SPECTRA[at:]]))
    assert heard.tolist() == [False] * silent + [True] * (len(SPECTRA) - at)
    joined, whole = np.concatenate([first, second]), Features()(SPECTRA)[0]
    if silent:  # there is no phase to advance from
        joined[at : at + 1, :, 36:] = whole[at : at + 1, :, 36:]
        np.testing.assert_allclose(joined[..., 61], whole[..., 61], atol=0.05)
        joined[..., 61] = whole[..., 61]
    np.testing.assert_array_equal(joined, whole)


def test_missing_bins_are_empty_ones():
    narrow = SPECTRA[:, :129].copy()
    np.testing.assert_array_equal(Features()(narrow)[0], Features()(np.pad(narrow, ((0, 0), (0, 128))))[0])


def test_history_tells_a_buzz_that_has_lasted_from_a_new_note():
    tone = np.sin(2 * np.pi * 41.25 / 512 * np.arange(8 * RATE))
    hiss = 0.01 * np.random.default_rng(0).standard_normal(len(tone))
    old, new = (
        Features()(spectra_of(hiss + tone * (np.arange(len(tone)) > start)))[0][-1, 10, 60:]
        for start in (0, 7.5 * RATE)
    )
    assert old[0] < 0.5 < 1.5 < new[0] and new[1] < 0.5 < 1.9 < old[1]
    assert old[3] == pytest.approx(np.exp(-499 / 188))


def test_a_beep_above_8_khz_shows_in_its_top_line():
    samples = 0.001 * np.random.default_rng(0).standard_normal(48 * 768)
    samples[-1536:] += np.sin(2 * np.pi * 11000 / 48000 * np.arange(1536))
    top = Features()(Framer(make_grid(48000)).analyse(samples.astype(np.float32)))[0][-1, BANDS:]
    over_noise = top[:, :36].reshape(8, 12, 3)[:, 4:8, 0].ravel()
    assert over_noise.argmax() == np.searchsorted(TOP_EDGES, 11000 / 31.25) - 1 and over_noise.max() > 4
