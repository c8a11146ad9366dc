from math import inf

import pytest
from hypothesis import given
from hypothesis import strategies as st

from xapp.e2 import per
from xapp.e2.bits import MAX_ITEMS, BitReader, BitWriter, Fault, split_octets, with_length
from xapp.e2.per import Choice, Integer, List, Optional, Sequence
from xapp.e2.reals import decode_real, encode_real
from xapp.errors import BadInput, Malformed, TooLarge


@given(st.lists(st.integers(0, 70).flatmap(lambda size: st.tuples(st.integers(0, 2**size - 1), st.just(size)))))
def test_bits_of_any_size_go_there_and_back(fields):
    writer = BitWriter()
    for value, size in fields:
        writer.bits(value, size)
    reader = BitReader(writer.finish())
    assert [(reader.bits(size), size) for _, size in fields] == fields


@pytest.mark.parametrize(
    ("size", "head"),
    [(0, "00"), (127, "7f"), (128, "8080"), (16_383, "bfff"), (16_384, "c1"), (65_536, "c4"), (100_000, "c4")],
)
def test_long_octets_come_in_fragments(size, head):
    octets = (bytes(range(251)) * 400)[:size]
    data = with_length(octets)
    assert data.hex().startswith(head)
    assert split_octets(data + b"more", 0) == (octets, len(data))
    with pytest.raises(Fault, match="ends early"):
        split_octets(data[:-1], 0)


@given(st.floats())
def test_reals_go_there_and_back(value):
    assert repr(decode_real(encode_real(value))) == repr(value)


@pytest.mark.parametrize(
    ("octets", "value"),
    [
        (b"\x80\xfb\x05", 0.15625),
        (b"\x90\xfe\x0a", 0.15625),
        (b"\xac\xfe\x05", 0.15625),
        (b"\xc3\x01\x02\x03", -12.0),
        (b"\x0315E-1", 1.5),
        (b"\x021,5", 1.5),
        (b"\x81\x7f\xff\x01", inf),
    ],
)
def test_reals_are_read_in_every_base(octets, value):
    assert decode_real(octets) == value


def test_an_older_type_skips_what_a_newer_one_adds():
    def declare(newer):
        return Sequence(
            inner=Sequence(dict, {"added": per.INTEGER} if newer else None, flag=Optional(per.BOOLEAN)),
            choice=Choice({"added": per.OCTETS} if newer else None, first=per.NULL),
            word=per.enumerated("first", extensions=("added",) if newer else ()),
            last=Integer(0, 9),
        )

    value = {"inner": {"flag": False, "added": -300}, "choice": ("added", b"xyz"), "word": "added", "last": 7}
    data = declare(True).pack(value)
    assert declare(True).unpack(data) == value
    older = {"inner": {"flag": False}, "choice": ("unknown", None), "word": "unknown", "last": 7}
    assert declare(False).unpack(data) == older


def test_an_error_names_the_field():
    kind = Sequence(outer=Sequence(digit=Integer(0, 9)))
    with pytest.raises(Malformed, match=r"a test is malformed: 15 is not between 0 and 9, in outer\.digit"):
        kind.decode(b"\x3c", "a test")
    with pytest.raises(BadInput, match=r"a test cannot be encoded: 10 is not between 0 and 9, in outer\.digit"):
        kind.encode({"outer": {"digit": 10}}, "a test")


def test_a_few_bytes_cannot_ask_for_endless_work():
    with pytest.raises(TooLarge, match=str(MAX_ITEMS)):
        List(List(per.NULL, 0, 65_535), 0, 65_535).unpack(b"\xff" * 1000)


def test_text_cannot_steer_a_terminal():
    assert per.text(150).unpack(per.text(150).pack("a\x1b[2J\nb")) == "a?[2J?b"
