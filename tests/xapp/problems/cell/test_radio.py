import msgspec
import numpy as np
import pytest

from xapp.problems.cell import radio, rrc
from xapp.problems.cell.allocation import largest_remainder, params_of
from xapp.problems.cell.scenario import Scenario, Slice

DISTANCE_M = np.array([60.0, 120.0, 200.0, 260.0, 300.0, 340.0])


def test_rsrp_agrees_with_a_separate_implementation():
    expected = [-82.9144, -93.7869, -102.254, -106.659, -109.071, -111.184]
    assert radio.rsrp_dbm(DISTANCE_M) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(
    ("power_dbm", "carrier_hz", "expected"),
    [
        (radio.DL_PRB_DBM, radio.NR_HZ, [5299550, 3999530, 2988400, 2464420, 2179360, 1931560]),
        (radio.UL_PRB_DBM, radio.NR_HZ, [2909660, 1630500, 738385, 395163, 261441, 175588]),
        (radio.UL_PRB_DBM, radio.SUL_HZ, [3598990, 2304420, 1327640, 867190, 646751, 480209]),
    ],
)
def test_rates_agree_with_a_separate_implementation(power_dbm, carrier_hz, expected):
    assert radio.bps_per_prb(DISTANCE_M, power_dbm, carrier_hz, 360e3).tolist() == pytest.approx(expected, 1e-5)


def test_a_weak_signals_capacity_keeps_its_digits_in_float32():
    snr = np.logspace(-12, 8, 200, dtype=np.float32)
    np.testing.assert_allclose(radio.capacity_bps(snr, np.log(2)), np.log1p(snr.astype(float)), rtol=1e-6)


def test_round_robin_hands_on_what_a_ue_does_not_need():
    assert radio.round_robin(np.array([9.0, 1, 6, 2]), np.array(12.0)).tolist() == [4.5, 1, 4.5, 2]


def test_round_robin_wastes_nothing_and_treats_the_unmet_alike():
    rng = np.random.default_rng(0)
    need, pool = rng.exponential(size=(500, 9)) * (rng.random((500, 9)) < 0.7), rng.uniform(0, 12, 500)
    granted = radio.round_robin(need, pool)
    assert granted.sum(axis=1) == pytest.approx(np.minimum(pool, need.sum(axis=1)))
    assert (granted <= need).all()
    assert ((granted == need) | (granted == granted.max(axis=1, keepdims=True))).all()


def test_load_variance_counts_the_sul_pool_only_where_there_is_one():
    load = np.ones((1, 2, 2))
    assert radio.load_variance(load, None) == 0
    assert radio.load_variance(load, np.zeros(1)) == pytest.approx(0.16)


def test_rounding_keeps_the_total_and_ignores_the_order():
    exact = np.random.default_rng(0).dirichlet(np.ones(7), 500) * 53
    rounded = largest_remainder(exact, 53)
    assert (rounded.sum(axis=1) == 53).all()
    assert abs(rounded - exact).max() < 1
    assert (largest_remainder(exact[:, ::-1], 53) == rounded[:, ::-1]).all()


def test_the_default_cell_has_the_papers_limits():
    params = params_of(Scenario())
    assert (params.symbols, params.thresholds_dbm) == (tuple(range(12, 45)), tuple(range(-111, -99)))
    assert params.floor_prbs == 25


@pytest.mark.parametrize(
    ("prbs", "slices", "min_share", "floor"), [(52, 3, 0.1, 6), (250, 16, 0.1, 15), (30, 2, 0.1, 3), (250, 3, 0, 1)]
)
def test_the_floor_is_the_share_rounded_up_where_that_fits(prbs, slices, min_share, floor):
    assert params_of(Scenario(prbs=prbs, slices=(Slice(),) * slices, min_share=min_share)).floor_prbs == floor


def test_settings_have_their_38331_form():
    assert msgspec.to_builtins(rrc.rrc_form(17, 0, -110)) == {
        "pattern1": {
            "dl-UL-TransmissionPeriodicity": "ms2",
            "nrofDownlinkSlots": 1,
            "nrofDownlinkSymbols": 3,
            "nrofUplinkSlots": 2,
            "nrofUplinkSymbols": 11,
        },
        "rsrp-ThresholdSSB-SUL": 46,
    }


@pytest.mark.parametrize("dl_symbols", rrc.DEPLOYABLE_DL_SYMBOLS)
def test_srsran_accepts_every_deployable_pattern(dl_symbols):
    pattern = rrc.tdd_pattern(dl_symbols, rrc.GUARD_SYMBOLS)
    assert pattern.dl_slots + pattern.ul_slots == rrc.SLOTS - 1
    assert pattern.dl_symbols + pattern.ul_symbols <= 12
    assert pattern.dl_slots >= 2 or (pattern.dl_slots == 1 and pattern.dl_symbols >= 9)
