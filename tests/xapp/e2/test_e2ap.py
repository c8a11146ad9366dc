import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pycrate_asn1dir.E2AP import E2AP_PDU_Descriptions

from tests.support import srsran
from xapp.e2 import ccc, e2ap, elements, kpm, rc
from xapp.e2.bits import with_length
from xapp.e2.e2ap import Cause, NodeId, RequestId
from xapp.errors import BadInput, Malformed, TooLarge

PYCRATE = E2AP_PDU_Descriptions.E2AP_PDU


def some(item):
    return st.lists(item, min_size=1, max_size=3)


byte, short, function_id = st.integers(0, 255), st.integers(0, 65_535), st.integers(0, 4095)
octets = st.binary(min_size=1, max_size=200)
plmns = st.sampled_from(["00101", "310410", "99970"])
part_ids = st.none() | st.integers(0, 2**36 - 1)
request_ids = st.builds(RequestId, short, short)
causes = st.sampled_from(
    [Cause(group, reason) for group, reasons in elements.CAUSES.items() for reason in reasons.split()]
    + [Cause("ric-request", "event-trigger-not-supported")]
)


def nodes_of(kind, bits, **more):
    return st.builds(NodeId, plmns, st.integers(0, 2**bits - 1), st.just(bits), kind=st.just(kind), **more)


nodes = st.one_of(
    *(nodes_of(kind, bits, du_id=part_ids, cu_up_id=part_ids) for kind in ("gnb", "en_gnb") for bits in (22, 32)),
    nodes_of("ng_enB_longmacro", 21, du_id=part_ids),
    nodes_of("enB_home", 28),
    nodes_of("enB_shortmacro", 18),
)
interfaces = st.one_of(
    st.tuples(st.sampled_from(["ng", "s1"]), st.just("amf one")),
    st.tuples(st.sampled_from(["e1", "f1", "w1"]), st.integers(0, 2**36 - 1)),
    st.tuples(st.just("xn"), st.tuples(st.just("gnb"), nodes_of("gnb", 24))),
    st.tuples(st.just("x2"), st.tuples(nodes_of("enB_macro", 20), st.none() | nodes_of("en_gnb", 22))),
)
components = some(st.builds(lambda id, *parts: e2ap.Component(id[0], id, parts), interfaces, octets, octets))
removed = some(interfaces.map(lambda id: e2ap.Component(id[0], id)))
functions = some(st.builds(e2ap.RanFunction, function_id, octets, function_id, st.sampled_from(kpm.OIDS)))
node_requests = st.one_of(
    st.builds(e2ap.SetupRequest, byte, nodes, functions, components),
    st.builds(e2ap.ConfigurationUpdate, byte, st.none() | nodes, components, components, removed),
    st.builds(e2ap.ConfigurationUpdate, byte),
    st.builds(e2ap.ServiceUpdate, byte, functions, functions, some(function_id)),
    st.builds(e2ap.ResetRequest, byte, causes),
)
ids = request_ids, function_id
MESSAGES = {
    "a node's requests": node_requests,
    "their answers": node_requests.map(e2ap.acknowledge) | st.builds(e2ap.SetupFailure, byte, causes),
    "errors": st.builds(e2ap.ErrorIndication, *(st.none() | part for part in (byte, *ids, causes))),
    "subscriptions": st.one_of(
        st.builds(e2ap.SubscriptionRequest, *ids, octets, some(st.builds(e2ap.Action, byte, octets))),
        st.builds(e2ap.SubscriptionResponse, *ids, some(byte), some(st.builds(e2ap.Refusal, byte, causes))),
        st.builds(e2ap.SubscriptionFailure, *ids, causes),
    ),
    "deletions": st.one_of(
        st.builds(e2ap.SubscriptionDeleteRequest, *ids),
        st.builds(e2ap.SubscriptionDeleteResponse, *ids),
        st.builds(e2ap.SubscriptionDeleteFailure, *ids, causes),
        st.builds(e2ap.SubscriptionDeleteRequired, some(st.builds(e2ap.Removal, *ids, causes))),
    ),
    "indications and controls": st.one_of(
        st.builds(e2ap.Indication, *ids, byte, octets, octets, st.none() | short),
        st.builds(e2ap.ControlRequest, *ids, octets, octets),
        st.builds(e2ap.ControlAcknowledge, *ids, st.none() | octets),
        st.builds(e2ap.ControlFailure, *ids, causes, st.none() | octets),
    ),
}


def through_pycrate(pdu):
    PYCRATE.from_aper(pdu)
    assert "_unk_" not in repr(PYCRATE.get_val())
    return PYCRATE.to_aper()


@pytest.mark.parametrize("kind", MESSAGES)
@settings(max_examples=40)
@given(data=st.data())
def test_every_message_goes_there_and_back_and_pycrate_writes_the_same_bytes(kind, data):
    message = data.draw(MESSAGES[kind])
    pdu = e2ap.encode(message)
    assert e2ap.decode(pdu) == message
    assert through_pycrate(pdu) == pdu


def test_every_cause_has_the_name_that_pycrate_gives_it():
    for group, reasons in elements.CAUSES.items():
        for reason in reasons.split():
            PYCRATE.from_aper(e2ap.encode(e2ap.SetupFailure(0, Cause(group, reason))))
            _, (their_group, their_reason) = PYCRATE.get_val()[1]["value"][1]["protocolIEs"][1]["value"]
            assert (their_group.lower(), their_reason) == (group.replace("-", ""), reason)


