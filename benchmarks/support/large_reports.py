"""The `aoi` requests that cost the most to decide."""

import json

from xapp.problems.aoi.scenario import MAX_NODES, MAX_PRBS


def large_request(seq=0, nodes=MAX_NODES, prbs=MAX_PRBS, node="large"):
    """Return a request as JSON. Every node is due, all rank the PRBs alike, and together they pass the cap.

    256 of the largest fit in one batch.
    """
    report = {
        "source_age": [0] * nodes,
        "node_age": [99] * nodes,
        "rate_bps": [1e7] * nodes,
        "gain": [[1] * prbs] * nodes,
        "scenario": {"max_power_dbm": -50},
    }
    return json.dumps({"policy": "aoi", "node": node, "seq": seq, "report": report}).encode()


def batch_of(bodies):
    """Return the body of a /decide/batch of these requests."""
    return b'{"requests":[%b]}' % b",".join(bodies)


def post(path, body):
    """The bytes of an HTTP request."""
    return b"POST %b HTTP/1.1\r\nhost: localhost\r\ncontent-length: %d\r\n\r\n%b" % (path.encode(), len(body), body)
