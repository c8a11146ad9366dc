import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.support.traces import IMSI, row, write_metrics
from simulator.traces import read_slices, read_traces, trace
from xapp.errors import BadInput, TooLarge


def write_cell(folder, slice_prbs=(30, 15, 5), ues=(1, 2, 3)):
    for slice_id, (ue, slice_prb) in enumerate(zip(ues, slice_prbs, strict=True)):
        write_metrics(folder, [row(250 * k, 500, ue, slice_id=slice_id, slice_prb=slice_prb) for k in range(4)], ue)
    return folder


def test_sums_over_slots_become_prbs_and_cqi_becomes_a_rate(tmp_path):
    rows = [row(0, 2500, granted=3000, cqi=15), row(250, 0, cqi=1), row(500, 500, granted=250, cqi=6.5)]
    (cell,) = read_traces([write_metrics(tmp_path, rows)])
    assert (cell.prbs, cell.period_s, cell.rows, cell.ues, cell.notes) == (50, 0.25, 3, (str(IMSI + 1),), ())
    assert cell.demand_prbs[:, 0].tolist() == [10, 0, 2]
    assert cell.granted_prbs[:, 0].tolist() == [12, 0, 1]
    assert cell.bps_per_prb[:, 0] / 144e3 == pytest.approx([5.5547, 0.1523, (1.1758 + 1.4766) / 2], abs=1e-4)
    assert cell.ratios is None


def test_gaps_and_absent_ues_are_not_idle_time(tmp_path):
    write_metrics(tmp_path, [row(ms, 250) for ms in (0, 250, 500, 600_000, 600_250)])
    write_metrics(tmp_path, [row(ms, 0, ue=2) for ms in (501, 749)], ue=2)
    (cell,) = read_traces([tmp_path])
    assert cell.time_s.tolist() == [0, 0.25, 0.5, 0.75, 600, 600.25]
    assert cell.present.T.tolist() == [[1, 1, 1, 0, 1, 1], [0, 0, 1, 1, 0, 0]]


@given(st.integers(0, 249), st.integers(240, 260), st.integers(0, 2**32 - 1))
def test_drift_and_jitter_leave_no_holes(tmp_path, offset_ms, step_ms, seed):
    jitter = np.random.default_rng(seed).integers(-20, 21, 80).tolist()
    write_metrics(tmp_path, [row(250 * k, 250) for k in range(120)])
    write_metrics(tmp_path, [row(250 + offset_ms + step_ms * k + jitter[k], k, ue=2) for k in range(80)], ue=2)
    (cell,) = read_traces([tmp_path])
    periods = np.flatnonzero(cell.present[:, 1])
    assert (np.diff(periods) == 1).all()
    assert abs(len(periods) - 80 * step_ms / 250) < 2
    assert (np.diff(cell.demand_prbs[periods, 1]) >= 0).all()


def test_a_missing_or_absurd_value_is_counted_and_never_zero_demand(tmp_path):
    rows = [row(250 * k, requested) for k, requested in enumerate((500, 500, "", "NaN", -3, 1e12, 500))]
    (cell,) = read_traces([write_metrics(tmp_path, [*rows, row(1750, 500, granted="n/a", cqi=1835)])])
    assert cell.demand_prbs.tolist() == cell.granted_prbs.tolist() == [[2]] * 4
    assert np.ptp(cell.bps_per_prb) == 0
    assert cell.notes == (
        "3 rows left out for lack of a valid Timestamp or sum_requested_prbs",
        "1 row left out for asking for more than 1100 PRBs",
        "1 row with no usable channel quality, given the UE's mean",
        "1 row with no recorded grant, taken as served in full",
    )


