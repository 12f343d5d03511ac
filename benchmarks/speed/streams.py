"""Live audio: the time for a 20 ms block, and how many streams one core holds.

python -m benchmarks.speed.streams [--blocks 20000] [--method NAME]...

Streams are served in turn, as on a server, so that each finds its state gone from the processor's cache.
It needs an idle core.
"""

import argparse
import time

import numpy as np

import unhiss
from benchmarks.common.measure import noisy_speech, table

BLOCK_S, STREAMS = 0.02, 50


def block_times(method, rate, blocks):
    """The wall-clock time of each block from a stream's first on, and of reading `speech_probability`."""
    audio = (noisy_speech(60, rate) * 2**15).astype(np.int16).reshape(-1, round(BLOCK_S * rate))
    unhiss.Stream(rate, method=method).warm_up()
    streams = [unhiss.Stream(rate, method=method) for _ in range(STREAMS)]
    times = np.empty((blocks, 2))
    for turn in range(blocks):
        step, place = divmod(turn, STREAMS)
        block = audio[(step + 37 * place) % len(audio)]
        began = time.perf_counter()
        streams[place].process(block)
        processed = time.perf_counter()
        _ = streams[place].speech_probability
        times[turn] = processed - began, time.perf_counter() - processed
    return times.T


def row(method, rate, blocks):
    process, probability = block_times(method, rate, blocks)
    # A core must also get through the rounds in which most streams have two frames due.
    busy_round = np.percentile(process[: blocks // STREAMS * STREAMS].reshape(-1, STREAMS).mean(1), 99)
    microseconds = (process.mean(), np.percentile(process, 99.9), probability.mean())
    streams = (int(BLOCK_S / each) for each in (process.mean(), busy_round))
    return f"`{method}`", rate // 1000, *(f"{1e6 * each:.0f}" for each in microseconds), *streams


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--blocks", type=int, default=20_000)
    parser.add_argument("--method", action="append")
    args = parser.parse_args()
    table(
        f"{args.blocks} blocks of 20 ms, int16, over {STREAMS} streams",
        ["Method", "kHz", "Mean, µs", "99.9%, µs", "`speech_probability`, µs", "Streams per core", "In step"],
        (
            row(method, rate, args.blocks)
            for method in args.method or ("neural", "statistical")
            for rate in (8000, 16000, 48000)
        ),
    )


if __name__ == "__main__":
    main()
