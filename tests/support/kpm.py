"""Bodies for /kpm, and simulated plain cells in a closed loop through it."""

import json

import numpy as np

from simulator.cell.plain import even_split
from xapp.oran.plain_cell import Ratios

NAMES = ("DRB.UEThpDl", "RRU.PrbUsedDl", "DRB.RlcSduDelayDl")


def indication(ues):
    """In report style 5, from each UE's kbit/s, PRBs and, if given, delay in 0.1 ms."""
    return {
        "ueMeasData": {
            str(ue): {"measData": {name: [value] for name, value in zip(NAMES, values)}, "granulPeriod": 1000}  # noqa: B905
            for ue, values in ues.items()
        }
    }


def assert_valid(answer, floor=1):
    for quotas in filter(None, (answer["quotas"], answer.get("ul_quotas"))):
        for quota in quotas:
            ratios = [quota[f"{kind}_prb_ratio"] for kind in ("dedicated", "min", "max")]
            assert all(type(ratio) is int for ratio in ratios)
            assert 0 <= ratios[0] <= ratios[1] <= ratios[2] <= 100
            assert ratios[1] >= floor
        assert sum(quota["min_prb_ratio"] for quota in quotas) <= 100
    for quota in answer.get("ue_quotas", ()):
        assert type(quota["max_prb_ratio"]) is int
        assert 1 <= quota["max_prb_ratio"] <= 100


class Loop:
    """Cells that start from an even split. `post` takes a body and gives the answer, both as bytes."""

    def __init__(self, post, setup, cells, with_delay=True, counted_share=1.0):
        self.post, self.setup, self.measuring = post, setup, (setup.prbs, with_delay, counted_share)
        self.in_force = even_split(cells, setup.required_bps.shape[1])
        self.answers = [{}] * cells
        self.fallbacks = 0

    def period(self, traffic):
        """Gives each slice's satisfaction under the ratios in force, and then applies the answers."""
        granted_pct = traffic.serve(self.in_force)
        measured = traffic.measure(granted_pct, *self.measuring)
        self.answers = [json.loads(self.post(self.body(measured, cell))) for cell in range(len(granted_pct))]
        ue_most = np.full(traffic.seated.shape, np.nan)
        for cell, answer in enumerate(self.answers):
            assert_valid(answer, self.setup.floor)
            self.fallbacks += answer["source"] != "policy"
            for quota in answer.get("ue_quotas", ()):
                ue_most[cell].flat[quota["ue"]] = quota["max_prb_ratio"]
        least, most = (
            np.array([[quota[key] for quota in answer["quotas"]] for answer in self.answers], float)
            for key in ("min_prb_ratio", "max_prb_ratio")
        )
        assert abs(np.array((least, most)) - self.in_force[:2]).max() <= self.setup.max_step
        self.in_force = Ratios(least, most, ue_most if self.setup.by_ue else None)
        return traffic.satisfaction(granted_pct, self.setup.required_bps)

    def body(self, measured, cell):
        setup, seated = self.setup, measured.seated[cell]
        ids = np.arange(seated.size).reshape(seated.shape)
        values = (measured.throughput_bps / 1e3, np.rint(measured.used_pct * setup.prbs / 100), measured.delay_s * 1e4)
        rows = np.stack([value[cell][seated] for value in values[: 2 + self.measuring[1]]], axis=1).tolist()
        slices = [
            {
                "sst": part + 1,
                "ues": ids[part][seated[part]].tolist(),
                "dl_bps": setup.required_bps[0, part, 0],
                "min_prb_ratio": int(self.in_force.least[cell, part]),
                "max_prb_ratio": int(self.in_force.most[cell, part]),
            }
            for part in range(len(seated))
        ]
        body = {
            "prbs": setup.prbs,
            "indication": indication(dict(zip(ids[seated], rows, strict=True))),
            "slices": slices,
        }
        if setup.by_ue:
            body |= {"steer": "ue", "ue_quotas": self.answers[cell].get("ue_quotas", [])}
        return json.dumps(body).encode()
