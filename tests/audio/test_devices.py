"""What lies between the microphone and the output. The command's tests use a real sound server."""

import itertools
import os
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from unhiss.audio import devices
from unhiss.errors import InputError

USUAL, MOST = 3, 12


def relayed(turns):
    """For each turn, so many numbered blocks go in and so many are asked for. Logs (newest, taken)."""
    relay, newest, log = devices.Relay(USUAL, MOST), -1, []
    for puts, takes in turns:
        for _ in range(puts):
            relay.put(newest := newest + 1, False)
        log += [(newest, relay.take(False)) for _ in range(takes)]
    return [pair for pair in log if pair[1] is not None], relay.dropouts


@pytest.mark.parametrize("burst", [1, 2, 3, 8])
def test_a_steady_flow_arrives_whole(burst):
    log, dropouts = relayed([(burst, burst)] * 50)
    assert [taken for _, taken in log] == list(range(len(log)))
    assert len(log) > 50 * burst - USUAL and dropouts == 0


@pytest.mark.parametrize("stall", [[(100, 0)], [(0, 100)], [(0, 4), (100, 0)]])
def test_a_stall_is_one_dropout_though_no_device_flags_it(stall):
    log, dropouts = relayed([(1, 1)] * 20 + stall + [(1, 1)] * 20)
    newest, taken = log[-1]
    assert (dropouts, newest - taken) == (1, USUAL - 1)


@pytest.mark.parametrize("start", [(200, 0), (0, 200)])
def test_a_device_that_starts_late_costs_no_delay_and_no_dropout(start):
    log, dropouts = relayed([start] + [(1, 1)] * 20)
    assert dropouts == 0 and {newest - taken for newest, taken in log} == {USUAL - 1}


@given(st.lists(st.tuples(st.integers(0, 30), st.integers(0, 30)), max_size=40))
def test_blocks_are_never_old_or_out_of_order_and_no_loss_goes_uncounted(turns):
    log, dropouts = relayed([(USUAL, 1), *turns])
    steps = [later[1] - earlier[1] for earlier, later in itertools.pairwise(log)]
    assert all(newest - taken < MOST for newest, taken in log)
    assert all(step > 0 for step in steps)
    assert dropouts >= sum(step > 1 for step in steps)


@pytest.mark.parametrize("flags", [(True, False), (False, True)])
def test_a_gap_that_either_device_flags_counts(flags):
    relay = devices.Relay(1, 4)
    for heard, played in [(False, False), flags, (False, False)]:
        relay.put(0, heard)
        relay.take(played)
    assert relay.dropouts == 1


@pytest.mark.parametrize("is_frozen", [False, True])
def test_a_stream_that_stops_is_an_error_and_a_frozen_one_is_never_closed(is_frozen):
    stream = mock.Mock(active=is_frozen, latency=0.04)
    sounddevice = mock.Mock(**{"InputStream.return_value": stream, "OutputStream.return_value": stream})
    loop, atexit = devices.Loop(abs, 16000, 0.04), mock.Mock()
    with (
        mock.patch.multiple(devices, _sounddevice=lambda: sounddevice, time=mock.Mock(), atexit=atexit),
        pytest.raises(InputError, match="has stopped"),
        loop.running(0, 0, 1),
    ):
        loop.take_levels()
    assert stream.close.call_count == (0 if is_frozen else 2)
    assert atexit.register.mock_calls == [mock.call(os._exit, 1)] * is_frozen


def test_a_name_that_each_host_api_lists_means_the_default_ones():
    sounddevice = pytest.importorskip("sounddevice")
    apis = [{"name": "WASAPI"}, {"name": "MME"}]
    listed = [{"name": "USB Mic", "hostapi": n, "index": n, "max_input_channels": 1} for n in range(2)]

    def query(device=None, kind=None):
        if isinstance(device, str):
            return listed[sounddevice._get_device_id(device, kind, raise_on_error=True)]
        return listed

    default = mock.Mock(hostapi=1)
    with mock.patch.multiple(
        sounddevice, query_devices=query, query_hostapis=apis.__getitem__, default=default
    ):
        with pytest.raises(ValueError, match="Multiple"):
            query("USB", "input")
        assert devices.find_device("USB", "input")["index"] == 1
