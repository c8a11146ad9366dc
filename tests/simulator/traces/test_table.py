import dataclasses
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.support.traces import HEADER, row
from simulator.traces import read_traces
from simulator.traces.table import MAX_LINE_LENGTH
from xapp.errors import BadInput

ROWS = [row(250 * k, 1250 * k, granted=1000 * k, cqi=6.125 + k) for k in range(6)]
PLAIN = "\n".join([HEADER, *ROWS]) + "\n"


def each_line(change, text=PLAIN):
    return "".join(change(line) + "\n" for line in text.splitlines())


def reversed_columns(text):
    return each_line(lambda line: ",".join(reversed(line.split(","))), text)


def european(text):
    return text.replace(",", ";").replace(".", ",")


def grouped(text):
    return re.sub(r"\d{4,}", lambda number: f"{int(number[0]):,}".replace(",", "."), european(text))


def read(tmp_path, text):
    path = tmp_path / "1_metrics.csv"
    path.write_bytes(text.encode() if isinstance(text, str) else text)
    return read_traces([path])[0]


SAVED = {
    "semicolons and decimal commas": european(PLAIN),
    "thousands marks": grouped(PLAIN),
    "tabs": PLAIN.replace(",", "\t"),
    "tabs and decimal commas": european(PLAIN).replace(";", "\t"),
    "quoted decimal commas": each_line(lambda line: '"' + european(line).replace(";", '","') + '"'),
    "spaces": PLAIN.replace(",", " , "),
    "byte-order mark": "\ufeff" + PLAIN,
    "CRLF": PLAIN.replace("\n", "\r\n"),
    "CR": PLAIN.replace("\n", "\r"),
    "upper case": PLAIN.upper(),
    "reordered columns": reversed_columns(PLAIN),
    "empty rows": PLAIN.replace("\n", "\n\n" + "," * 35 + "\n"),
    "title": 'Trial 3; "base station, 1\n\n' + PLAIN,
    "the longest line": "x" * MAX_LINE_LENGTH + "\r\n" + PLAIN,
    "title in another encoding": "Essai n° 3\n".encode("cp1252") + PLAIN.encode(),
    "repeated header": "\n".join([HEADER, *ROWS[:3], "\ufeff" + HEADER, *ROWS[3:]]),
    "two files joined": "\n".join([HEADER, *ROWS[:3], "Part 2", reversed_columns("\n".join([HEADER, *ROWS[3:]]))]),
    "rows out of order": "\n".join([HEADER, *reversed(ROWS)]),
    "rows twice": PLAIN + PLAIN,
}


def assert_same(trace, expected):
    for field in dataclasses.fields(trace):
        if field.name not in ("notes", "rows"):
            np.testing.assert_array_equal(getattr(trace, field.name), getattr(expected, field.name), field.name)


@pytest.mark.parametrize("form", SAVED)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, form):
    trace = read(tmp_path, SAVED[form])
    assert trace.demand_prbs[:, 0].tolist() == [0, 5, 10, 15, 20, 25]
    assert_same(trace, read(tmp_path, PLAIN))


def test_a_last_line_cut_anywhere_is_never_misread(tmp_path):
    whole, last = read(tmp_path, PLAIN), row(1500, 12345)
    for length in range(1, len(last) - 1):
        trace = read(tmp_path, PLAIN + last[:length])
        assert_same(trace, whole)
        assert trace.notes == ("1 row left out for being cut short at the end of a file",)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "line 1: found no header"),
        (PLAIN.encode("utf-16"), "line 1: .*UTF-8"),
        (PLAIN.replace("dl_cqi", "quality"), "line 1: the header has the column dl_cqi nowhere"),
        ("Timestamp,CellID,CQI\n2020.01.01,1,8\n", 'line 1: .* sum_requested_prbs, dl_cqi nowhere. It has .*"CellID"'),
        ("Drive test\ntime;cell\n1;2\n", 'line 2: .* Timestamp, sum_requested_prbs, dl_cqi nowhere. It has "time"'),
        ("\n".join(ROWS), "line 1: found no header"),
        (PLAIN.replace("dl_mcs", "DL CQI"), "line 1: the header has the column dl_cqi twice"),
        ("Title\n" + PLAIN.replace(",2500,", ",lots,"), 'line 5: sum_requested_prbs is "lots", expected a number'),
        (PLAIN.replace(".", ","), "line 2: .*it has 38.*Decimal commas"),
        (PLAIN.replace(ROWS[2], ROWS[2][:40]), "line 4: not a row of the header's 36 fields"),
        (PLAIN.replace(ROWS[2], '"' + ROWS[2]), "line 4: a quote is left open"),
        (re.sub(r"\.\d+", "", PLAIN).replace(",1250,", ",1.250,"), "line 3: .*thousands or a fraction"),
        (re.sub(r"170000000\d{4}", "1.7E+12", PLAIN), "line 3: .*spreadsheet may have rounded"),
        (PLAIN + "9" * (MAX_LINE_LENGTH + 1), "line 8: longer than the limit"),
    ],
    ids=lambda value: value[-30:] if str(value).startswith("line") else "",
)
def test_an_ambiguous_file_gets_its_name_line_and_cause(tmp_path, text, message):
    with pytest.raises(BadInput, match=f"1_metrics.csv, {message}"):
        read(tmp_path, text)


@given(st.lists(st.tuples(st.integers(0, len(PLAIN)), st.integers(0, 9), st.text(',;."\n\r\0-e19 ', max_size=4))))
def test_a_damaged_file_is_refused_or_gives_sound_numbers(tmp_path, damage):
    text = PLAIN
    for place, length, noise in damage:
        text = text[:place] + noise + text[place + length :]
    try:
        trace = read(tmp_path, text)
    except BadInput:
        return
    assert (trace.demand_prbs >= 0).all()
    assert (trace.bps_per_prb > 0).all()
    assert np.isfinite(trace.demand_prbs * trace.bps_per_prb).all()
