"""Lays out the public test sets as the benchmarks expect them. The benchmarks' page says where they are.

    python tools/lay_out_test_sets.py OUT [--voicebank DIR] [--dns DIR] [--noizeus DIR]
        [--rooms DIR] [--real DIR]

Each DIR is a download, unpacked. Then set UNHISS_AUDIO to OUT.
"""

import re
from pathlib import Path

import click
import soundfile
import soxr

FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


def put(source, target, rate=None):
    samples, own_rate = soundfile.read(source, always_2d=True)
    target.parent.mkdir(parents=True, exist_ok=True)
    samples = soxr.resample(samples[:, 0], own_rate, rate or own_rate)
    soundfile.write(target.with_name(f"{target.name}.flac"), samples.clip(-1, 1), rate or own_rate)


def put_pairs(folder, pairs, rate=None):
    for name, clean, noisy in pairs:
        put(clean, folder / "clean" / name, rate)
        put(noisy, folder / "noisy" / name, rate)


def found(folder, pattern):
    if not (paths := sorted(folder.rglob(pattern))):
        raise click.ClickException(f"{folder} holds no {pattern}")
    return paths


def voicebank(source, out):
    clean = {path.stem: path for path in found(source, "clean_testset_wav/*.wav")}
    pairs = [(path.stem, clean[path.stem], path) for path in found(source, "noisy_testset_wav/*.wav")]
    put_pairs(out / "vbdemand", pairs[::7], 16000)
    put_pairs(out / "vb48", pairs[:: -(-len(pairs) // 6)])
    texts = {path.stem: path.read_text("utf-8").strip() for path in found(source, "testset_txt/*.txt")}
    (out / "vbdemand/transcripts.tsv").write_text(
        "".join(f"{name}\t{texts[name]}\n" for name, *_ in pairs[::7]), "utf-8"
    )


def dns(source, out):
    clean, noisy = (
        {int(path.stem.rpartition("_")[2]): path for path in found(source, f"no_reverb/{side}/*fileid_*.wav")}
        for side in ("clean", "noisy")
    )
    put_pairs(
        out / "dns", [(f"fileid_{number}", clean[number], noisy[number]) for number in sorted(noisy)[::5]]
    )


def noizeus(source, out):
    clean, pairs = {path.stem: path for path in found(source, "sp[0-9][0-9].wav")}, []
    for sentence, path in clean.items():
        put(path, out / "noizeus-paper/clean" / sentence)
    for path in found(source, "sp*_sn*.wav"):
        sentence, noise, snr = re.fullmatch(r"(sp\d\d)_(\w+)_sn(\d+)", path.stem).groups()
        pairs.append((f"{noise}_{snr}_{sentence}", clean[sentence], path))
        if noise in ("babble", "car"):
            put(path, out / f"noizeus-paper/{noise}_{snr}" / sentence)
    put_pairs(out / "noizeus", sorted(pairs)[::7])


@click.command(help=__doc__)
@click.argument("out", type=click.Path(path_type=Path))
@click.option("--voicebank", type=FOLDER)
@click.option("--dns", type=FOLDER)
@click.option("--noizeus", type=FOLDER)
@click.option("--rooms", type=FOLDER, help="Impulse responses, all of which are taken.")
@click.option("--real", type=FOLDER, help="Recordings with no reference, all of which are taken.")
def main(out, rooms, real, **paired):
    for lay_out in voicebank, dns, noizeus:
        if source := paired[lay_out.__name__]:
            lay_out(source, out / "eval")
    for name, source in ("rir", rooms), ("real", real):
        for path in found(source, "*.wav") if source else []:
            put(path, out / "eval" / name / path.stem)


if __name__ == "__main__":
    main()
