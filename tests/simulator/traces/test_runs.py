import pytest

from benchmarks.support.traces import HEADER, IMSI, recorded, row, write_metrics
from simulator.traces import read_traces
from xapp.errors import BadInput

MONTH_MS = 30 * 86_400_000


def write(folder, name, rows):
    (folder / f"{name}_{IMSI + 1}_metrics.csv").write_text("\n".join([HEADER, *rows]) + "\n")


def demands(traces):
    return [trace.demand_prbs.ravel().tolist() for trace in traces]


@pytest.mark.parametrize("offset_ms", [0, 13, 125, 500])
@pytest.mark.parametrize("joined", [False, True])
def test_logs_of_one_imsi_that_overlap_are_two_runs_with_all_their_traffic(tmp_path, offset_ms, joined):
    light, heavy = [row(250 * k, 250) for k in range(8)], [row(250 * k + offset_ms, 5000) for k in range(8)]
    write(tmp_path, "a", [*light, HEADER, *heavy] if joined else light)
    if not joined:
        write(tmp_path, "b", heavy)
    traces = read_traces([tmp_path])
    assert demands(traces) == [[1] * 8, [20] * 8]
    assert [trace.period_s for trace in traces] == [0.25, 0.25]
    assert traces[1].name.endswith("overlapping run 2 of 2")


@pytest.mark.parametrize("second", [slice(4, 8), slice(2, 8), slice(0, 8)])
def test_a_file_that_continues_or_copies_another_is_the_same_run(tmp_path, second):
    rows = [row(250 * k, 250 * k) for k in range(8)]
    write(tmp_path, "a", rows[:4])
    write(tmp_path, "b", rows[second])
    assert demands(read_traces([tmp_path])) == [list(range(8))]


def test_sessions_months_apart_are_runs_with_their_own_slices(tmp_path):
    stale = [row(250 * k - 5 * MONTH_MS, 5000, slice_id=2, slice_prb=14) for k in range(4)]
    write_metrics(tmp_path, [*stale, row(-1, ""), *(row(250 * k, 250) for k in range(4))])
    write_metrics(tmp_path, [row(250 * k, 500, ue=2) for k in range(4)], ue=2)
    old, new = read_traces([tmp_path])
    assert (old.slices, len(old.ues), old.name[-20:]) == (("slice2",), 1, "2023-06-17 22:13 UTC")
    assert (new.slices, new.ratios, new.demand_prbs.tolist()) == (("slice0",), None, [[1, 2]] * 4)
    assert len(old.notes + new.notes) == 1


def test_a_recording_that_was_added_to_a_month_later_has_two_runs(tmp_path):
    first = [recorded(second, {0: (5000, 10, 0)}) for second in range(3)]
    later = [recorded(MONTH_MS / 1000 + second, {0: (500, 1, 0)}).replace("00000A", "00000B") for second in range(2)]
    (tmp_path / "run.jsonl").write_text("\n".join(first + later))
    traces = read_traces([tmp_path])
    assert [(trace.slices, trace.rows) for trace in traces] == [(("1-00000a", "2"), 3), (("1-00000b", "2"), 2)]


REFUSED = {
    "9_metrics.csv": "\n".join([HEADER, *(row(0, k, ue=9) for k in range(5))]),
    "seconds_metrics.csv": "\n".join([HEADER, *(row(k / 4, 1, ue=9) for k in range(5))]),
    "other_metrics.csv": "Timestamp,CQI\n1,2\n",
    "below/empty_metrics.csv": "",
    "run.jsonl": "hello",
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_refused_file_is_named_and_the_others_are_read(tmp_path, name):
    (tmp_path / "below").mkdir()
    (tmp_path / name).write_text(REFUSED[name])
    with pytest.raises(BadInput, match=name) as alone:
        read_traces([tmp_path])
    write_metrics(tmp_path, [row(250 * k, 250) for k in range(4)])
    (cell,) = read_traces([tmp_path])
    assert (demands([cell]), cell.notes) == ([[1] * 4], (f"skipped {alone.value}",))
    with pytest.raises(BadInput, match="No such file"):
        read_traces([tmp_path, tmp_path / "mistyped.csv"])
