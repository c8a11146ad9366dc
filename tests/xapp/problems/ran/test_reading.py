"""KPM is read as real gNBs send it, and what is unknown is never scored as met."""

import json
import math

import pytest

from tests.support.ran import NO_QUEUE, QUEUE, answer, by_policy, by_rule, ratios, read_report, report, ue
from xapp.errors import BadInput
from xapp.problems.ran.stacking import read_cell

BOTH = pytest.mark.parametrize("decide", [by_rule, by_policy])
LIGHT, HUNGRY = {"ues": [0], "dl_bps": 2e6}, {"ues": [1], "dl_bps": 24e6}
FULL = {0: ue(16000, 24, QUEUE), 1: ue(16000, 24, QUEUE)}


def sample(block, **fields):
    return read_cell(report({0: block}, LIGHT, **fields)).measurements.samples[0][0]


def test_units_become_bits_a_second_and_milliseconds():
    assert sample(ue(700, 3, 25, 900, 50)) == pytest.approx((7e5, 3, 2.5, 9e5, 0.5))


@pytest.mark.parametrize("more", [(), (9000, 35), (0, 0), (-1, 0), (9000, None), (9000.5, True)])
@pytest.mark.parametrize("usual", [(8000.0, 12, 31.5), (0.0, 0, None), (8000.0, 12, -5.0)])
def test_the_quick_reading_of_a_usual_block_agrees_with_the_general_one(usual, more):
    block = ue(*usual, *more)
    unusual = {**block, "measData": {**block["measData"], "DRB.UEThpUl": [0]}}
    assert sample(block) == pytest.approx(sample(unusual), nan_ok=True)


def test_several_periods_are_averaged_over_those_that_are_valid():
    block = {"measData": {"DRB.UEThpDl": [100, None, 300, -5, "x", True], "CQI": [9]}}
    message = answer(report({0: block}, LIGHT))
    assert sample(block)[0] == 2e5
    counts = {kind: entry.count for kind, entry in message.left_out.items()}
    assert counts == {"null_items": 1, "absurd_values": 3, "unknown_measurements": 1}


def test_a_percent_and_an_air_delay_stand_in_for_prbs_and_delay():
    block = {"measData": {"DRB.UEThpDl": [700], "RRU.PrbTotDl": [50], "DRB.AirIfDelayDl": [40]}}
    assert sample(block)[:3] == (7e5, 26, 4)


def test_admitted_volume_is_never_taken_for_throughput():
    message = answer(report({0: {"measData": {"DRB.RlcSduTransmittedVolumeDL": [8000]}, "granulPeriod": 1000}}, LIGHT))
    assert message.kpis is None
    assert message.left_out["ues_not_reported"].names == ["0"]


def test_volume_shows_a_ue_that_waits_and_gets_nothing():
    message = answer(report({0: ue(0, 0, None, 8000, 0), 1: ue(32000, 48, QUEUE)}, LIGHT, HUNGRY))
    assert message.kpis.misses == {"1": 1, "2": 0}


def test_volume_and_drops_give_an_offer_below_the_need():
    ues = {0: ue(16000, 24, QUEUE), 1: ue(16000, 24, QUEUE, 16000, 25)}
    assert answer(report(ues, LIGHT, HUNGRY)).kpis.satisfaction["2"] == 0.8


@pytest.mark.parametrize("delay", [-14782.6, -0.1, 1e30, None])
def test_an_overflowed_delay_is_a_long_queue_even_in_a_cell_that_reads_85_percent(delay):
    message = answer(report({0: ue(8000, 12, NO_QUEUE), 1: ue(18000, 32, delay)}, LIGHT, HUNGRY))
    assert (message.kpis.satisfaction, message.kpis.misses) == ({"1": 1, "2": 0.75}, {"1": 0, "2": 1})
    assert message.quotas[1].why == "1 of 1 UE queues, at 75% of its need"


@BOTH
def test_zero_throughput_beside_busy_prbs_is_missing_and_the_ratios_stay(decide):
    slices = [slice_ | {"min_prb_ratio": 40, "max_prb_ratio": 70} for slice_ in (LIGHT, HUNGRY)]
    message = answer(report({0: ue(0, 22, None), 1: ue(0, 22, None)}, *slices), decide)
    assert (message.kpis, ratios(message), message.ignored) == (None, [(40, 70)] * 2, [])
    assert "enable_rlc" in message.notes[0]


