import pytest

from benchmarks.support.traces import recorded
from simulator.traces import read_traces
from xapp.errors import BadInput

CALM = {0: (5000, 10, 27.6), 2: (0, 0, 0)}


def read(tmp_path, *lines, ending="\n"):
    path = tmp_path / "run.jsonl"
    path.write_bytes(ending.join(lines).encode())
    return read_traces([path])


def test_throughput_is_demand_unless_the_ue_was_held_back(tmp_path):
    (cell,) = read(tmp_path, recorded(0, CALM), recorded(1.02, {**CALM, 0: (4000, 10, 5000)}, ratios=(70, 30)))
    assert (cell.prbs, cell.ues, cell.slices, [sla["dl_bps"] for sla in cell.slas]) == (
        52,
        ("0", "2"),
        ("1-00000a", "2"),
        [1e7, 1e6],
    )
    assert cell.bps_per_prb[:, 0].tolist() == [5e5, 4e5]
    assert cell.demand_prbs.tolist() == [[10, 0], [25, 0]]
    assert cell.granted_prbs.tolist() == [[10, 0], [10, 0]]
    assert cell.recorded_share.tolist() == [[0.6, 0.4], [0.7, 0.3]]
    assert cell.present.all()


def test_null_absurd_and_missing_measurements_are_absence_not_idleness(tmp_path):
    seconds = [CALM, CALM, {0: (None, 3, 0), 2: (-5, 0, 0)}, {}, {0: (1000, None, 10), 9: (500, 1, 0)}]
    (cell,) = read(tmp_path, *(recorded(second, ues) for second, ues in enumerate(seconds)))
    assert cell.time_s.tolist() == [0, 1, 4]
    assert cell.present[-1].tolist() == [True, False, True]
    assert cell.demand_prbs[-1, 0] == 2
    assert cell.notes == ("2 rows left out for lack of a valid DRB.UEThpDl", "in no slice: UE 9")


def test_each_node_is_a_cell(tmp_path):
    cells = read(tmp_path, *(recorded(second, CALM, node) for second in range(3) for node in ("a", "b")))
    assert [(cell.name[-1], len(cell.time_s)) for cell in cells] == [("a", 3), ("b", 3)]


def test_a_node_whose_size_changed_is_a_cell_for_each(tmp_path):
    cells = read(tmp_path, recorded(0, CALM), recorded(1, CALM).replace('"prbs": 52', '"prbs": 106'))
    assert [cell.name.partition("run.jsonl")[2] for cell in cells] == [" at 52 PRBs", " at 106 PRBs"]


@pytest.mark.parametrize(("reading", "demand_prbs"), [((1000, 1e-320, 0), 2), ((1e-320, 10, 5000), 20)])
def test_a_reading_of_next_to_nothing_tells_no_channel(tmp_path, reading, demand_prbs):
    (cell,) = read(tmp_path, recorded(0, {0: (5000, 10, 0), 1: reading}))
    assert (cell.bps_per_prb.tolist(), cell.demand_prbs.tolist()) == ([[5e5, 5e5]], [[10, demand_prbs]])


def test_a_recording_survives_windows_and_a_bridge_that_was_killed(tmp_path):
    first, second, third = (recorded(second, CALM) for second in range(3))
    (cell,) = read(tmp_path, "\ufeff" + first, "", second[:90], second, third, third[:50], ending="\r\n")
    assert cell.demand_prbs.tolist() == [[10, 0]] * 3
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
