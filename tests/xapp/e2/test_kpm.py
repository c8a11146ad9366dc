"""The messages in hex were written by asn1tools, from the ASN.1 of the KPM version that each test names."""

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import srsran
from xapp.e2 import kpm, kpm_indications
from xapp.e2.kpm import UeId
from xapp.errors import BadInput, Malformed, TooLarge
from xapp.problems.ran.indication import Block, Indication
from xapp.problems.ran.scenario import MAX_UES

THREE = ["DRB.UEThpDl", "RRU.PrbUsedDl", "DRB.RlcSduDelayDl"]


def read(message, measurements=None):
    """The indication as plain data. The second reading is from what the first remembered, and must agree."""
    first, second = (kpm.read_indication(message, measurements) for _ in range(2))
    assert first == second
    return msgspec.to_builtins(first[0])


def values_by_ue(message, measurements=None):
    return {ue: block["measData"] for ue, block in read(message, measurements)["ueMeasData"].items()}


@pytest.mark.parametrize("name", ["indication_style1", "indication_style2", "indication_style4"])
def test_srsrans_indications_read_as_in_oran_sc_rics_library(name):
    assert read(srsran.message(name).message) == srsran.read_by_oran_sc_ric(name)


def test_srsrans_other_indications_are_read():
    stock = read(srsran.message("indication_stock_style1").message)["measData"]
    assert stock == {THREE[0]: [0.0], THREE[1]: [49], THREE[2]: [None], "RRU.PrbUsedUl": [46]}
    left = values_by_ue(srsran.message("indication_after_ue0_left").message)
    assert {ue: values["RRU.PrbUsedDl"] for ue, values in left.items()} == {"1": [2], "2": [11], "3": [None]}


@pytest.mark.parametrize("name", [name for name in srsran.NAMES if name.startswith("indication")])
def test_a_node_writes_an_indication_as_srsran_does(name):
    message = srsran.message(name).message
    assert kpm.write_indication(*kpm.read_indication(message)) == message


def test_srsrans_function_is_read_and_written():
    function = kpm.decode_function(srsran.function_definition(2))
    assert {style: len(names) for style, names in function.measurements.items()} == {1: 15, 2: 14, 3: 14, 4: 14, 5: 14}
    assert set(THREE) < set(function.measurements[4])
    assert kpm.encode_function(function) == srsran.function_definition(2)


@pytest.mark.parametrize(
    ("name", "style", "count", "ues"),
    [
        ("style1", 1, 14, []),
        ("style2", 2, 17, [0]),
        ("style3", 3, 1, []),
        ("style4", 4, 3, []),
        ("style4_all", 4, 14, []),
        ("style5", 5, 3, [0, 2, 9]),
    ],
)
def test_our_subscriptions_are_those_that_srsran_admitted(name, style, count, ues):
    request = srsran.message(f"sub_request_{name}")
    [definition], ues = [action.definition for action in request.actions], list(map(UeId.of_du, ues))
    action = kpm.read_action_definition(definition)
    assert action == kpm.ActionDefinition(style, action.measurements, 1000, ues=ues)
    assert (len(action.measurements), action.measurements[0]) == (count, THREE[0])
    assert kpm.action_definition(style, action.measurements, 1000, ues=ues) == definition
    assert kpm.event_trigger(1000) == request.event_trigger
    assert kpm.read_event_trigger(request.event_trigger) == 1000


def test_a_label_in_a_subscription_is_seen():
    assert kpm.read_action_definition(srsran.message("sub_request_slice_label").actions[0].definition).labelled


def test_a_subscription_can_ask_for_one_slice_in_version_2():
    definition = bytes.fromhex("000104801c000000384001000404010000010000000020412e62012000004003e7")
    assert kpm.action_definition(4, ["A.b"], 1000, (1, "000001")) == definition
    assert kpm.read_action_definition(definition).snssai == (1, "000001")
    assert kpm.read_action_definition(kpm.action_definition(3, THREE, 10, (2, None))).snssai == (2, None)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [((6, THREE, 1000), "no report style 6"), ((2, THREE, 1000), "for 0 UEs"), ((4, [], 1000), "must have 1 to")],
)
def test_an_impossible_subscription_is_refused(arguments, words):
    with pytest.raises(BadInput, match=words):
        kpm.action_definition(*arguments)