@BOTH
def test_a_ue_that_is_no_longer_reported_has_left_and_keeps_no_prbs(decide):
    robots = {"ues": [2], "dl_bps": 2e6, "dl_delay_ms": 10, "min_prb_ratio": 30}
    message = answer(report(FULL | {7: ue(300, 1, NO_QUEUE)}, LIGHT, HUNGRY, robots), decide)
    assert (ratios(message)[2], message.quotas[2].why) == ((0, 100), "none of its UEs was reported")
    assert "3" not in message.kpis.misses
    assert {kind: entry.names for kind, entry in message.left_out.items()} == {
        "ues_not_reported": ["2"],
        "ues_in_no_slice": ["7"],
    }


@BOTH
def test_robots_that_get_their_rate_half_a_second_late_miss_and_get_a_minimum(decide):
    robots = {"ues": [2], "dl_bps": 2e6, "dl_delay_ms": 10, "weight": 4}
    ues = {0: ue(14000, 22, QUEUE), 1: ue(14000, 22, QUEUE), 2: ue(2000, 4, 5000)}
    message = answer(report(ues, {"ues": [0, 1], "dl_bps": 1e7}, robots), decide)
    assert (message.kpis.misses, message.kpis.score) == ({"1": 0, "2": 1}, 0.2)
    assert message.quotas[1].why.endswith("for up to 500 ms; 1 of 1 UE late, as estimated from the mean delay")
    assert ratios(message)[1][0] >= 16  # Twice what they use.


def test_a_slice_with_a_delay_is_not_scored_where_no_delay_is_reported():
    message = answer(report({0: ue(2000, 3), 1: ue(25000, 40)}, LIGHT | {"dl_delay_ms": 10}, HUNGRY))
    assert message.kpis.misses == {"2": 0}
    assert "no UE has DRB.RlcSduDelayDl" in message.notes[0]


def test_with_no_delay_a_ue_is_backlogged_if_it_gets_all_that_a_full_cell_gives():
    assert answer(report({0: ue(16000, 24), 1: ue(16000, 24)}, LIGHT, HUNGRY)).kpis.misses == {"1": 0, "2": 1}
    assert answer(report({0: ue(8000, 12), 1: ue(8000, 12)}, LIGHT, HUNGRY)).kpis.misses == {"1": 0, "2": 0}


def test_oai_counts_microseconds_and_a_report_that_looks_like_its_gets_a_note():
    ues = {0: {"measData": {"DRB.UEThpDl": [400], "DRB.RlcSduDelayDl": [900], "RRU.PrbTotDl": [1]}}}
    told = answer(report(ues, LIGHT | {"dl_delay_ms": 10}, HUNGRY, gnb="oai"))
    assert (told.kpis.misses, told.notes) == ({"1": 0}, [])
    untold = answer(report(ues, LIGHT, HUNGRY))
    assert (untold.kpis, ratios(untold)) == (None, [(0, 100)] * 2)
    assert 'set "gnb" to "oai"' in untold.notes[0]


def test_the_whole_cells_measurements_count_only_where_one_slice_has_every_ue():
    def cell(*slices):
        body = {"prbs": 52, "indication": ue(30000, 48, QUEUE), "slices": slices}
        return answer(read_report(json.dumps(body).encode()))

    assert cell({"sst": 1, "ues": [0, 1], "dl_bps": 2e7}).kpis.satisfaction == {"1": 0.75}
    two = cell({"sst": 1, "ues": [0]}, {"sst": 2, "ues": [1]})
    assert two.kpis is None
    assert "does not tell the slices apart" in two.notes[0]


def test_whole_floats_are_read_as_integers():
    floats = {"sst": 1.0, "ues": [0.0], "dl_bps": 2e6, "min_prb_ratio": 50.0}
    assert answer(report({0: ue(2000.5, 3.0, 15.5)}, floats, prbs=52.0)).kpis.score == 1


@BOTH
def test_one_pair_of_ratios_serves_both_directions(decide):
    ues = {0: ue(500, 1, NO_QUEUE, uplink=(8000, 24)), 1: ue(500, 1, NO_QUEUE, uplink=(8000, 24))}
    message = answer(report(ues, LIGHT | {"ul_bps": 1e6}, HUNGRY | {"ul_bps": 12e6, "weight": 2}), decide)
    assert message.kpis.misses == {"1": 0, "2": 1}
    assert message.ul_quotas == message.quotas
    assert ratios(message)[0][1] < 30 < 75 < ratios(message)[1][1]


def test_an_uplink_sla_is_not_met_on_the_downlinks_evidence():
    assert answer(report({0: ue(2000, 3, NO_QUEUE)}, LIGHT | {"ul_bps": 1e6})).kpis is None


def test_no_prbs_beside_a_high_throughput_are_absurd():
    assert math.isnan(sample(ue(30000, 0, NO_QUEUE))[1])


