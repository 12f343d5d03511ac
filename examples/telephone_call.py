"""A telephone call: mu-law frames in, cleaned frames and turn events out.

    python examples/telephone_call.py RECORDING CLEANED.ulaw

The recording stands in for the line. Play the result with: ffplay -f mulaw -ar 8000 CLEANED.ulaw
"""

import sys
from pathlib import Path

import soxr

import unhiss
from unhiss.audio import pcm

RATE, FRAME_BYTES = 8000, 160  # 20 ms, as Twilio and most SIP trunks send it


def line(path):
    samples, rate = unhiss.audio.read(path)
    data = pcm.MU_LAW.encode(soxr.resample(samples.mean(axis=1), rate, RATE)).tobytes()
    return (data[at : at + FRAME_BYTES] for at in range(0, len(data), FRAME_BYTES))


def main(recording, cleaned):
    stream = unhiss.Stream(RATE, encoding="mulaw", voices="nearest", hold_ms=500)
    stream.warm_up()
    was_speaking = False
    with Path(cleaned).open("xb") as recogniser:
        for number, frame in enumerate(line(recording)):
            recogniser.write(stream.process(frame))
            if stream.is_speaking != was_speaking:
                was_speaking = stream.is_speaking
                event = "starts: stop the agent's voice" if was_speaking else "has finished: answer"
                print(f"{number * FRAME_BYTES / RATE:6.2f} s  the caller {event}")
        recogniser.write(stream.flush())


if __name__ == "__main__":
    main(*sys.argv[1:])
