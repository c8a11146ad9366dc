import pytest

from xapp.errors import BadInput
from xapp.transports.e2.ric.peers import find_peers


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
