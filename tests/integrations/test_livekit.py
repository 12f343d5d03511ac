import asyncio

import numpy as np
import pytest

import unhiss
from tests.signals import speech, with_noise

rtc = pytest.importorskip("livekit.rtc", reason='needs the "livekit" extra')

from unhiss.integrations.livekit import UnhissProcessor  # noqa: E402


def pcm(rate):
    return (with_noise(speech(0.6, rate)) * 20000).astype(np.int16)


def frame_of(samples, rate):
    return rtc.AudioFrame(samples.tobytes(), rate, samples.shape[1] if samples.ndim == 2 else 1, len(samples))


class Recording(UnhissProcessor):
    """Notes what LiveKit hands over, since a track need not deliver exactly what was captured."""

    def __init__(self):
        super().__init__("statistical", max_attenuation_db=None)
        self.heard = []

    def _process(self, frame):
        self.heard.append(np.array(frame.data))
        if len(self.heard) in (20, 40):
            self.enabled = not self.enabled
        return super()._process(frame)


def test_on_a_real_track_at_8_khz_switching_off_and_on_keeps_the_timing():
    async def call(processor):
        source = rtc.AudioSource(8000, 1)
        track = rtc.LocalAudioTrack.create_audio_track("microphone", source)
        stream = rtc.AudioStream(track, sample_rate=8000, noise_cancellation=processor)
        await source.capture_frame(frame_of(pcm(8000), 8000))
        out = [np.array((await anext(stream)).frame.data) for _ in range(60)]
        await stream.aclose()
        await source.aclose()
        return np.concatenate(out)

    processor = Recording()
    out = asyncio.run(asyncio.wait_for(call(processor), 30))[processor.stream.latency :]
    heard = np.concatenate(processor.heard)[: 60 * 80]
    wet = unhiss.enhance(heard, 8000, "statistical")
    off, on, fade = 19 * 80, 39 * 80, 160
    assert np.abs(wet - heard)[off:on].max() > 500
    np.testing.assert_allclose(out[:off], wet[:off], atol=2)
    assert np.array_equal(out[off + fade : on], heard[off + fade : on])
    np.testing.assert_allclose(out[on + fade :], wet[on + fade : len(out)], atol=2)


def test_frames_keep_their_form_and_the_switch_outlives_a_change_of_rate():
    processor = UnhissProcessor()
    processor.enabled, processor.max_attenuation_db = False, 9
    for rate, samples in ((48000, pcm(48000)[:0]), (8000, pcm(8000)), (24000, np.stack([pcm(24000)] * 2, 1))):
        frame = frame_of(samples, rate)
        frame.userdata["kept"] = True
        out = processor._process(frame)
        assert (out.sample_rate, out.num_channels, out.userdata) == (rate, frame.num_channels, {"kept": True})
        late = np.array(out.data).reshape(samples.shape)[processor.stream.latency :]
        assert np.array_equal(late, samples[: len(late)])
        assert processor.enabled is False and processor.stream.max_attenuation_db == 9
    assert processor.is_speaking


def test_closing_forgets_the_last_caller():
    processor, frame = UnhissProcessor("statistical"), frame_of(pcm(16000), 16000)
    first = bytes(processor._process(frame).data)
    processor._close()
    assert bytes(processor._process(frame).data) == first


def test_a_wrong_option_is_refused_at_once():
    with pytest.raises(unhiss.InputError, match="not causal"):
        UnhissProcessor("neural-offline")