def test_each_folder_of_a_data_set_is_a_cell_with_its_size_and_allocation(tmp_path):
    first = write_cell(tmp_path / "bs1/slices_bs1")
    write_cell(tmp_path / "bs2/slices_bs2", (3, 6, 6))
    (first / "enb_metrics.csv").write_text("time,nof_ue\n1,1\n")
    coloran, commag = read_traces([tmp_path, first])
    assert (coloran.slices, coloran.slice_of.tolist(), coloran.rows) == (("embb", "mtc", "urllc"), [0, 1, 2], 12)
    assert (coloran.prbs, coloran.ratios.tolist()) == (50, [[[0, 60], [0, 30], [0, 10]]] * 4)
    assert (commag.prbs, commag.ratios[..., 1].tolist()) == (15, [[20, 40, 40]] * 4)
    assert read_traces([first], prbs=100)[0].ratios[0, :, 1].tolist() == [30, 15, 5]


def test_a_ue_that_changes_slice_counts_in_each_while_it_is_there(tmp_path):
    rows = [row(250 * k, 250, slice_id=k // 2, slice_prb=10 + k) for k in range(4)]
    (cell,) = read_traces([write_metrics(tmp_path, rows)])
    assert cell.present.T.tolist() == [[1, 1, 0, 0], [0, 0, 1, 1]]
    assert (cell.ratios[..., 1] / 2).T.tolist() == [[10, 11, 11, 11], [12, 12, 12, 13]]


def test_the_user_may_say_which_ue_is_in_which_slice(tmp_path):
    slices = read_slices(["video=3", f"calls = 00{IMSI + 1}, 77"])
    (cell,) = read_traces([write_cell(tmp_path)], slices)
    assert (cell.slices, cell.slice_of.tolist(), cell.ratios) == (("video", "calls"), [1, -1, 0], None)
    assert cell.notes == (f"in no slice: UE {IMSI + 2}", "named by --slice, but in no trace: UE 77")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["video"], "expected NAME=UE,UE"),
        (["a=2", "b=2"], "is in both"),
        (["a=2", "b=002"], "is in both"),
        (["a=1"], f"could be {IMSI + 1}, {IMSI + 11}"),
        (["a=9"], "names none of the UEs"),
    ],
)
def test_an_unclear_slice_option_is_refused(tmp_path, options, message):
    with pytest.raises(BadInput, match=message):
        read_traces([write_cell(tmp_path, ues=(1, 2, 11))], read_slices(options))


def test_paths_with_nothing_to_read_are_named(tmp_path):
    with pytest.raises(BadInput, match=r"no <IMSI>_metrics\.csv"):
        read_traces([tmp_path])
    with pytest.raises(BadInput, match=r"gone\.csv: No such file"):
        read_traces([tmp_path / "gone.csv"])
    with pytest.raises(BadInput, match="no row has"):
        read_traces([write_metrics(tmp_path, [])])


@pytest.mark.parametrize("step_ms", [10, 90_000])
def test_the_period_may_be_at_either_limit(tmp_path, step_ms):
    (cell,) = read_traces([write_metrics(tmp_path, [row(k * step_ms, 2 * step_ms) for k in range(4)])])
    assert (cell.period_s, cell.demand_prbs.tolist()) == (step_ms / 1000, [[2]] * 4)


@pytest.mark.parametrize("step_ms", [0.25, 9, 90_001, 250_000])
def test_a_period_past_the_limits_is_refused(tmp_path, step_ms):
    with pytest.raises(BadInput, match=f"rows are {step_ms:,} ms apart, expected 10 to 90,000"):
        read_traces([write_metrics(tmp_path, [row(k * step_ms, 100) for k in range(4)])])


def test_ues_stay_apart_where_a_spreadsheet_rounded_their_imsis(tmp_path):
    for ue, path in enumerate(sorted(write_cell(tmp_path).iterdir()), start=1):
        path.write_text(path.read_text().replace(str(IMSI + ue), "1.01012E+12"))
    (cell,) = read_traces([tmp_path])
    assert (cell.ues, cell.notes) == (tuple(str(IMSI + ue) for ue in (1, 2, 3)), ())
    assert cell.demand_prbs.tolist() == [[2, 2, 2]] * 4


