import numpy as np
import pytest

from benchmarks.support.traces import recorded
from simulator.traces import read_traces
from xapp.errors import BadInput
from xapp.problems.ran.load import DATA_PRBS

CALM = {0: (5000, 10, 27.6), 2: (0, 0, 0)}


def read(tmp_path, *lines, ending="\n"):
    path = tmp_path / "run.jsonl"
    path.write_bytes(ending.join(lines).encode())
    return read_traces([path])


def offered_mbps(cell):
    return (cell.demand_prbs * cell.bps_per_prb / 1e6).round(6)


def two_slices(**first):
    return [{"sst": 1, "ues": [0], **first}, {"sst": 2, "ues": [2]}]


def test_throughput_is_demand_unless_the_ue_was_held_back(tmp_path):
    (cell,) = read(tmp_path, recorded(0, CALM), recorded(1.02, {**CALM, 0: (4000, 10, 5000)}, ratios=(25, 30)))
    assert (cell.prbs, cell.ues, cell.slices) == (52, ("0", "2"), ("1-00000a", "2"))
    assert [sla["dl_bps"] for sla in cell.slas] == [1e7, 1e6]
    assert offered_mbps(cell).tolist() == [[5, 0], [10, 0]]
    assert cell.assumed.tolist() == [[False, False], [True, False]]
    assert cell.granted_prbs[:, 0] * cell.bps_per_prb[:, 0] == pytest.approx([5e6, 4e6])
    assert cell.ratios.tolist() == [[[60, 100], [40, 100]], [[25, 100], [30, 100]]]
    assert cell.present.all()


@pytest.mark.parametrize(
    ("reading", "max_ratio", "mbps", "assumed"),
    [
        ((4000, 10, 5000), 100, 4, False),  # A burst in an empty cell.
        ((4000, 10, 5000), 20, 10, True),
        ((4000, 10, -70), 100, 10, True),  # The delay overflowed.
        ((24000, 48, 5000), 100, 30, True),  # More than its need, in a full cell.
        ((4000, 10, 5000, 4000, 50), 20, 6, False),  # A third was dropped.
        ((4000, 10, 5000, 7000, 0), 20, 7, False),  # The queue grows.
        ((4000, 10, 5000, 4100, 0), 20, 10, True),  # The sender slows down.
        ((4000, 10, None, 0, 0), 20, 10, True),  # A deep queue is full, and admits nothing.
        ((4000, 10, 5000, 1000, 0), 20, 4, False),  # The queue drains.
        ((0, 0, None, 3000, 0), 1, 3, False),
    ],
)
def test_a_queued_ues_offer_is_measured_where_it_can_be_and_else_assumed(tmp_path, reading, max_ratio, mbps, assumed):
    slices = two_slices(dl_bps=1e7, max_prb_ratio=max_ratio)
    (cell,) = read(tmp_path, recorded(0, {0: reading, 2: (500, 1, 10)}, slices=slices))
    assert (offered_mbps(cell)[0, 0], cell.assumed[0, 0]) == (mbps, assumed)


def test_a_ue_goes_on_offering_what_it_did_before_it_was_held_back(tmp_path):
    seconds = [(30000, 43, 10), (13000, 19, 2400), (12000, 17, 3000), (2000, 3, 10), (2000, 3, 400)]
    slices = two_slices(max_prb_ratio=10)
    (cell,) = read(tmp_path, *(recorded(at, {0: each}, slices=slices) for at, each in enumerate(seconds)))
    assert offered_mbps(cell)[:, 0].tolist() == [30, 30, 30, 2, 2.5]


def test_a_report_in_which_a_ue_starts_or_stops_shows_all_that_it_offered(tmp_path):
    seconds = [(0, 0, None), (1000, 2, 900), (4000, 8, 2000), (500, 1, 2000), (0, 0, None)]
    slices = two_slices(dl_bps=1e7, max_prb_ratio=2)
    (cell,) = read(tmp_path, *(recorded(at, {0: each}, slices=slices) for at, each in enumerate(seconds)))
    assert offered_mbps(cell)[:, 0].tolist() == [0, 1, 10, 0.5, 0]


def test_static_ratios_are_an_exports_own_or_those_before_any_decision(tmp_path):
    decided = {"previous": {"version": "abc", "source": "policy"}}
    (bridge,) = read(tmp_path, recorded(0, CALM, ratios=(20, 0)), recorded(1, CALM, **decided))
    assert bridge.static_ratios.tolist() == [[20, 100], [0, 100]]
    assert read(tmp_path, recorded(0, CALM, **decided))[0].static_ratios is None
    slices = two_slices(min_prb_ratio=5, max_prb_ratio=50, static_min_prb_ratio=10, static_max_prb_ratio=70)
    (export,) = read(tmp_path, recorded(0, CALM, slices=slices))
    assert (export.static_ratios[0].tolist(), export.ratios[0, 0].tolist()) == ([10, 70], [5, 50])


