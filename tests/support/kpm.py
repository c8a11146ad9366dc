"""Bodies for /kpm, and the check of its answers."""

NAMES = ("DRB.UEThpDl", "RRU.PrbUsedDl", "DRB.RlcSduDelayDl")


def indication(ues):
    """In report style 5, from each UE's kbit/s, PRBs and, if given, delay in 0.1 ms."""
    return {
        "ueMeasData": {
            str(ue): {"measData": {name: [value] for name, value in zip(NAMES, values)}, "granulPeriod": 1000}  # noqa: B905
            for ue, values in ues.items()
        }
    }


def assert_valid(answer, floor=0):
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