def test_a_cell_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(trace, "MAX_UE_PERIODS", 11)
    with pytest.raises(TooLarge, match="4 periods of 3 UEs"):
        read_traces([write_cell(tmp_path)])


@pytest.mark.parametrize("requested", [0, 250, -250, "", 12_500])
@pytest.mark.parametrize(("sent_mbps", "held_bps"), [(0, 147_200), (0.8, 1e6)])
def test_a_standing_queue_counts_once_and_its_ue_wants_more_than_it_got(tmp_path, requested, sent_mbps, held_bps):
    fields = {"granted": 300 * bool(sent_mbps), "cqi": 13, "sent_mbps": sent_mbps, "queue_bytes": 184_000}
    (cell,) = read_traces([write_metrics(tmp_path, [row(250 * k, requested, **fields) for k in range(4)])])
    assert cell.offered_bps[:, 0] == pytest.approx([1e6 * sent_mbps + 5_888_000, *[held_bps] * 3])
    assert (cell.assumed[:, 0].tolist(), cell.notes) == ([False, True, True, True], ())


@given(
    st.lists(
        st.tuples(st.integers(-250, 12500), st.floats(0, 15), st.floats(0.001, 40), st.integers(0, 10**7)),
        min_size=1,
        max_size=8,
    )
)
def test_demand_is_never_less_than_what_was_sent_plus_the_growth_of_the_queue(tmp_path, windows):
    rows = [row(250 * k, prbs, cqi=cqi, sent_mbps=s, queue_bytes=q) for k, (prbs, cqi, s, q) in enumerate(windows)]
    (cell,) = read_traces([write_metrics(tmp_path, rows)])
    *_, sent_mbps, queue_bytes = np.array(windows).T
    arrived_bps = 1e6 * sent_mbps + 8 * np.diff(queue_bytes, prepend=0) / 0.25
    assert (cell.offered_bps[:, 0] >= arrived_bps - 1e-3).all()


def test_a_burst_that_queues_is_demand_once_for_each_ue_however_the_rows_lie(tmp_path):
    windows = (2, 100_000), (2, 40_000), (1.28, 0)
    rows = [
        row(250 * k, 12_500, ue, granted=100, sent_mbps=sent, queue_bytes=queue)
        for k, (sent, queue) in enumerate(windows)
        for ue in (1, 2)
    ]
    (cell,) = read_traces([write_metrics(tmp_path, [*reversed(rows), rows[2]])])
    assert (cell.demand_prbs * cell.bps_per_prb).T.tolist() == [pytest.approx([5.2e6, 8e4, 0])] * 2


@pytest.mark.parametrize("column", ["sent_mbps", "queue_bytes"])
@pytest.mark.parametrize("value", ["", "inf", -1, 1e12])
def test_missing_bits_are_counted_and_never_read_as_an_idle_ue(tmp_path, column, value):
    (cell,) = read_traces([write_metrics(tmp_path, [row(0, 500), row(250, 0, **{column: value})])])
    assert cell.demand_prbs.tolist() == [[2]]
    assert cell.notes == ("1 row left out for lack of a valid tx_brate or dl_buffer",)


def test_a_file_with_only_the_needed_columns_is_read(tmp_path):
    (tmp_path / "a.csv").write_text("Timestamp,sum_requested_prbs,dl_cqi\n0,500,9\n250,0,9\n")
    assert read_traces([tmp_path / "a.csv"])[0].demand_prbs.tolist() == [[2], [0]]


def test_a_grant_carries_what_was_sent_though_the_cqi_says_less(tmp_path):
    (cell,) = read_traces([write_metrics(tmp_path, [row(0, 12500, cqi=2, sent_mbps=6)])])
    assert (cell.demand_prbs.item(), cell.granted_prbs.item(), cell.bps_per_prb.item()) == (50, 50, 120_000)
