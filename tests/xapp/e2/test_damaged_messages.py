from contextlib import suppress
from functools import partial
from random import Random

import pytest

from tests.support import srsran
from xapp.e2 import ccc, e2ap, kpm, rc
from xapp.errors import Malformed, TooLarge


def answer(pdu):
    message = e2ap.decode(pdu)
    if isinstance(message, e2ap.SetupRequest):
        e2ap.encode(e2ap.acknowledge(message))


CAP = srsran.message("control_request_rc")
SETUP = srsran.message("e2_setup_request")
SHORT_SETUP = e2ap.SetupRequest(0, SETUP.node, [e2ap.RanFunction(2, b"x", 0, "1.3")], SETUP.components)
DECODERS = {
    "setup": (answer, e2ap.encode(SHORT_SETUP)),
    "subscription": (answer, srsran.pdu("sub_request_style3")),
    "KPM function": (kpm.decode_function, srsran.function_definition(2)),
    "KPM action": (kpm.read_action_definition, srsran.message("sub_request_style5").actions[0].definition),
    "KPM format 1": (kpm.read_indication, srsran.message("indication_stock_style1").message),
    "KPM format 3": (kpm.read_indication, srsran.message("indication_style4").message),
    "RC": (partial(rc.read_cap_control, CAP.header), CAP.message),
    "CCC outcome": (ccc.refusals, srsran.message("control_answer_ccc").outcome),
}


@pytest.mark.parametrize("name", DECODERS)
def test_a_damaged_message_is_read_or_refused_and_spoils_no_later_one(name):
    (decode, whole), random, refused = DECODERS[name], Random(0), 0
    before = decode(whole)
    for _ in range(300):
        damaged = bytearray(whole)
        for _ in range(random.randint(1, 3)):
            damaged[random.randrange(len(whole))] ^= 1 << random.randrange(8)
        refused += 1
        with suppress(Malformed, TooLarge):
            decode(bytes(damaged))
            refused -= 1
    assert refused
    assert decode(whole) == before
