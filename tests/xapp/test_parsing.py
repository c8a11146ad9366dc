import json
import tracemalloc
from typing import Annotated

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from xapp.errors import BadInput, Malformed
from xapp.parsing import Reader, convert, quoted, suggest


class Slice(msgspec.Struct, forbid_unknown_fields=True):
    name: str = ""
    share: Annotated[float, msgspec.Meta(ge=0, le=1)] = 0.0


class Cell(msgspec.Struct, forbid_unknown_fields=True):
    prbs: int
    load: list[float] = []
    slices: Annotated[list[Slice], msgspec.Meta(max_length=3)] | None = None
    by_name: dict[str, Slice] = {}

    def __post_init__(self):
        if self.prbs < len(self.load):
            raise ValueError("load has more items than there are PRBs")


read = Reader(Cell, "cell")
quick = settings(derandomize=True, max_examples=200, deadline=None, database=None)


def test_a_valid_document_is_read_whatever_its_text_says():
    assert read(b'{"prbs": 6, "load": [1], "slices": [{"name": "NaN"}]}') == Cell(6, [1.0], [Slice("NaN")])


@pytest.mark.parametrize("number", ["52.0", "52.000", "5.2e1", "520E-1"])
def test_a_whole_float_is_its_integer_and_the_rest_of_the_document_is_unchanged(number):
    document = f'{{"prbs": {number}, "load": [0.1, 2.0, 1e300], "slices": [{{"name": "52.0"}}]}}'
    for cell in (read(document.encode()), convert(json.loads(document), Cell)):
        assert repr(cell) == repr(Cell(52, [0.1, 2.0, 1e300], [Slice("52.0")]))


def test_a_fault_after_a_whole_float_keeps_its_own_error():
    with pytest.raises(BadInput, match=r"cell.load\[0\]: expected a finite number"):
        read(b'{"prbs": 6.0, "load": [NaN]}')
    with pytest.raises(Malformed, match="not valid JSON"):
        read(b'{"prbs": 6.0, "load": [')


def test_a_byte_order_mark_is_ignored():
    assert read('{"prbs": 6}'.encode("utf-8-sig")) == Cell(6)


@pytest.mark.parametrize(
    ("document", "message"),
    [
        ("[]", "cell: expected object, got array"),
        ("{}", "cell: missing required field prbs"),
        ('{"prbs": 6.5}', "cell.prbs: expected int, got float"),
        ('{"prbs": "6"}', "cell.prbs: expected int, got str"),
        ('{"prbs": 9007199254740993.0}', "cell.prbs: expected int, got float"),
        ('{"prbs": 6.0, "load": [1, "2"]}', "cell.load[1]: expected float, got str"),
        ('{"prbs": 6, "slices": [{"name": 6.0}]}', "cell.slices[0].name: expected str, got float"),
        ('{"prbs": true}', "cell.prbs: expected int, got bool"),
        ('{"prbs": 6, "load": [1, "2"]}', "cell.load[1]: expected float, got str"),
        ('{"prbs": 6, "slices": [{"share": 2}]}', "cell.slices[0].share: expected float <= 1.0"),
        ('{"prb": 6}', 'cell: unknown field "prb". Did you mean "prbs"?'),
        ('{"prbs": 6, "slices": [{"Shares": 1}]}', 'cell.slices[0]: unknown field "Shares". Did you mean "share"?'),
        ('{"prbs": 6, "slices": [{"x": 1}]}', 'cell.slices[0]: unknown field "x". Expected one of: name, share.'),
        ('{"prbs": 6, "by_name": {"a": {"nam": 1}}}', 'cell.by_name[...]: unknown field "nam". Did you mean "name"?'),
        ('{"prbs": 0, "load": [1]}', "cell: load has more items than there are PRBs"),
    ],
)
def test_an_error_names_the_field_and_the_fault_in_json_and_in_plain_data(document, message):
    for attempt in (lambda: read(document.encode()), lambda: convert(json.loads(document), Cell, "cell")):
        with pytest.raises(BadInput) as refusal:
            attempt()
        assert str(refusal.value) == message


@pytest.mark.parametrize("number", ["NaN", "Infinity", "-Infinity", "1e999"])
def test_a_number_that_is_not_finite_is_refused_by_its_path(number):
    with pytest.raises(BadInput, match=r"cell.load\[1\]: expected a finite number"):
        read(f'{{"prbs": 6, "slices": [{{"name": "a \\" NaN"}}], "load": [1, {number}]}}'.encode())


def test_a_nan_among_many_strings_costs_only_a_few_copies_of_the_document():
    document = b'{"prbs": NaN, "load": [' + b'"",' * 200_000 + b"1]}"
    tracemalloc.start()
    with pytest.raises(BadInput, match="prbs"):
        read(document)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 5 * len(document)


def test_a_nan_changes_nothing_else_in_a_document_that_is_read_in_parts():
    items = Reader(list[msgspec.Raw])('[{"name": "NaN é", "share": 1e-7, "big": 1e999}, NaN]'.encode())
    assert [bytes(item).decode() for item in items] == ['{"name":"NaN é","share":1e-7,"big":1e999}', "1e999"]


@pytest.mark.parametrize("rest", [b"", b'"\\ud800"]', b'"\xff"]', b"[" * 100_000], ids=range(4))
def test_a_nan_beside_another_fault_is_malformed(rest):
    with pytest.raises(Malformed, match="not valid JSON"):
        Reader(list)(b"[NaN, " + rest)


@pytest.mark.parametrize(
    "document", [b"", b'{"prbs": 6', b"prbs=6", b'{"prbs": 6} x', b'{"slices": [{"name": "\xff"}]}']
)
def test_what_is_not_json_is_malformed(document):
    with pytest.raises(Malformed, match="cell is not valid JSON"):
        read(document)


def test_endless_nesting_is_refused():
    with pytest.raises(Malformed, match="the body is nested too deeply"):
        Reader(list)(b"[" * 100_000)


def test_a_callers_text_is_cut_and_escaped():
    assert quoted('a"\n' + "b" * 100) == '"a\\"\\n' + "b" * 61 + '…"'
    assert quoted("\ud800") == '"?"'
    assert suggest("x" * 10**6, ["b", "a"]) == "Expected one of: a, b."


@pytest.mark.parametrize("key", ["x` - at `$.load", " - at `$\nforged", "x - at `$.slices[0]`\n"])
def test_a_key_cannot_pose_as_a_path(key):
    with pytest.raises(BadInput) as refusal:
        read(json.dumps({key: 1}).encode())
    assert "\n" not in str(refusal.value)
    assert "unknown field" in str(refusal.value)


keys = st.sampled_from(["prbs", "load", "slices", "by_name", "name", "share"]) | st.text(max_size=5)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=3),
    max_leaves=8,
)


@quick
@given(st.dictionaries(keys, values, max_size=3).map(lambda data: json.dumps(data).encode()) | st.binary(max_size=20))
def test_any_document_is_read_or_refused_in_one_line(document):
    try:
        outcome = repr(read(document))
    except (BadInput, Malformed) as error:
        outcome = str(error)
    assert outcome.lower().startswith("cell")
    assert "\n" not in outcome
