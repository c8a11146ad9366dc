import struct
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.srsran import pdu
from xapp.e2 import e2ap, rmr
from xapp.errors import Malformed, TooLarge

FRAME = pdu("rmr_frame_ccc_control")
names = st.binary(max_size=32).map(lambda name: name.replace(b"\0", b"x"))
numbers = st.integers(-(2**31), 2**31 - 1)
messages = st.builds(rmr.Message, numbers, st.binary(max_size=300), names, numbers, names, st.integers(0, 255))


def decode(data):
    return list(rmr.Decoder().feed(data))


def edited(offset, number):
    return FRAME[:offset] + struct.pack(">I", number) + FRAME[offset + 4 :]


def test_a_frame_of_librmr_is_read():
    [message] = decode(FRAME)
    assert (message.type, message.meid, message.subscription) == (12040, b"gnbd_001_001_00019b_0", -1)
    assert type(e2ap.decode(message.payload)) is e2ap.ControlRequest


def test_our_frame_is_that_of_librmr_but_for_the_bytes_that_it_leaves_uninitialised():
    ours = rmr.encode(*decode(FRAME), b"127.0.0.1:24560")
    assert (ours[:9], ours[50:331], ours[334:]) == (FRAME[:9], FRAME[50:331], FRAME[334:])


@given(st.lists(messages, max_size=4), st.integers(1, 700))
def test_messages_come_back_however_the_stream_is_cut(sent, step):
    stream, decoder = b"".join(rmr.encode(message, b"xapp:4560") for message in sent), rmr.Decoder()
    assert [m for start in range(0, len(stream), step) for m in decoder.feed(stream[start : start + step])] == sent


def test_trace_data_is_passed_over():
    length = struct.pack(">I", len(FRAME) + 5)
    traced = FRAME[:4] + length + edited(250, 5)[8:330] + b"trace" + FRAME[330:]
    assert decode(traced) == decode(FRAME)


@pytest.mark.parametrize(
    ("bad", "error"),
    [
        (b"GET / HTTP/1.1\r\n", Malformed),
        (edited(4, 0), Malformed),
        (edited(4, rmr.MAX_FRAME_BYTES + 1)[:9], TooLarge),
        (edited(54, len(FRAME)), Malformed),
        (edited(246, 0), Malformed),
        (edited(254, 2**32 - 1), Malformed),
    ],
    ids=["no marker", "empty", "too long", "long payload", "short header", "long data area"],
)
def test_a_bad_frame_is_refused_after_the_good_one_before_it(bad, error):
    fed = rmr.Decoder().feed(FRAME + bad)
    assert next(fed).type == rmr.CONTROL_REQUEST
    with pytest.raises(error):
        next(fed)


@given(st.integers(0, 330), st.integers(0, 2**32 - 1))
def test_a_damaged_header_gives_our_error_or_bytes_of_the_frame(offset, number):
    with suppress(Malformed, TooLarge):
        assert all(message.payload in edited(offset, number) for message in decode(edited(offset, number)))
