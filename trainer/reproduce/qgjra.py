"""The experiments of the QGJRA-SUL paper."""

import numpy as np

from simulator.cell.world import RAISED_WEIGHT
from trainer.cell.baselines import NO_SUL
from trainer.cell.qgjra import DEPARTURES, Qgjra
from trainer.methods import Source
from trainer.reproduce.budget import BUDGETS, Budget
from trainer.reproduce.findings import (
    Claim,
    Estimate,
    Experiment,
    Figure,
    Findings,
    Panel,
    Paper,
    Series,
    Table,
    curves,
    gauge_curves,
    lead,
    mean_of,
    method_table,
    series_rows,
)
from trainer.reproduce.lab import Arm, Arms, Lab
from trainer.reproduce.runs import YARDSTICK
from xapp.problems.arrays import Floats
from xapp.problems.cell.scenario import Scenario

PROBLEM = "cell"
WITH_SUL = Scenario()
_QGJRA, _NO_PENALTY, _PLAIN = "qgjra", "qgjra-beta-0", "qgjra-no-sul"
_BETAS = {_NO_PENALTY: 0.0, "qgjra-beta-0.5": 0.5, "qgjra-beta-1": 1.0, "qgjra-beta-2": 2.0, _QGJRA: 3.0}
_UES = np.linspace(WITH_SUL.first_ues, WITH_SUL.last_ues, WITH_SUL.episode_periods)
_FULL = _UES.tolist().index(70)
_OVERLOAD_UES = 135
_POOLS = [f"S{part} {way}" for way in ("DL", "UL") for part in (1, 2, 3)]
_NEARLY = 0.9
"""A percentage is reproduced where ours is at least this much of the paper's."""
_Q, _UES_LABEL, _EPISODES_LABEL = "QoS satisfaction q (share)", "Load (UEs in the cell)", "Training (episodes)"
_VARIANCE = "Variance of load (share²)"


def paper(budget: Budget, own: dict[str, Source]) -> Paper:
    lab = Lab(PROBLEM, budget, own, (WITH_SUL,))
    rounds, theirs = lab.effort.rounds, BUDGETS["paper"].efforts[PROBLEM].rounds
    compared = (
        lab.train((_QGJRA, _NO_PENALTY), WITH_SUL)
        | lab.train((_PLAIN, "dnsie", "static"), NO_SUL)
        | lab.references(WITH_SUL)
        | {"plain optimum": lab.fixed(YARDSTICK, NO_SUL, label="yardstick-no-sul")}
    )
    return Paper(
        "QGJRA-SUL",
        lab,
        f"{_episodes(rounds):,.0f} episodes of 10 updates a run, where the paper takes {_episodes(theirs):,.0f}.",
        rounds < theirs,
        (*DEPARTURES, "DNSIE is our reading of a sketch. Its settings, and the static action, are searched for."),
        {
            "The weight of load balance": _betas(lab),
            "QoS against load": lambda: _loads(compared),
            "Weights under overload": _weights(lab),
            "Each slice": lambda: _slices(compared),
            "Load variance": _variance(lab),
        },
    )


def ues_carried(q: Floats, level: float) -> float:
    """The most UEs at which a curve of q still has this level, or NaN if it does not cross it."""
    above = np.flatnonzero(q >= level)
    if not len(above) or (last := above[-1]) == len(q) - 1:
        return np.nan
    return float(np.interp(level, q[[last + 1, last]], _UES[[last + 1, last]]))


def _episodes(rounds: int) -> float:
    return rounds * Qgjra.round_steps / WITH_SUL.episode_periods