@pytest.mark.parametrize(
    ("slices", "error"),
    [
        ([LIGHT, LIGHT], 'UE "0" twice'),
        ([LIGHT, HUNGRY | {"sst": 1}], "S-NSSAI 1 twice"),
        ([LIGHT | {"name": "2"}, HUNGRY], 'name "2" twice'),
        ([LIGHT | {"floor_prb_ratio": 60}, HUNGRY | {"floor_prb_ratio": 60}], "add up to 120"),
        ([LIGHT | {"floor_prb_ratio": 60, "ceiling_prb_ratio": 50}], "above its ceiling"),
    ],
)
def test_slices_that_contradict_each_other_are_refused(slices, error):
    with pytest.raises(BadInput, match=error):
        report(FULL, *slices)


@pytest.mark.parametrize(
    ("in_force", "used", "ignored"),
    [
        ([(0, 30), (0, 100)], (44, 5), ["1"]),
        ([(0, 100), (90, 100)], (24, 24), ["2"]),
        ([(0, 30), (60, 100)], (14, 34), []),
        ([(30, 100), (30, 100)], (14, 14), []),  # Minimums cap lone UEs, and the cell is not full.
    ],
)
def test_a_control_that_the_prb_use_contradicts_is_noticed(in_force, used, ignored):
    slices = [
        slice_ | {"min_prb_ratio": low, "max_prb_ratio": high}
        for slice_, (low, high) in zip((LIGHT, HUNGRY), in_force, strict=True)
    ]
    message = answer(report({index: ue(700 * prbs, prbs, QUEUE) for index, prbs in enumerate(used)}, *slices))
    assert message.ignored == ignored
    assert len(message.notes) == len(ignored)


def test_a_ue_that_is_silent_under_a_cap_of_one_prb_is_freed_and_its_slice_is_not_scored_as_met():
    caps = [{"ue": 2, "max_prb_ratio": 2}]
    message = answer(report(FULL | {2: ue(0, 0, None)}, LIGHT | {"ues": [0, 2]}, HUNGRY, steer="ue", ue_quotas=caps))
    assert (message.kpis.misses, message.ue_quotas[1].ue, message.ue_quotas[1].max_prb_ratio) == ({"2": 1}, 2, 100)
    assert message.notes[0].startswith("UE 2 is capped under two PRBs")


def test_an_ignored_cap_on_a_ue_is_noticed():
    message = answer(report(FULL, LIGHT, HUNGRY, steer="ue", ue_quotas=[{"ue": 0, "max_prb_ratio": 20}]))
    assert message.notes == ["slice 1 has UE 0 above its cap, at 46% of the PRBs: the gNB may have ignored the control"]


@BOTH
@pytest.mark.parametrize("in_force", [100, 25])
def test_no_maximum_moves_prbs_to_a_weaker_channel_while_even_shares_meet_every_sla(decide, in_force):
    bulk_prbs = min(24, in_force * 48 // 100)
    ues = {0: ue(250 * (48 - bulk_prbs), 48 - bulk_prbs, QUEUE), 1: ue(700 * bulk_prbs, bulk_prbs, QUEUE)}
    video = {"ues": [0], "dl_bps": 5e6, "weight": 2}
    assert (
        ratios(answer(report(ues, video, {**LIGHT, "ues": [1], "max_prb_ratio": in_force}), decide)) == [(0, 100)] * 2
    )


@BOTH
def test_a_maximum_that_a_need_rests_on_stays(decide):
    ues = {0: ue(9000, 36, QUEUE), 1: ue(8400, 12, QUEUE)}
    video = {"ues": [0], "dl_bps": 8e6, "weight": 2}
    assert ratios(answer(report(ues, video, {**LIGHT, "ues": [1], "max_prb_ratio": 25}), decide))[1][1] < 35


@BOTH
def test_a_slice_whose_small_counts_were_rounded_down_is_not_held_under_a_need_that_fits(decide):
    """As srsRAN reported it: four UEs that share nine PRBs read one each."""
    ues = {0: ue(18200, 32, 525), 1: ue(3040, 9, 15), 2: ue(530, 1, 18000)} | dict.fromkeys("345", ue(440, 1, 18000))
    video, robots = {"ues": [0], "dl_bps": 14.7e6, "weight": 2}, {"ues": [1], "dl_bps": 3.04e6, "dl_delay_ms": 10}
    bulk = {"ues": [2, 3, 4, 5], "dl_bps": 523e3, "max_prb_ratio": 18}
    assert ratios(answer(report(ues, video, {**robots, "weight": 4}, bulk), decide))[2][1] >= 21
