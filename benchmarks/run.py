"""Speed and quality beside the peers: python -m benchmarks.run [SECTION]..."""

import functools
import sys
import tempfile
from pathlib import Path

import click
import numpy as np
import psutil
import soundfile

import unhiss
from benchmarks.common import sets
from benchmarks.common.measure import COMMAND, cpu_seconds, noisy_speech, run_command, table
from benchmarks.common.peers import label, tool
from unhiss import metrics

OURS = ("statistical", "neural", "neural-offline")
PEERS = ("noisereduce", "pra-specsub", "afftdn", "speexdsp", "logmmse", "webrtc", "rnnoise", "deepfilternet3")
NOISEREDUCE_SCRIPT = """
import sys
class NoTorch:  # noisereduce loads torch for nothing where it is installed, which would flatter us
    def find_spec(self, name, path, target=None):
        if name == "torch":
            raise ModuleNotFoundError(name)
sys.meta_path.insert(0, NoTorch())
import noisereduce, soundfile
audio, rate = soundfile.read(sys.argv[1])
soundfile.write(sys.argv[2], noisereduce.reduce_noise(y=audio, sr=rate), rate)
"""


def scores(run, name):
    """Mean PESQ and STOI over a set."""
    outputs = ((pair, run(pair.noisy, pair.rate)) for pair in sets.pairs(name))
    return np.mean(
        [(metrics.pesq(p.clean, y, p.rate), metrics.stoi(p.clean, y, p.rate)) for p, y in outputs], axis=0
    )


def cell(pair):
    return f"{pair[0]:.2f} / {pair[1]:.3f}"


def times_real_time(run, seconds, rate, rounds=3):
    audio = noisy_speech(seconds, rate)
    run(audio[:rate], rate)
    return seconds / cpu_seconds(lambda: run(audio, rate), rounds=rounds)[0]


def feed(stream, blocks):
    for block in blocks:
        stream.process(block)


def quality():
    def row(name):
        run = tool(name)
        each = [scores(run, each) for each in sets.THREE_SETS]
        clean = [metrics.pesq(p.clean, run(p.clean, p.rate), p.rate) for p in sets.pairs("vbdemand", every=3)]
        return (
            label(name),
            *map(cell, each),
            cell(np.mean(each, 0)),
            cell(scores(run, "vb48")),
            f"{np.mean(clean):.2f}",
        )

    header = ("", *sets.THREE_SETS, "Mean", "vb48", "Clean in")
    table("Quality, PESQ / STOI", header, map(row, ("unprocessed", *PEERS, *OURS)))


def speed():
    names = [name for name in (*PEERS, *OURS) if name != "afftdn"]  # its CPU time is another process's
    speeds = {}
    for rate in (16000, 48000):
        audio = noisy_speech(20, rate)
        times = cpu_seconds(*(functools.partial(tool(name), audio, rate) for name in names), rounds=4)
        speeds[rate] = {name: 20 / seconds for name, seconds in zip(names, times, strict=True)}
    rivals = {"statistical": "webrtc", "neural": "deepfilternet3", "neural-offline": "deepfilternet3"}

    def row(name):
        rival = rivals.get(name)
        ratios = " and ".join(f"{each[name] / each[rival]:.1f}x" for each in speeds.values()) if rival else ""
        return label(name), *(f"{each[name]:.0f}" for each in speeds.values()), f"{ratios} {rival or ''}"

    table("Speed, times real time", ("", "16 kHz", "48 kHz", "Against the peer"), map(row, names))


def stream():
    rate = 48000
    audio = noisy_speech(10, rate)
    blocks = audio.reshape(-1, 960)

    def row(name):
        live = unhiss.Stream(rate, method=name)
        rnnoise, ours = cpu_seconds(
            lambda: tool("rnnoise")(audio, rate), lambda: feed(live, blocks), rounds=7
        )
        # Six stretches of 10 s make a minute of silence.
        mute = [cpu_seconds(lambda: feed(live, 0 * blocks), rounds=1)[0] for _ in range(6)]
        each = [f"{1e6 * seconds / len(blocks):.0f} µs" for seconds in (ours, mute[0], mute[-1])]
        return label(name), each[0], f"{rnnoise / ours:.1f}x", *each[1:]

    header = ("", "Per block", "Against rnnoise", "Silence, first 10 s", "Silence, after 50 s")
    table("Stream, 20 ms blocks at 48 kHz", header, map(row, OURS[:2]))


