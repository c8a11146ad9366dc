"""The scenarios that `tuned` trains on: real cells of many kinds, so that the policy leans on no one of them."""

from typing import Any

import numpy as np

from xapp.problems.ran.scenario import Scenario, Slice

MAX_SLICES = 8
_SLICES_P = (0.01, 0.1, 0.26, 0.13, 0.37, 0.06, 0.03, 0.04)


def draw_scenario(rng: np.random.Generator) -> Scenario:
    """A gNB and its slices. Each cell of the scenario then draws its own size, UEs, loads and channels."""

    def choose(*options: tuple[Any, float]) -> Any:
        return options[rng.choice(len(options), p=[p for _, p in options])][0]

    count = 1 + int(rng.choice(MAX_SLICES, p=_SLICES_P))
    by_slice = rng.random() < (0.75 if count > 3 else 0.25)
    switching = {"busy_share": rng.uniform(0.3, 0.75), "ue_busy_share": 1.0} if by_slice else {}
    scale = min(3.5 / count, 1.0) * choose((1.0, 0.7), (0.6, 0.1), (1.4, 0.2))
    directions = choose((("dl",), 0.9), (("dl", "ul"), 0.1))
    weights = choose(("usual", 0.6), ("equal", 0.15), ("any", 0.25))
    ues = choose(((1, 5), 0.85), ((1, 2), 0.07), ((3, 14), 0.08))
    kinds = ["video", "robots", "bulk"] * 3 if rng.random() < 0.7 else rng.choice(["video", "robots", "bulk"], count)

    slices = []
    for index, kind in enumerate(kinds[:count]):
        keys: dict[str, Any] = {"ues": ues, **switching}
        if kind == "robots":
            load, weight = (0.08, 0.3), 4.0
            keys["traffic"] = choose(("frames", 0.85), ("sensor", 0.05), ("steady", 0.1))
            keys["packet_bytes"] = 1400
            keys["dl_delay_choices_ms"] = choose(((10, 20), 0.75), ((5, 15, 30, 50, 100), 0.15), ((), 0.1))
            keys["reliability"] = choose((0.99, 0.85), (0.9, 0.07), (0.999, 0.08))
            keys["offer"] = choose((1.0, 0.8), ((0.3, 1.0), 0.12), ((1.0, 6.0), 0.08))
        else:
            load, weight = ((0.4, 0.9), 2.0) if kind == "video" else ((0.1, 0.3), 1.0)
            keys["traffic"] = choose(("full_buffer", 0.74), ("tcp", 0.1), ("segments", 0.05), ("steady", 0.11))
            keys["offer"] = (0.5, 2.0) if keys["traffic"] == "steady" else 1.0
        best_effort = kind == "bulk" and keys["traffic"] in ("full_buffer", "tcp") and rng.random() < 0.15
        for direction in () if best_effort else directions:
            if direction == "dl" or rng.random() < 0.6:
                keys[f"{direction}_load"] = (scale * load[0], scale * load[1])
        weight = {"usual": weight, "equal": 1.0, "any": 2.0 ** int(rng.integers(5))}[weights]
        slices.append(Slice(sst=index + 1, weight=weight, **keys))

    period_s = choose((1.0, 0.55), (0.5, 0.1), (0.25, 0.1), (0.1, 0.25))
    return Scenario(
        prbs=choose(((52, 273), 0.85), ((15, 52), 0.15)),
        slices=tuple(slices),
        scheduler=choose(("srsran", 0.75), ("proportional_fair", 0.25)),
        duplex=choose(("fdd", 0.85), ("tdd", 0.15)),
        steer=choose(("slice", 0.87), ("ue", 0.13)),
        switch_s=choose((25.0, 0.93), (3.0, 0.07)) * period_s**0.5,
        idle_ues=choose(("stay", 0.85), ("leave", 0.15)),
        period_s=period_s,
        control_delay_ms=choose((20.0, 0.85), (300 * period_s, 0.15)),
        measurements=choose(("basic", 0.8), ("all", 0.2)),
    )
