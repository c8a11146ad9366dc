import asyncio

import pytest

from xapp.errors import BadInput, Unavailable
from xapp.transports.e2.ric.peers import Rest, find_peers


def addresses(url, *given):
    return {name: peer.address for name, peer in find_peers(url, given).items()}


def test_the_other_services_follow_from_the_subscription_managers_name():
    assert addresses("http://service-ricplt-submgr-http.ricplt:8088/ric/v1") == {
        "submgr": "service-ricplt-submgr-http.ricplt:8088",
        "submgr-admin": "service-ricplt-submgr-http.ricplt:8080",
        "e2mgr": "service-ricplt-e2mgr-http.ricplt:3800",
        "appmgr": "service-ricplt-appmgr-http.ricplt:8080",
        "a1mediator": "service-ricplt-a1mediator-rmr.ricplt:4562",
    }
    assert addresses("submgr").items() >= {"submgr": "submgr:8088", "e2mgr": "e2mgr:3800"}.items()


def test_a_service_that_is_given_wins():
    assert addresses("http://10.0.2.13:8088", "e2mgr=10.0.2.11")["e2mgr"] == "10.0.2.11:3800"
    assert addresses("http://[::1]:8088", "e2mgr=http://[::1]:1/")["e2mgr"] == "[::1]:1"


@pytest.mark.parametrize("url", ["", "sctp://ric", "http://ric:port", "http://a b", "http://a..b", "http://me@ric"])
def test_a_bad_address_is_refused_with_an_example(url):
    with pytest.raises(BadInput, match="must be like http://HOST:8088"):
        addresses(url)


def test_an_unknown_service_is_refused_with_a_hint():
    with pytest.raises(BadInput, match='Did you mean "e2mgr"'):
        addresses("submgr", "e2mngr=host")


def call(answer):
    """What a call gives when the service sends these bytes, and closes the connection."""

    async def serve(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(answer)
        writer.close()

    async def run():
        async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
            return await Rest(find_peers(f"127.0.0.1:{server.sockets[0].getsockname()[1]}", ())).send(
                "submgr", "GET", "/"
            )

    return asyncio.run(run())


def test_an_answer_may_come_in_chunks_as_a_long_one_does_from_go():
    assert call(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\n[\r\n1\r\n]\r\n0\r\n\r\n") == b"[]"


@pytest.mark.parametrize(
    "answer",
    [
        b"",
        b"SSH-2.0\r\n",
        b"HTTP/1.1 200 OK\r\ncontent-length: 9\r\n\r\n[]",
        b"HTTP/1.1 302 Found\r\ncontent-length: 0\r\n\r\n",
    ],
)
def test_an_answer_that_is_cut_or_no_success_names_the_service(answer):
    with pytest.raises(Unavailable, match="the RIC's submgr at"):
        call(answer)
