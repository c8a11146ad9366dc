"""Small traces in the forms that Colosseum and `xapp cell export` write."""

import json

import msgspec
import numpy as np

from simulator.ran.world import RanWorld, held
from xapp.problems.ran.indication import NAMES

START_MS = 1_700_000_000_000
IMSI = 1010123456000
HEADER = (
    "Timestamp,num_ues,IMSI,RNTI,,slicing_enabled,slice_id,slice_prb,power_multiplier,scheduling_policy,,dl_mcs,"
    "dl_n_samples,dl_buffer [bytes],tx_brate downlink [Mbps],tx_pkts downlink,tx_errors downlink (%),dl_cqi,,ul_mcs,"
    "ul_n_samples,ul_buffer [bytes],rx_brate uplink [Mbps],rx_pkts uplink,rx_errors uplink (%),ul_rssi,ul_sinr,phr,,"
    "sum_requested_prbs,sum_granted_prbs,,dl_pmi,dl_ri,ul_n,ul_turbo_iters"
)


def row(ms, requested, ue=1, granted=None, cqi=9.5, slice_id=0, slice_prb=0, sent_mbps=0, queue_bytes=0):
    """One UE's window, which ends `ms` after the start."""
    given = {
        "Timestamp": START_MS + ms,
        "IMSI": IMSI + ue,
        "slicing_enabled": int(slice_prb > 0),
        "slice_id": slice_id,
        "slice_prb": slice_prb,
        "dl_cqi": cqi,
        "tx_brate downlink [Mbps]": sent_mbps,
        "dl_buffer [bytes]": queue_bytes,
        "ul_sinr": 31.25,
        "sum_requested_prbs": requested,
        "sum_granted_prbs": requested if granted is None else granted,
    }
    return ",".join(str(given.get(name, 0)) if name else "" for name in HEADER.split(","))


def write_metrics(folder, rows, ue=1):
    """Write one UE's Colosseum file, and return its path."""
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{IMSI + ue}_metrics.csv"
    path.write_text("\n".join([HEADER, *rows]) + "\n")
    return path


def recorded(second, ues, node="gnb-1", ratios=(60, 40), slices=None, **request):
    """A line of a recording. `ues` has each UE's kbit/s, PRBs and delay, and then perhaps its volume and drop rate.
    Unless there are `slices`, UEs 0 and 1 are in the first slice and 2 in the second, with minimums of `ratios`."""
    measured = {
        ue: {"measData": {name: [value] for name, value in zip(NAMES[0], values, strict=False)}, "granulPeriod": 1000}
        for ue, values in ues.items()
    }
    slices = slices or [
        {"sst": 1, "sd": "00000A", "ues": [0, 1], "dl_bps": 1e7, "min_prb_ratio": ratios[0], "max_prb_ratio": 100},
        {"sst": 2, "ues": [2], "dl_bps": 1e6, "min_prb_ratio": ratios[1], "max_prb_ratio": 100},
    ]
    request = {"node": node, "prbs": 52, "indication": {"ueMeasData": measured}, "slices": slices, **request}
    return json.dumps({"time_s": START_MS / 1000 + second, "request": request, "answer": None, "applied": False})


def write_recording(path, scenario, seconds, ratios, seed=0):
    """Record one simulated cell under static ratios, as `xapp cell export` writes it."""
    world = RanWorld(scenario, 1, np.random.default_rng(seed))
    world.reset()
    with path.open("wb") as file:
        for report in range(round(seconds / scenario.period_s)):
            world.step(held(np.array([ratios], float)))
            line = {"time_s": START_MS / 1000 + report * scenario.period_s, "request": world.wire_reports()[0]}
            file.write(msgspec.json.encode(line) + b"\n")
    return path
