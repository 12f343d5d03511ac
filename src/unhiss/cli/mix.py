"""`unhiss mix`: test material from clean speech and noise."""

import contextlib
import math
import os
from pathlib import Path

import click

from unhiss.cli.common import overwrite_option, say
from unhiss.errors import InputError

_FILE = click.Path(dir_okay=False, path_type=Path)
_MOST_SAMPLES = 30 * 60 * 48_000 * 2  # mixing holds several copies


@click.command("mix")
@click.argument("speech", type=_FILE)
@click.argument("noise", type=_FILE)
@click.option(
    "--snr", "snr_db", type=float, required=True, metavar="DB", help="The SNR while speech is active."
)
@click.option("--output", "-o", type=_FILE, required=True, help="The mixture.")
@click.option("--clean-output", type=_FILE, help="Also write the speech at its level in the mixture.")
@click.option("--seed", type=click.IntRange(0), default=0, metavar="N", help="Picks the stretch of noise.")
@overwrite_option
def command(
    speech: Path,
    noise: Path,
    snr_db: float,
    output: Path,
    clean_output: Path | None,
    seed: int,
    overwrite: bool,
) -> None:
    """Add noise to speech at a chosen SNR.

    NOISE is a file at any rate, or one of white, pink and brown. A short file is repeated. The mixture has
    the speech's rate, channels and length, and is turned down if it would clip.
    """
    import numpy as np
    import soxr

    from unhiss import audio
    from unhiss.base.failures import blaming
    from unhiss.base.protection import refuse_inputs
    from unhiss.base.staging import staged
    from unhiss.evaluation.loading import load
    from unhiss.evaluation.mixing import NOISE_COLOURS, mix

    targets = [output, *filter(None, [clean_output])]
    refuse_inputs(targets, [speech, noise])
    if clean_output and os.path.realpath(output) == os.path.realpath(clean_output):
        raise InputError(f"{output}: cannot be both the mixture and the clean speech")
    with contextlib.ExitStack() as both_or_neither:
        # Staged first, so that an output that cannot be written is refused before the work.
        partials = [both_or_neither.enter_context(staged(each, overwrite=overwrite)) for each in targets]
        voice, sound = load(speech, _MOST_SAMPLES)
        background: str | np.ndarray = str(noise)
        if str(noise) not in NOISE_COLOURS or noise.exists():
            background, form = load(noise, _MOST_SAMPLES)
            if form.rate != sound.rate:
                background = soxr.resample(background, form.rate, sound.rate)
        with blaming(f"{speech} + {noise}"):
            mixture = mix(voice, background, sound.rate, snr_db, seed=seed)
        for partial, target, samples in zip(partials, targets, (mixture.noisy, mixture.clean), strict=False):
            with blaming(target, instead_of=partial):
                blocks = np.array_split(samples, math.ceil(len(samples) / sound.rate))
                audio.write_blocks(partial, blocks, sound, overwrite=True)
    if mixture.gain < 1:
        advice = "" if clean_output else ": to score it, write a reference at that level with --clean-output"
        say(f"{output} was turned down by {-20 * math.log10(mixture.gain):.1f} dB so as not to clip{advice}")