def test_a_cell_that_is_steered_by_ue_is_under_its_caps_and_its_static_ratios(tmp_path):
    caps = {"ue_quotas": [{"ue": 0, "max_prb_ratio": 25}], "previous": {"version": "abc"}}
    (cell,) = read(tmp_path, recorded(0, CALM, ratios=(0, 10), steer="ue"), recorded(1, CALM, steer="ue", **caps))
    assert (cell.ue_caps.tolist(), cell.settings["steer"]) == ([[100, 100], [25, 100]], "ue")
    assert cell.ratios.tolist() == [[[0, 100], [10, 100]]] * 2


def test_ues_that_come_and_go_share_columns_and_lose_nothing(tmp_path):
    def line(second):
        ues = range(second // 2, second // 2 + 4)
        slices = [{"sst": sst, "ues": [ue for ue in ues if ue % 2 == sst]} for sst in (0, 1)]
        return recorded(second, {ue: (1000 + ue, 2, 10) for ue in ues}, slices=slices)

    (cell,) = read(tmp_path, *map(line, range(2400)))
    assert len(cell.ues) <= 6
    sent = [
        [sum(1000 + ue for ue in range(at // 2, at // 2 + 4) if ue % 2 == sst) for sst in (0, 1)] for at in range(2400)
    ]
    assert cell.offered_bps / 1000 == pytest.approx(np.array(sent))


def test_null_absurd_and_missing_measurements_are_absence_not_idleness(tmp_path):
    seconds = [CALM, CALM, {0: (None, 3, 0), 2: (-5, 0, 0)}, {}, {0: (1000, None, 10), 9: (500, 1, 0)}]
    (cell,) = read(tmp_path, *(recorded(second, ues) for second, ues in enumerate(seconds)))
    assert cell.time_s.tolist() == [0, 1, 4]
    assert cell.present[-1].tolist() == [True, False, True]
    assert offered_mbps(cell)[-1, 0] == 1
    assert cell.notes == ("2 rows left out for lack of a valid DRB.UEThpDl", "in no slice: UE 9")


def test_each_node_is_a_cell(tmp_path):
    cells = read(tmp_path, *(recorded(second, CALM, node) for second in range(3) for node in ("a", "b")))
    assert [(cell.name[-1], len(cell.time_s)) for cell in cells] == [("a", 3), ("b", 3)]


def test_a_node_whose_size_changed_is_a_cell_for_each(tmp_path):
    cells = read(tmp_path, recorded(0, CALM), recorded(1, CALM).replace('"prbs": 52', '"prbs": 106'))
    assert [cell.name.partition("run.jsonl")[2] for cell in cells] == [" at 52 PRBs", " at 106 PRBs"]


def test_a_channel_is_the_cells_usual_one_unless_the_ues_own_count_rules_that_out(tmp_path):
    (cell,) = read(tmp_path, recorded(0, {0: (14350, 20, 10), 1: (900, 1, 10), 2: (3150, 10, 10), 3: (1e-320, 10, 0)}))
    assert cell.bps_per_prb[0] / DATA_PRBS == pytest.approx([7e5, 7e5, 3e5, 7e5], rel=0.01)


def test_a_recording_survives_windows_and_a_bridge_that_was_killed(tmp_path):
    first, second, third = (recorded(second, CALM) for second in range(3))
    (cell,) = read(tmp_path, "\ufeff" + first, "", second[:90], second, third, third[:50], ending="\r\n")
    assert offered_mbps(cell).tolist() == [[5, 0]] * 3
    assert cell.notes == ("2 rows left out for being cut short, or otherwise not JSON",)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("hello", "line 2: not valid JSON"),
        ('{"time_s": 3}', "line 2: .*missing required field request"),
        (recorded(1, CALM).replace('"prbs": 52', '"prbs": 0'), "line 2: request.prbs: expected int >= 1"),
        (recorded(1, {0: (9, 0, 0)}), "no channel is known"),
        (recorded(1, {}), "report style 4 or 5"),
        (recorded(1, CALM) + "\n" + recorded(121, CALM), "rows are 120,000 ms apart"),
    ],
    ids=range(6),
)
def test_a_recording_that_cannot_be_read_says_why(tmp_path, line, message):
    with pytest.raises(BadInput, match=f"run.jsonl.*{message}"):
        read(tmp_path, recorded(0, {}), line)