def test_a_large_indication_is_sent_in_fragments():
    message = e2ap.Indication(RequestId(1, 1), 2, 1, b"header", bytes(range(256)) * 300)
    assert e2ap.decode(through_pycrate(e2ap.encode(message))) == message


@pytest.mark.parametrize("name", srsran.NAMES)
def test_what_srsran_sent_or_took_is_written_again_byte_for_byte(name):
    assert e2ap.encode(srsran.message(name)) == srsran.pdu(name)


def test_srsrans_setup_is_read_and_answered_as_it_accepted():
    request = srsran.message("e2_setup_request")
    assert (request.node.name, request.node.plmn) == ("gnbd_001_001_00019b_0", "00101")
    assert [(f.id, f.oid) for f in request.functions] == [(2, kpm.OIDS[0]), (3, rc.OIDS[0]), (4, ccc.OIDS[0])]
    assert e2ap.encode(e2ap.acknowledge(request)) == srsran.pdu("e2_setup_response")


def test_a_request_with_values_of_a_later_version_can_still_be_answered():
    f1, later = e2ap.Component("f1", ("f1", 0)), e2ap.Component("unknown", ("unknown", None))
    answer = e2ap.acknowledge(e2ap.ConfigurationUpdate(300, added=[later, f1]))
    assert e2ap.decode(through_pycrate(e2ap.encode(answer))) == answer
    assert (answer.transaction_id, [outcome.id for outcome in answer.added]) == (300, [f1.id])


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("sub_response_style4", e2ap.SubscriptionResponse(RequestId(123, 1), 2, [1])),
        (
            "sub_failure_slice_label",
            e2ap.SubscriptionFailure(RequestId(123, 7), 2, Cause("misc", "control-processing-overload")),
        ),
        ("sub_delete_request", e2ap.SubscriptionDeleteRequest(RequestId(123, 6), 2)),
        ("sub_delete_response", e2ap.SubscriptionDeleteResponse(RequestId(123, 6), 2)),
        ("control_answer_rc", e2ap.ControlAcknowledge(RequestId(1, 0), 3)),
        ("control_answer_rc_unknown_ue", e2ap.ControlFailure(RequestId(2, 0), 3, Cause())),
        ("control_answer_ccc_dedicated_0", e2ap.ControlFailure(RequestId(123, 14), 4, Cause())),
        ("control_answer_ccc_wrong_cell", e2ap.ControlFailure(RequestId(123, 12), 4, Cause())),
    ],
)
def test_srsrans_answers_are_read(name, message):
    assert srsran.message(name) == message


@pytest.mark.parametrize(
    ("node", "name"),
    [
        (NodeId("20899", 0xE00, 32), "gnb_208_099_00000e00"),
        (NodeId("310410", 411, cu_up_id=26), "gnbc_310_410_00019b_1a"),
        (NodeId("00101", 411, du_id=1, cu_up_id=2), "gnb_001_001_00019b"),
        (NodeId("00101", 5, 20, kind="enB_macro"), "enB_macro_001_001_000005"),
    ],
)
def test_a_node_is_named_as_the_o_ran_sc_ric_names_it(node, name):
    assert node.name == name


def with_elements(head, *parts):
    return bytes.fromhex(head) + with_length(len(parts).to_bytes(3) + b"".join(map(bytes.fromhex, parts)))


REQUEST, FUNCTION = "001d000500007b0006", "000500020002"


def test_unknown_elements_and_procedures_are_skipped():
    with_more = with_elements("200900", "03e74003aabbcc", FUNCTION, "001d000880007b0006010107")
    assert e2ap.decode(with_more) == srsran.message("sub_delete_response")
    assert e2ap.decode(with_elements("201000", REQUEST)) == e2ap.Unknown(16, "response")


@pytest.mark.parametrize(
    ("pdu", "error", "words"),
    [
        (b"", Malformed, "PDU is malformed: it ends early"),
        (b"GET / HTTP/1.1\r\n" * 4, Malformed, "PDU is malformed"),
        (with_elements("200900", REQUEST, FUNCTION) + b"\0", Malformed, "1 bytes follow its end"),
        (with_elements("200900", REQUEST), Malformed, "SubscriptionDeleteResponse is malformed: it has no function_id"),
        (with_elements("200900", REQUEST, FUNCTION, FUNCTION), Malformed, "function_id twice"),
        (with_elements("200900", REQUEST, "00050002ffff"), Malformed, "not between 0 and 4095, in function_id"),
        (with_elements("200900", *["03e74000"] * 65), TooLarge, "65 elements"),
        (bytes(e2ap.MAX_PDU_BYTES + 1), TooLarge, "the limit is 262144"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_pdu_gets_an_error_that_names_the_cause(pdu, error, words):
    with pytest.raises(error, match=words):
        e2ap.decode(pdu)


def test_a_cut_pdu_is_never_taken_for_a_whole_one():
    pdu = srsran.pdu("indication_style4")
    for size in range(len(pdu)):
        with pytest.raises(Malformed, match="ends early"):
            e2ap.decode(pdu[:size])


def test_a_value_that_does_not_fit_is_refused():
    with pytest.raises(BadInput, match=r"65536 is not between 0 and 65535, in request_id\.requestor"):
        e2ap.encode(e2ap.SubscriptionDeleteRequest(RequestId(65_536, 0), 2))
