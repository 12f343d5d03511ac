"""The tables of docs/reference/reverberation.md: `wpe` against nara_wpe, and the gains in measured rooms.

Run ``python -m benchmarks.quality.reverb``. It takes about a minute.
"""

import numpy as np
from nara_wpe import utils as nara_utils
from nara_wpe import wpe as nara

import unhiss
from benchmarks.common import sets
from benchmarks.common.measure import cpu_seconds, table
from benchmarks.common.rooms import RATE, in_room, rooms
from unhiss import metrics
from unhiss.framing import Framer, make_grid

METHODS = ("late-reverb", "wpe", "envelope")


def nara_from_samples(samples, taps):
    spectra = nara_utils.stft(samples, size=512, shift=128).T[:, None]
    return nara_utils.istft(nara.wpe_v8(spectra, taps=taps)[:, 0].T, size=512, shift=128)


def against_nara(samples):
    spectra = Framer(make_grid(RATE, hops_per_frame=4)).analyse(samples)
    theirs = np.ascontiguousarray(spectra.T[:, None])
    seconds = len(samples) / RATE
    for taps in (10, 31):
        expected = nara.wpe_v8(theirs.astype(complex), taps=taps)[:, 0].T
        error = np.linalg.norm(unhiss.reverb.dereverberate(spectra, taps=taps) - expected)
        difference = f"{20 * np.log10(error / np.linalg.norm(expected)):.0f} dB"
        for label, ours, other, note in (
            (
                "spectra",
                lambda taps=taps: unhiss.reverb.dereverberate(spectra, taps=taps),
                lambda taps=taps: nara.wpe_v8(theirs, taps=taps),
                difference,
            ),
            (
                "samples",
                lambda taps=taps: unhiss.enhance(samples, RATE, "wpe", filter_s=taps * 0.008),
                lambda taps=taps: nara_from_samples(samples, taps),
                "",
            ),
        ):
            fast, slow = (seconds / each for each in cpu_seconds(ours, other, rounds=3))
            yield taps, label, f"{fast:.0f}", f"{slow:.0f}", f"{fast / slow:.1f}", note


def gains(groups):
    for method in (None, *METHODS):
        cells = []
        for cases in groups.values():
            outputs = [(dry, unhiss.enhance(wet, RATE, method) if method else wet) for dry, wet in cases]
            stoi, snr = np.mean(
                [[metrics.stoi(*pair, RATE), metrics.fwsegsnr(*pair, RATE)] for pair in outputs], 0
            )
            cells.append(f"{stoi:.3f} / {snr:.2f}")
        yield f"`{method}`" if method else "unprocessed", *cells


def main():
    responses = list(rooms())
    sentences = [pair.clean for pair in sets.pairs("vbdemand")]
    passages = [np.concatenate(sentences[at : at + 10])[: 20 * RATE] for at in range(0, 70, 10)]
    header = ["Taps", "Input", "unhiss", "nara_wpe", "Ratio", "Difference"]
    table("Seconds of audio per CPU second", header, against_nara(in_room(passages[0], responses[0])))
    groups = {
        label: [(dry, in_room(dry, responses[n % len(responses)])) for n, dry in enumerate(speech)]
        for label, speech in (("Single sentences", sentences[::4][:28]), ("20 s passages", passages))
    }
    table("STOI / fwSNRseg", ["Method", *groups], gains(groups))


if __name__ == "__main__":
    main()