def _betas(lab: Lab) -> Experiment:
    arms: Arms = {}
    for name in (*_BETAS, "qgjra-balance"):
        arms |= lab.train([name], WITH_SUL, sweep=name not in (_QGJRA, _NO_PENALTY))
    references = lab.references(WITH_SUL)

    def findings() -> Findings:
        episodes, everyone = np.array([_episodes(rounds) for rounds in lab.looks]), arms | references
        rewards = [
            Series(arms[name].style, episodes, arms[name].curve("score") - beta * arms[name].curve("load_variance"))
            for name, beta in _BETAS.items()
        ]
        panels = [
            Panel(_EPISODES_LABEL, "Reward q − β·ς (share)", rewards),
            Panel(_EPISODES_LABEL, _Q, gauge_curves(everyone, episodes, "score")),
        ]
        columns = {"q": mean_of("score", ".4f"), "Load variance": mean_of("load_variance", ".4f")}
        return Findings(
            [Figure("qgjra-beta", "Learning at each β (the paper's Fig. 4).", panels)],
            [method_table("qgjra-beta", "After training, from 30 to 120 UEs.", everyone, columns)],
            [
                Claim("The load penalty raises q", "yes", "lead of β = 3 in q", lead(arms[_QGJRA], arms[_NO_PENALTY])),
                Claim("Load balance alone does worse", "yes", "lead in q", lead(arms[_QGJRA], arms["qgjra-balance"])),
            ],
        )

    return findings


def _more_ues(with_sul: Arm, without: Arm) -> Estimate:
    """At the q that the cell without SUL has at 65 UEs: the paper compares them at 60 to 70."""
    pairs = zip(with_sul.periods("score"), without.periods("score"), strict=True)
    return Estimate(np.array([ues_carried(own, np.interp(65, _UES, other)) / 65 - 1 for own, other in pairs]), "+.1%")


def _loads(arms: Arms) -> Findings:
    series = [Series(arm.style, _UES, arm.periods("score")) for arm in arms.values()]
    shown = [Series(each.style, _UES[2::2], each.samples[:, 2::2]) for each in series]
    header = ["Method", *(f"{ues:.0f} UEs" for ues in _UES[2::2])]
    more = _more_ues(arms[_QGJRA], arms[_PLAIN])
    gains: list[list[str | Estimate]] = [
        ["QGJRA", more],
        ["Optimum", _more_ues(arms[YARDSTICK], arms["plain optimum"])],
    ]
    near_full = Estimate((arms[_QGJRA].periods("score") - arms[_NO_PENALTY].periods("score"))[:, _FULL], "+.4f")
    caption = "q as UEs join, from an even split (the paper's Fig. 5)."
    return Findings(
        [Figure("qgjra-load", caption, [Panel(_UES_LABEL, _Q, series)])],
        [
            Table("qgjra-load", "q against the load.", header, series_rows(shown, ".4f")),
            Table("qgjra-sul", "UEs gained by SUL, at the q that 65 UEs get without it.", ["Method", "Gain"], gains),
        ],
        [
            Claim("SUL carries more UEs at the same q", "yes", "gain", more),
            Claim("SUL carries about 15% more UEs", "15%", "gain", more, _NEARLY * 0.15),
            Claim("The load penalty raises q near full load", "yes", "lead in q at 70 UEs", near_full),
            Claim("Without SUL, QGJRA beats DNSIE", "yes", "lead in q", lead(arms[_PLAIN], arms["dnsie"])),
            Claim("DNSIE beats the static split", "yes", "lead in q", lead(arms["dnsie"], arms["static"])),
        ],
    )


def _by_pool(arm: Arm, gauge: str) -> Floats:
    return np.stack([arm.mean(f"{gauge}_{pool}") for pool in range(len(_POOLS))], axis=1)


