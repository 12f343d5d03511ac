"""Lays out the audio that the shipped networks are trained on. The model card has the whole recipe.

    python tools/prepare_training.py CLONES AUDIO OUT

CLONES holds a clone, named OWNER+NAME, of each repository in tools/speech.tsv.xz; a missing one is cloned.
AUDIO holds the folders speech, noise, noise48, events48, music48 and rooms48. OUT gets speech, expressive,
noise and rooms. Run again, it does only what is missing.
"""

import csv
import lzma
import shutil
import subprocess
import sys
from pathlib import Path

import unhiss

LIST = Path(__file__).with_name("speech.tsv.xz")
EXPRESSIVE = ("super-dialogue", "vocobox")
STUDIO = (*EXPRESSIVE, "vctk")
CLEANING_DB, PIECES_PER_SOURCE = 24, 6


def clone_of(repository, clones):
    folder = clones / repository.replace("/", "+")
    if not folder.exists():
        subprocess.run(["git", "clone", "--bare", f"https://github.com/{repository}", folder], check=True)
    return folder / "repo" if (folder / "repo").exists() else folder


def gather(clones, out):
    """A file is named by git's hash of its content, so the copy is exact wherever it lies in the history."""
    with lzma.open(LIST, "rt", encoding="utf-8") as rows:
        for row in csv.DictReader(rows, delimiter="\t"):
            corpus, talker, name = row["path"].split("/")
            kinds = ["speech" if corpus in STUDIO else "uncleaned", *["expressive"] * (corpus in EXPRESSIVE)]
            for target in (out / kind / f"{corpus}-{talker}" / name for kind in kinds):
                if not target.exists():
                    words = [
                        "git",
                        "-C",
                        clone_of(row["repository"], clones),
                        "cat-file",
                        "blob",
                        row["blob"],
                    ]
                    target.parent.mkdir(parents=True, exist_ok=True)
                    target.write_bytes(subprocess.run(words, stdout=subprocess.PIPE, check=True).stdout)


def main(clones, audio, out):
    gather(clones, out)
    shutil.copytree(audio / "speech", out / "uncleaned", dirs_exist_ok=True)
    # The network learns to keep whatever the speech holds, so its own hiss is taken out first.
    options = {"max_attenuation_db": CLEANING_DB, "music": "remove", "format": "wav", "mono": True}
    print(unhiss.enhance_files(out / "uncleaned", out / "speech", **options))
    for folder in "noise", "noise48":  # where a name is in both, the second is the same recording at 48 kHz
        shutil.copytree(audio / folder, out / "noise", dirs_exist_ok=True)
    for path in (audio / "events48").iterdir():
        shutil.copy(path, out / "noise" / f"events-{path.name}")
    # A folder counts as one source, which keeps music to a small share of the draws.
    for index, path in enumerate(sorted((audio / "music48").iterdir())):
        (folder := out / "noise" / f"music-{index // PIECES_PER_SOURCE}").mkdir(exist_ok=True)
        shutil.copy(path, folder)
    shutil.copytree(audio / "rooms48", out / "rooms", dirs_exist_ok=True)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
