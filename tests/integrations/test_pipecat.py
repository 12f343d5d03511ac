import asyncio

import numpy as np
import pytest

import unhiss
from tests.signals import level_db, speech, white, with_noise

pytest.importorskip("pipecat", reason='needs the "pipecat" extra')

from pipecat.frames.frames import FilterEnableFrame, FilterUpdateSettingsFrame, InputAudioRawFrame
from pipecat.tests.utils import SleepFrame, run_test
from pipecat.transports.base_input import BaseInputTransport
from pipecat.transports.base_transport import TransportParams

from unhiss.integrations.pipecat import UnhissFilter


class Microphone(BaseInputTransport):
    """Pipecat's own input transport, fed by the test in place of a network."""

    async def start(self, frame):
        await super().start(frame)
        await self.set_transport_ready(frame)

    async def process_frame(self, frame, direction):
        if isinstance(frame, InputAudioRawFrame):
            await self.push_audio_frame(frame)
            await self._audio_in_queue.join()
        else:
            await super().process_frame(frame, direction)


def pcm(rate):
    return (with_noise(speech(1.0, rate)) * 20000).astype(np.int16)


def test_in_a_pipeline_at_8_khz_a_switch_keeps_the_timing():
    audio = pcm(8000)
    frames = [InputAudioRawFrame(block.tobytes(), 8000, 1) for block in audio.reshape(-1, 160)]
    sent = [
        *frames[:25],
        SleepFrame(0.3),
        FilterEnableFrame(False),
        SleepFrame(0.3),
        *frames[25:],
        SleepFrame(0.3),
    ]
    params = TransportParams(
        audio_in_enabled=True,
        audio_in_sample_rate=8000,
        audio_in_filter=UnhissFilter("statistical", max_attenuation_db=None),
    )
    received, _ = asyncio.run(
        run_test(Microphone(params), frames_to_send=sent, expected_down_frames=[InputAudioRawFrame] * 50)
    )
    out = np.frombuffer(b"".join(frame.audio for frame in received), np.int16)
    out = out[unhiss.Stream(8000, method="statistical").latency :]
    np.testing.assert_allclose(out[:4000], unhiss.enhance(audio, 8000, "statistical")[:4000], atol=2)
    assert np.array_equal(out[4160:], audio[4160 : len(out)])


@pytest.mark.parametrize(("rate", "channels"), [(8000, 1), (48000, 2)])
def test_as_many_bytes_come_back_as_arrived(rate, channels):
    async def call():
        denoiser, data = UnhissFilter(channels=channels), np.repeat(pcm(rate), channels).tobytes()
        await denoiser.start(rate)
        sizes = [2 * channels * frames for frames in (0, 1, 160, 0, 2000)]
        assert [len(await denoiser.filter(data[:size])) for size in sizes] == sizes
        assert denoiser.speech_probability > 0.5 and denoiser.is_speaking
        await denoiser.stop()
        assert await denoiser.filter(data) == data

    asyncio.run(call())


def test_a_switch_before_the_start_holds():
    async def call():
        denoiser, audio = UnhissFilter("statistical"), pcm(16000)
        await denoiser.process_frame(FilterEnableFrame(False))
        await denoiser.start(16000)
        out = np.frombuffer(await denoiser.filter(audio.tobytes()), np.int16)
        assert np.array_equal(out[denoiser.stream.latency :], audio[: -denoiser.stream.latency])

    asyncio.run(call())


def test_in_a_pipeline_a_settings_frame_changes_the_strength():
    hiss = white(16000, 500).astype(np.int16)
    frames = [InputAudioRawFrame(block.tobytes(), 8000, 1) for block in hiss.reshape(-1, 160)]
    update = FilterUpdateSettingsFrame({"max_attenuation_db": 6})
    sent = [*frames[:50], SleepFrame(0.3), update, SleepFrame(0.3), *frames[50:], SleepFrame(0.3)]
    params = TransportParams(
        audio_in_enabled=True, audio_in_sample_rate=8000, audio_in_filter=UnhissFilter(max_attenuation_db=20)
    )
    received, _ = asyncio.run(run_test(Microphone(params), frames_to_send=sent))
    out = np.frombuffer(
        b"".join(each.audio for each in received if isinstance(each, InputAudioRawFrame)), np.int16
    )
    assert [level_db(hiss) - level_db(out[at:][:4000]) for at in (4000, 12000)] == pytest.approx(
        [20, 6], abs=0.5
    )
    with pytest.raises(unhiss.InputError, match="strength cannot change"):
        asyncio.run(UnhissFilter().process_frame(FilterUpdateSettingsFrame({"strength": 3})))
