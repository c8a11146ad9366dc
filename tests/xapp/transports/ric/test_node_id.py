"""A node's id is read as the E2 manager writes it."""

import pytest

from xapp.e2.e2ap import NodeId
from xapp.transports.e2.ric.nodes import _read_node


@pytest.mark.parametrize(
    ("body", "node_id"),
    [
        (b'{"globalNbId": {"plmnId": "00F110", "nbId": "0000000000000110011011"}}', NodeId("00101", 411, 22)),
        (b'{"globalNbId": {"plmnId": "02F899", "nbId": "00000e00"}}', None),
        (b"{}", None),
    ],
)
def test_a_node_has_an_id_only_if_its_plmn_and_bits_are_whole(body, node_id):
    assert _read_node(body).id.as_in_setup() == node_id