def test_every_kind_of_ue_id_is_read_in_version_2_and_names_come_from_the_subscription():
    message = bytes.fromhex(
        "400080a200000632800a0000f11061626300030000f110009ebda00000000100002940000b0000f11040fa07f93003f24256d9c1ff3361"
        "0000000001000112000c2651c3d3debce4f8000000000100020a000d619f9b99bd242ced0000000001000300a00e0000f1109f9d5dea71"
        "7d98dc5ff83b0000f1100000d9f000000000010004200f000000000100051a80100000f110960bbb00040000f11040240668000000010006"
    )
    assert values_by_ue(message, ["A"]) == {str(10 + index): {"A": [index]} for index in range(7)}
    indication, ues = kpm.read_indication(message, ["A"])
    assert [ue.kind for ue in ues.values()] == ["enb", "en_gnb", "gnb_cu_up", "gnb_du", "gnb", "ng_enb_du", "ng_enb"]
    assert kpm.read_indication(kpm.write_indication(indication, ues)) == (indication, ues)
    with pytest.raises(Malformed, match="does not name its measurements"):
        kpm.read_indication(message)
    with pytest.raises(Malformed, match="1 values for 3 measurements"):
        kpm.read_indication(message, THREE)


def test_format_2_gives_each_value_to_its_ue_in_version_3():
    listed = bytes.fromhex(
        "280000000300010002200380ff070001400041000017000100200203e80001080004080005400042000017000100200203e80000080005"
        "4001f3"
    )
    assert values_by_ue(listed) == {"4": {"A": [1]}, "5": {"A": [2], "B": [3.5]}}
    assert read(listed)["granulPeriod"] == 500
    by_period = bytes.fromhex(
        "2000020002000100020001400100030000800041000017000100200203e801110002200001080004080005020000080005"
    )
    assert values_by_ue(by_period) == {"4": {"A": [1]}, "5": {"A": [2, 3]}}


def test_labels_tell_the_values_of_a_measurement_apart_in_version_3():
    message = bytes.fromhex(
        "080000000500090004000500070008000200004103200000080000808000000104000409000042014000000a000300000220000b01200000"
    )
    values = {"A": [9], "A{slice=1-000001}": [4], "A{five_qi=9,max}": [5], "B": [7], "12": [8]}
    assert read(message) == {"measData": values}


def test_the_extensions_of_version_4_are_skipped():
    message = bytes.fromhex(
        "40003b0000000c0006010c0046010000f1103c9a2be1c060000000028000200380ff0500018000410120000001060000000001030000420"
        "12000004003e7"
    )
    assert values_by_ue(message) == {"6": {"A": [None], "B": [2.5]}}


values = st.none() | st.integers(0, 2**32 - 1) | st.floats(allow_nan=False)


@st.composite
def blocks(draw, names=None, periods=None):
    names = names or draw(st.lists(st.sampled_from("ABCDEF"), min_size=1, unique=True))
    periods = periods or draw(st.sampled_from([1, 1, 1, 2]))
    data = {name: draw(st.lists(values, min_size=periods, max_size=periods)) for name in names}
    return Block(data, draw(st.sampled_from([None, 250, 1000])))


def by_ue(blocks):
    return st.dictionaries(st.sampled_from(["0", "1", "300", "70000"]), blocks, min_size=1)


@given(by_ue(blocks()))
def test_format_3_goes_there_and_back_whatever_was_read_before(ues):
    indication = Indication(ue_meas_data=ues)
    assert read(kpm.write_indication(indication)) == msgspec.to_builtins(indication)


@given(blocks(), by_ue(blocks(THREE, 2)))
def test_formats_1_and_2_go_there_and_back(cell, ues):
    indication = Indication(cell.meas_data, cell.granul_period)
    assert kpm.read_indication(kpm.write_indication(indication)) == (indication, {})
    message = kpm.write_indication(Indication(ue_meas_data=ues), by_measurement=True)
    assert values_by_ue(message) == {ue: block.meas_data for ue, block in ues.items()}


def of_ues(ids):
    return Indication(ue_meas_data={str(ue): Block({"A": [ue]}, 1000) for ue in ids})


def test_reports_are_read_rightly_when_what_is_remembered_overflows(monkeypatch):
    monkeypatch.setattr(kpm_indications, "_MAX_REMEMBERED_BYTES", 100)
    indication = of_ues(range(5000, 5030))
    assert read(kpm.write_indication(indication)) == msgspec.to_builtins(indication)


def test_too_many_ues_or_one_twice_are_refused():
    assert len(kpm.read_indication(kpm.write_indication(of_ues(range(MAX_UES))))[1]) == MAX_UES
    for by_measurement in (False, True):
        with pytest.raises(TooLarge, match=f"{MAX_UES + 1} UEs"):
            kpm.read_indication(kpm.write_indication(of_ues(range(MAX_UES + 1)), by_measurement=by_measurement))
    twice = kpm.write_indication(of_ues([77, 78])).replace(bytes([78]), bytes([77]))
    with pytest.raises(Malformed, match="a UE twice"):
        kpm.read_indication(twice)
