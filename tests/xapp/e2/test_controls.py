import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import srsran
from xapp.e2 import ccc, rc
from xapp.e2.ccc import SliceRatios
from xapp.e2.rc import UeId
from xapp.errors import Malformed, TooLarge

CELL = "00101", "00066C000"
ratios, ssts, sds = st.integers(0, 100), st.integers(0, 255), st.sampled_from([None, "000001", "abcdef"])


@pytest.mark.parametrize(("name", "ue"), [("control_request_rc", 2), ("control_request_rc_unknown_ue", 9)])
def test_our_cap_is_the_one_that_srsran_was_sent(name, ue):
    request = srsran.message(name)
    assert rc.cap_control(UeId.of_du(ue), 30, "00101", 1, "000001") == (request.header, request.message)


@given(st.integers(0, 2**32 - 1).map(UeId.of_du), ratios, st.sampled_from(["00101", "310410"]), ssts, sds)
def test_a_cap_goes_there_and_back(ue, ratio, plmn, sst, sd):
    assert rc.read_cap_control(*rc.cap_control(ue, ratio, plmn, sst, sd)) == rc.Cap(ue, ratio, plmn, sst, sd)


def test_parameters_that_nest_without_end_are_refused():
    header = srsran.message("control_request_rc").header
    with pytest.raises(TooLarge, match="nested"):
        rc.read_cap_control(header, bytes.fromhex("000001" + "0000440000" * 5000))


@pytest.mark.parametrize(
    ("name", "cell", "slices"),
    [
        ("ccc", CELL, [SliceRatios(2, None, 10, 50)]),
        ("ccc_min_0", CELL, [SliceRatios(2, None, 0, 50)]),
        ("ccc_dedicated_0", CELL, [SliceRatios(2, None, 10, 50, 0)]),
        ("ccc_unknown_slice", CELL, [SliceRatios(7, None, 10, 50)]),
        ("ccc_wrong_sd", CELL, [SliceRatios(1, None, 10, 50)]),
        ("ccc_wrong_cell", ("00101", "00066C001"), [SliceRatios(2, None, 10, 50)]),
        ("ccc_two_slices", CELL, [SliceRatios(1, "000001", 73, 100), SliceRatios(2, None, 27, 63)]),
    ],
)
def test_our_ratios_are_those_that_srsran_was_sent(name, cell, slices):
    request = srsran.message(f"control_request_{name}")
    header, message = ccc.ratio_control(*cell, slices)
    assert (json.loads(header), json.loads(message)) == (json.loads(request.header), json.loads(request.message))
    assert ccc.read_ratio_control(request.message) == ccc.RatioControl(*cell, slices)


@pytest.mark.parametrize("name", ["ccc", "ccc_min_0", "ccc_unknown_slice", "ccc_wrong_sd"])
def test_a_node_acknowledges_as_srsran_does(name):
    outcome = srsran.message(f"control_answer_{name}").outcome
    control = ccc.read_ratio_control(srsran.message(f"control_request_{name}").message)
    assert json.loads(ccc.outcome(control)) == json.loads(outcome)
    assert ccc.refusals(outcome) == []


def test_a_structure_that_failed_is_a_refusal_and_its_words_stay_text():
    failed = [{"ranConfigurationStructureName": "O-RRMPolicyRatio", "cause": "NotAvailable\x1b[2J"}]
    outcome = {"listOfCellsForControlOutcome": [{"ranConfigurationStructuresFailedList": failed}]}
    for document in (outcome, {"controlOutcomeFormat": outcome}):
        assert ccc.refusals(json.dumps(document).encode()) == ["O-RRMPolicyRatio: NotAvailable?[2J"]


def test_srsrans_function_lists_its_cell():
    function = ccc.decode_function(srsran.function_definition(4))
    assert function == ccc.Function([CELL], has_ratios=True)
    assert ccc.decode_function(ccc.encode_function(function)) == function
    assert ccc.decode_function(b"{}") == ccc.Function([], has_ratios=False)


@pytest.mark.parametrize(
    ("read", "document", "words"),
    [
        (ccc.refusals, b"\x00\x01", "not valid JSON"),
        (ccc.refusals, b'{"listOfCellsForControlOutcome": 3}', "listOfCellsForControlOutcome"),
        (ccc.decode_function, b'{"x":' + b"[" * 200_000, "not valid JSON"),
        (ccc.read_ratio_control, srsran.message("control_request_ccc_type_prb").message, "PRB_DL or PRB_UL"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_json_gets_an_error_that_names_the_cause(read, document, words):
    with pytest.raises(Malformed, match=words):
        read(document)