def _weights(lab: Lab) -> Experiment:
    def raising(pool: int) -> Arms:
        weights = tuple(RAISED_WEIGHT if place == pool else 1.0 for place in range(len(_POOLS)))
        overload = Scenario(ues=_OVERLOAD_UES, weights=weights)
        return lab.train([_QGJRA], WITH_SUL, test=overload) | lab.references(overload)

    turns = [raising(pool) for pool in range(len(_POOLS))]

    def findings() -> Findings:
        raised, usual = [], []
        for key, arm in turns[0].items():
            table = np.stack([_by_pool(arms[key], "satisfaction") for arms in turns], axis=1)  # (seeds, turn, pool)
            own = np.einsum("spp->sp", table)
            raised.append(Series(arm.style, _POOLS, own))
            usual.append(Series(arm.style, _POOLS, (table.sum(axis=1) - own) / (len(_POOLS) - 1)))
        gains = [Series(up.style, _POOLS, up.samples - down.samples) for up, down in zip(raised, usual, strict=True)]
        panels = [
            Panel("Slice and direction", "Satisfaction (share)", series, title, bars=True)
            for title, series in (("At a weight of 0.13", usual), ("In its turn at 0.35", raised))
        ]
        caption = f"{_OVERLOAD_UES} UEs, with each weight raised in turn (the paper's Fig. 6)."
        mean_gain = Estimate(gains[0].samples.mean(axis=1), "+.3f")
        return Findings(
            [Figure("qgjra-weights", caption, panels)],
            [
                Table(
                    "qgjra-weights", "Satisfaction gained by a raise.", ["Method", *_POOLS], series_rows(gains, "+.3f")
                )
            ],
            [Claim("Under overload, a larger weight brings more satisfaction", "yes", "mean gain", mean_gain)],
        )

    return findings


def _slices(arms: Arms) -> Findings:
    def panel(gauge: str, label: str) -> Panel:
        series = [Series(arm.style, _POOLS, _by_pool(arm, gauge)) for arm in arms.values()]
        return Panel("Slice and direction", label, series, bars=True)

    panels = [panel("share", "PRBs × airtime (share of main band)"), panel("satisfaction", "Satisfaction (share)")]
    caption = "What each slice gets, from 30 to 120 UEs (the paper's Fig. 7). The optimum puts spare PRBs anywhere."
    shares = _by_pool(arms[_QGJRA], "share")
    uplink_lead = Estimate(shares[:, _POOLS.index("S1 UL")] - shares[:, _POOLS.index("S1 DL")], "+.3f")
    return Findings(
        [Figure("qgjra-slices", caption, panels)],
        claims=[Claim("At equal rates, the uplink gets more of the band", "yes", "S1's UL less DL", uplink_lead)],
    )


def _variance(lab: Lab) -> Experiment:
    learners = lab.train((_QGJRA, _NO_PENALTY), WITH_SUL)
    arms = learners | lab.references(WITH_SUL)

    def findings() -> Findings:
        episodes = np.array([_episodes(rounds) for rounds in lab.looks])
        learning = curves(
            arms,
            episodes,
            lambda arm: arm.looks("load_variance")[:, :, _FULL],
            lambda arm: arm.periods("load_variance")[:, _FULL],
        )
        panels = [Panel(_EPISODES_LABEL, _VARIANCE, learning, "At 70 UEs")]
        for look in sorted({(len(episodes) - 1) * fifths // 5 for fifths in range(1, 6)}):
            series = [
                Series(
                    arm.style, _UES, arm.looks("load_variance")[:, look] if arm.learns else arm.periods("load_variance")
                )
                for arm in arms.values()
            ]
            panels.append(Panel(_UES_LABEL, _VARIANCE, series, f"After {episodes[look]:,.0f} episodes"))

        def at_full(arm: Arm) -> Floats:
            return arm.periods("load_variance")[:, _FULL]

        cut = Estimate(1 - at_full(arms[_QGJRA]) / at_full(arms[_NO_PENALTY]), ".1%")
        return Findings(
            [Figure("qgjra-variance", "Load variance as training goes on (the paper's Fig. 8).", panels)],
            [method_table("qgjra-variance", "After training.", arms, {"Load variance at 70 UEs": (at_full, ".4f")})],
            [
                Claim("The load penalty cuts the variance of load", "0.0465 to 0.0125", "cut at 70 UEs", cut),
                Claim("It cuts that variance by 73%", "73%", "cut at 70 UEs", cut, _NEARLY * 0.73),
            ],
        )

    return findings
