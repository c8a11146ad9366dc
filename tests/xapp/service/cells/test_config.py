import pytest

from tests.support.e2_node import SLICES, cell_toml
from xapp.e2.address import Address
from xapp.errors import BadInput
from xapp.service.cells.config import read_cells

LAB = cell_toml("lab", 1)


def read(tmp_path, text):
    (tmp_path / "cells.toml").write_bytes(text.encode())
    return read_cells(tmp_path / "cells.toml")


def test_a_file_as_windows_saves_it_reads_the_same(tmp_path):
    assert read(tmp_path, "\ufeff" + LAB.replace("\n", "\r\n").replace("prbs", "PRBs")) == read(tmp_path, LAB)


@pytest.mark.parametrize("given", ['"00066c000"', "0x66C000", "6733824"])
def test_a_cell_identity_may_be_typed_as_text_or_as_a_number(tmp_path, given):
    assert read(tmp_path, cell_toml("lab", 1, f"nr_cell_id = {given}"))["lab"].cell_identity == "00066C000"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "there is no [[cell]]"),
        (LAB + LAB, '2 cells have the name "lab"'),
        (LAB + cell_toml("hall", 1), "2 cells have the e2_node"),
        (f'{LAB}[[cell]]\nname = "hall"\nprbs = 52\n{SLICES}', 'cell "hall" needs an e2_node'),
        (LAB.replace("[2]", "[1]"), 'UE "1" twice'),
        (LAB.replace("sst = 3", "sst = 2"), "S-NSSAI 2 twice"),
        (LAB.replace("weight", "other_ues = true\nweight"), "only one slice can have other_ues"),
        (LAB + "static_min_prb_ratio = 95", "add up to 105"),
        (LAB + "static_min_prb_ratio = 9\nstatic_max_prb_ratio = 8", "is above static_max_prb_ratio"),
        (cell_toml("a/b", 1), "part of a URL"),
        (cell_toml("lab", 1, 'plmn = "001-01"'), "five or six digits"),
        (cell_toml("lab", 1, "nr_cell_id = -1"), "nine hex digits"),
        (LAB.replace("[[cell]]", "[[cells]]"), 'Did you mean "cell"'),
    ],
)
def test_a_wrong_file_names_the_cause(tmp_path, text, cause):
    with pytest.raises(BadInput) as raised:
        read(tmp_path, text)
    assert cause in str(raised.value)


@pytest.mark.parametrize(
    ("url", "target"),
    [
        ("sctp://", ("127.0.0.1", 36421)),
        ("sctp://:9", ("127.0.0.1", 9)),
        ("SCTP://[::1]", ("::1", 36421)),
        ("unix:/run/e2", "/run/e2"),
        ("unix:///run/e2", "/run/e2"),
    ],
)
def test_an_address_is_on_loopback_unless_it_names_a_host(url, target):
    assert Address.parse(url).target == target


@pytest.mark.parametrize("url", ["", "127.0.0.1:36421", "tcp://127.0.0.1", "sctp://a:b", "unix:"])
def test_a_wrong_address_gets_an_example(url):
    with pytest.raises(BadInput, match=r"sctp://127\.0\.0\.1:36421"):
        Address.parse(url)