def endurance():
    clips = list(sets.pairs("dns"))
    rate = clips[0].rate
    blocks = np.concatenate([clip.noisy for clip in clips]).reshape(-1, rate // 2)

    def scored_lap(live):
        out = np.concatenate([live.process(block) for block in blocks])
        outs = np.roll(out, -live.latency).reshape(len(clips), -1)
        return np.mean([metrics.pesq(clip.clean, y, rate) for clip, y in zip(clips, outs, strict=True)])

    def row(name):
        live, cells = unhiss.Stream(rate, method=name), []
        for laps in (0, round(10 * 3600 * rate / blocks.size) - 2):
            for _ in range(laps):
                feed(live, blocks)
            cells.append(f"PESQ {scored_lap(live):.3f}, {psutil.Process().memory_info().rss >> 20} MiB")
        return label(name), *cells

    table("Ten hours through one stream", ("", "The first 5 minutes", "The last"), map(row, OURS[:2]))


def startup():
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "in.wav"), Path(folder, "out.wav")
        soundfile.write(source, noisy_speech(3, 16000), 16000)
        enhance = (COMMAND, "enhance", source, "-o", target, "--overwrite")
        commands = {
            "`unhiss --help`": (COMMAND, "--help"),
            "`unhiss enhance`, 3 s": enhance,
            "the same with `statistical`": (*enhance, "-m", "statistical"),
            "a noisereduce script, 3 s": (sys.executable, "-c", NOISEREDUCE_SCRIPT, source, target),
        }
        times = np.min([[run_command(*words)[0] for words in commands.values()] for _ in range(7)], axis=0)
        rows = [(name, f"{seconds:.2f} s") for name, seconds in zip(commands, times, strict=True)]
        for name in ("neural-offline", "statistical"):
            seconds, _ = run_command("env", f"NUMBA_CACHE_DIR={folder}/{name}", *enhance, "-m", name)
            rows.append((f"first ever run of `{name}`", f"{seconds:.1f} s"))
        table("Start-up", ("", "Wall time"), rows)


def latency():
    def row(milliseconds):
        run = tool("statistical", latency_ms=milliseconds)
        mean = np.mean([scores(run, name) for name in sets.THREE_SETS], axis=0)
        return milliseconds, cell(mean), *(f"{times_real_time(run, 30, rate):.0f}" for rate in (16000, 48000))

    header = ("`latency_ms`", "PESQ / STOI", "Times real time, 16 kHz", "48 kHz")
    table("Low delay, `statistical`", header, map(row, (32, 16, 12, 8)))


def methods():
    def row(info):
        run = tool(info.name)
        mean = np.mean([scores(run, name) for name in sets.THREE_SETS], axis=0)
        audio = noisy_speech(20, 16000)
        times = cpu_seconds(
            *(functools.partial(each, audio, 16000) for each in (run, *map(tool, ("webrtc", "logmmse")))),
            rounds=3,
        )
        ratios = [
            f"{seconds / times[0]:.2g}x" if seconds < 10 * times[0] else f"{seconds / times[0]:.0f}x"
            for seconds in times[1:]
        ]
        return label(info.name), "yes" if info.causal else "no", cell(mean), f"{20 / times[0]:.0f}", *ratios

    header = ("Method", "Live", "PESQ / STOI", "Times real time", "Against webrtc", "Against logmmse")
    table(
        "Every method",
        header,
        (row(info) for info in unhiss.methods().values() if info.name not in (*OURS, "declip")),
    )


SECTIONS = {
    section.__name__: section for section in (quality, speed, stream, endurance, startup, latency, methods)
}


@click.command(help=f"Measure the named sections, or all of them: {', '.join(SECTIONS)}.")
@click.argument("sections", nargs=-1, type=click.Choice(list(SECTIONS)))
def main(sections):
    for name in sections or SECTIONS:
        SECTIONS[name]()


if __name__ == "__main__":
    main()
