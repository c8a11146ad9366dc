import json
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from xapp.errors import BadInput, TooLarge
from xapp.oran.indication import NAMES, Omissions, read_indication

SAMPLE = {"RRU.PrbAvailDl": [41], "RRU.PrbUsedDl": [11], "RRU.PrbTotDl": [21], "DRB.UEThpDl": [7100.0]}
SAMPLE["DRB.RlcSduDelayDl"] = [27.6]


def read(indication, directions=1):
    omissions = Omissions()
    text = indication if isinstance(indication, str) else json.dumps(indication)
    ues, cell = read_indication(text.encode(), 52, omissions, directions)
    table = np.reshape([cell] if cell else [*ues.values()], (-1, directions, 3)).T
    return (
        None if cell else list(ues),
        table,
        {kind: (entry.count, entry.names) for kind, entry in omissions.by_kind.items()},
    )


def of_one_ue(data, **more):
    _, table, left_out = read({"ueMeasData": {"7": {"measData": data, **more}}})
    return table[:, 0, 0].tolist(), left_out


@pytest.mark.parametrize(
    ("indication", "ues"),
    [
        ({"measData": SAMPLE, "granulPeriod": 1000}, None),
        ({"ueMeasData": {"0": {"measData": SAMPLE}}, "matchingCond": [{"any": 1}], "granulPeriod": 1000}, ["0"]),
        ({"ueMeasData": {"0": {"measData": SAMPLE, "granulPeriod": 1000}}}, ["0"]),
    ],
)
def test_every_report_style_is_read_in_our_units(indication, ues):
    found, table, left_out = read(indication)
    assert (found, left_out) == (ues, {})
    assert table.ravel() == pytest.approx([7.1e6, 11, 0.00276])


@pytest.mark.parametrize("indication", [{}, None, {"ueMeasData": {}}, {"ueMeasData": {"0": None}}, {"measData": {}}])
def test_an_empty_indication_has_no_ues(indication):
    assert read(indication)[0] == []


def test_periods_are_averaged_without_their_nulls():
    (throughput_bps, used, _), left_out = of_one_ue({"DRB.UEThpDl": [100, None, 300], "RRU.PrbUsedDl": [None]})
    assert throughput_bps == 2e5
    assert math.isnan(used)
    assert left_out == {"null_items": (2, ["DRB.UEThpDl of UE 7", "RRU.PrbUsedDl of UE 7"])}


@pytest.mark.parametrize("value", ["-1", "53", "1e999", "true", '"11"', "[11]", "{}", "1" + "0" * 40])
def test_an_absurd_value_is_missing_and_named(value):
    _, table, left_out = read(f'{{"ueMeasData": {{"7": {{"measData": {{"RRU.PrbUsedDl": [{value}]}}}}}}}}')
    assert np.isnan(table).all()
    assert left_out == {"absurd_values": (1, ["RRU.PrbUsedDl of UE 7"])}


def test_unknown_measurements_are_counted_in_full_and_named_in_part():
    _, left_out = of_one_ue({"CQI": [1835], **{f"name{number}": [1] for number in range(20)}})
    count, names = left_out["unknown_measurements"]
    assert (count, names[0], len(names)) == (21, "CQI", 8)


def test_a_total_is_a_percent_and_a_zero_gives_way():
    assert of_one_ue({"RRU.PrbTotDl": [50]})[0][1] == 26
    assert of_one_ue({"RRU.PrbTotDl": [0], "RRU.PrbUsedDl": [11]})[0][1] == 11
    assert of_one_ue({"RRU.PrbTotDl": [50], "RRU.PrbUsedDl": [0]})[0][1] == 26
    assert read({"measData": {"RRU.PrbAvailDl": [41]}})[1][1, 0, 0] == 11


def test_no_prbs_beside_a_high_throughput_is_not_read_as_idle():
    (_, used, _), left_out = of_one_ue({"DRB.UEThpDl": [7100], "RRU.PrbUsedDl": [0], "RRU.PrbTotDl": [0]})
    assert math.isnan(used)
    assert left_out["absurd_values"][0] == 1


def test_a_volume_stands_in_for_throughput_where_the_period_is_known():
    assert of_one_ue({"DRB.RlcSduTransmittedVolumeDL": [500]}, granulPeriod=250)[0][0] == 2e6
    assert math.isnan(of_one_ue({"DRB.RlcSduTransmittedVolumeDL": [500]})[0][0])


def test_what_is_not_shaped_like_an_indication_is_refused_by_field():
    with pytest.raises(BadInput, match=r"indication\.ueMeasData: expected"):
        read({"ueMeasData": [1]})
    with pytest.raises(TooLarge, match="1025 UEs"):
        read({"ueMeasData": dict.fromkeys(range(1025))})


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(max_size=2),
    lambda inner: st.lists(inner, max_size=3),
    max_leaves=4,
)


@given(st.dictionaries(st.sampled_from([*NAMES[0], *NAMES[1], "CQI"]), VALUES), VALUES)
def test_any_values_give_numbers_that_are_sound_or_missing(data, period):
    for indication in ({"measData": data, "granulPeriod": period}, {"ueMeasData": {"0": {"measData": data}}}):
        table = read(indication, directions=2)[1]
        assert not (table < 0).any()
        assert not np.isinf(table).any()
        assert not (table[1] > 52).any()
