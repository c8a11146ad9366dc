"""The experiments of the QGJRA-SUL paper."""

from collections.abc import Sequence

import numpy as np

from simulator.cell.world import RAISED_WEIGHT
from trainer.cell.baselines import NO_SUL
from trainer.cell.qgjra import DEPARTURES, Qgjra
from trainer.recipe import get_recipe
from trainer.reproduce.budget import RunBudget
from trainer.reproduce.comparisons import Column, lead, method_table, series_of
from trainer.reproduce.findings import Claim, Estimate, Figure, Findings, Series, Subplot, Table
from trainer.reproduce.plan import ExperimentPlan, Method, Methods, Paper
from trainer.reproduce.runs import OPTIMUM
from xapp.problems.arrays import Floats
from xapp.problems.cell.scenario import Scenario

WITH_SUL = Scenario()
_QGJRA, _NO_PENALTY, _PLAIN, _PLAIN_OPTIMUM = "qgjra", "qgjra-beta-0", "qgjra-no-sul", "optimum-no-sul"
_BETAS = {_NO_PENALTY: 0.0, "qgjra-beta-0.5": 0.5, "qgjra-beta-1": 1.0, "qgjra-beta-2": 2.0, _QGJRA: 3.0}
_UES = np.linspace(WITH_SUL.first_ues, WITH_SUL.last_ues, WITH_SUL.episode_periods)
_FULL = _UES.tolist().index(70)
_OVERLOAD_UES = 135
_POOLS = [f"S{number} {direction}" for direction in ("DL", "UL") for number in (1, 2, 3)]
_NEARLY = 0.9
"""A percentage is reproduced where ours is at least this much of the paper's."""
_Q, _UES_LABEL, _EPISODES_LABEL = "QoS satisfaction q (share)", "Load (UEs in the cell)", "Training (episodes)"
_VARIANCE = "Variance of load (share²)"
_BASELINE_DEPARTURES = [f"{name}: {' '.join(get_recipe('cell', name).departures)}" for name in ("dnsie", "static")]


def ues_carried(q: Floats, level: float) -> float:
    """Return the most UEs at which a curve of q still has this level, or NaN if it does not cross it."""
    above = np.flatnonzero(q >= level)
    if not len(above) or (last := above[-1]) == len(q) - 1:
        return np.nan
    return float(np.interp(level, q[[last + 1, last]], _UES[[last + 1, last]]))


def _episodes(rounds: Sequence[int]) -> Floats:
    return np.array([count * Qgjra.round_steps / WITH_SUL.episode_periods for count in rounds])


def _compared(plan: ExperimentPlan) -> Methods:
    learners = plan.train((_QGJRA, _NO_PENALTY), WITH_SUL) | plan.train((_PLAIN, "dnsie", "static"), NO_SUL)
    return learners | plan.references(WITH_SUL) | {_PLAIN_OPTIMUM: plan.fixed(OPTIMUM, NO_SUL, style=_PLAIN_OPTIMUM)}


def _betas(plan: ExperimentPlan) -> Findings:
    methods: Methods = {}
    for name in (*_BETAS, "qgjra-balance"):
        methods |= plan.train([name], WITH_SUL, sweep=name not in (_QGJRA, _NO_PENALTY))
    methods |= plan.references(WITH_SUL)
    episodes, qgjra = _episodes(plan.eval_points), methods[_QGJRA]
    rewards = []
    for name, beta in _BETAS.items():
        method = methods[name]
        rewards.append(Series(method.style, episodes, method.curve("score") - beta * method.curve("load_variance")))
    scores = series_of(methods, episodes, Method.curve, "score")
    subplots = [Subplot(_EPISODES_LABEL, "Reward q − β·ς (share)", rewards), Subplot(_EPISODES_LABEL, _Q, scores)]
    yield Figure("qgjra-beta", "Learning at each β (the paper's Fig. 4).", subplots)
    columns: dict[str, Column] = {"q": ("score", ".4f"), "Load variance": ("load_variance", ".4f")}
    yield method_table("qgjra-beta", "After training, from 30 to 120 UEs.", methods, columns)
    yield Claim("The load penalty raises q", "yes", "lead of β = 3 in q", lead(qgjra, methods[_NO_PENALTY]))
    yield Claim("Load balance alone does worse", "yes", "lead in q", lead(qgjra, methods["qgjra-balance"]))


def _more_ues(with_sul: Method, without: Method) -> Estimate:
    """Return the gain in UEs at the q that the cell without SUL has at 65 UEs: the paper compares them at 60 to 70."""
    pairs = zip(with_sul.periods("score"), without.periods("score"), strict=True)
    return Estimate(np.array([ues_carried(own, np.interp(65, _UES, other)) / 65 - 1 for own, other in pairs]), "+.1%")


def _loads(plan: ExperimentPlan) -> Findings:
    methods = _compared(plan)
    subplot = Subplot(_UES_LABEL, _Q, series_of(methods, _UES, Method.periods, "score"))
    yield Figure("qgjra-load", "q as UEs join, from an even split (the paper's Fig. 5).", [subplot])
    rows = [Series(each.style, _UES[2::2], each.samples[:, 2::2]).row(".4f") for each in subplot.series]
    yield Table("qgjra-load", "q against the load.", ["Method", *(f"{ues:.0f} UEs" for ues in _UES[2::2])], rows)

    more, best = _more_ues(methods[_QGJRA], methods[_PLAIN]), _more_ues(methods[OPTIMUM], methods[_PLAIN_OPTIMUM])
    caption = "UEs gained by SUL, at the q that 65 UEs get without it."
    yield Table("qgjra-sul", caption, ["Method", "Gain"], [["QGJRA", more], ["Optimum", best]])
    yield Claim("SUL carries more UEs at the same q", "yes", "gain", more)
    yield Claim("SUL carries about 15% more UEs", "15%", "gain", more, _NEARLY * 0.15)
    near_full = Estimate((methods[_QGJRA].periods("score") - methods[_NO_PENALTY].periods("score"))[:, _FULL], "+.4f")
    yield Claim("The load penalty raises q near full load", "yes", "lead in q at 70 UEs", near_full)
    yield Claim("Without SUL, QGJRA beats DNSIE", "yes", "lead in q", lead(methods[_PLAIN], methods["dnsie"]))
    yield Claim("DNSIE beats the static split", "yes", "lead in q", lead(methods["dnsie"], methods["static"]))


def _by_pool(method: Method, metric: str) -> Floats:
    return np.stack([method.mean(f"{metric}_{pool}") for pool in range(len(_POOLS))], axis=1)


def _bars(series: list[Series], label: str = "Satisfaction (share)", title: str = "") -> Subplot:
    return Subplot("Slice and direction", label, series, title, bars=True)


def _weights(plan: ExperimentPlan) -> Findings:
    turns = []
    for weights in np.where(np.eye(len(_POOLS)), RAISED_WEIGHT, 1.0).tolist():
        overload = Scenario(ues=_OVERLOAD_UES, weights=tuple(weights))
        turns.append(plan.train([_QGJRA], WITH_SUL, test=overload) | plan.references(overload))
    raised, usual, gains = [], [], []
    for key, method in turns[0].items():
        table = np.stack([_by_pool(methods[key], "satisfaction") for methods in turns], axis=1)  # (seeds, turn, pool)
        own = np.einsum("spp->sp", table)
        raised.append(Series(method.style, _POOLS, own))
        usual.append(Series(method.style, _POOLS, (table.sum(axis=1) - own) / (len(_POOLS) - 1)))
        gains.append(Series(method.style, _POOLS, own - usual[-1].samples))
    subplots = [_bars(usual, title="At a weight of 0.13"), _bars(raised, title="In its turn at 0.35")]
    caption = f"{_OVERLOAD_UES} UEs, with each weight raised in turn (the paper's Fig. 6)."
    yield Figure("qgjra-weights", caption, subplots)
    rows = [gain.row("+.3f") for gain in gains]
    yield Table("qgjra-weights", "Satisfaction gained by a raise.", ["Method", *_POOLS], rows)
    mean_gain = Estimate(gains[0].samples.mean(axis=1), "+.3f")
    yield Claim("Under overload, a larger weight brings more satisfaction", "yes", "mean gain", mean_gain)


def _slices(plan: ExperimentPlan) -> Findings:
    methods = _compared(plan)
    shares, satisfaction = (series_of(methods, _POOLS, _by_pool, metric) for metric in ("share", "satisfaction"))
    caption = "What each slice gets, from 30 to 120 UEs (the paper's Fig. 7). The optimum puts spare PRBs anywhere."
    yield Figure("qgjra-slices", caption, [_bars(shares, "PRBs × airtime (share of main band)"), _bars(satisfaction)])
    share = dict(zip(_POOLS, _by_pool(methods[_QGJRA], "share").T, strict=True))
    uplink_lead = Estimate(share["S1 UL"] - share["S1 DL"], "+.3f")
    yield Claim("At equal rates, the uplink gets more of the band", "yes", "S1's UL less DL", uplink_lead)


def _at_full(method: Method) -> Floats:
    return method.periods("load_variance")[:, _FULL]


def _variance(plan: ExperimentPlan) -> Findings:
    methods = plan.train((_QGJRA, _NO_PENALTY), WITH_SUL) | plan.references(WITH_SUL)
    episodes = _episodes(plan.eval_points)
    learning = series_of(methods, episodes, lambda method: method.history("load_variance")[:, :, _FULL])
    subplots = [Subplot(_EPISODES_LABEL, _VARIANCE, learning, "At 70 UEs")]
    for point in sorted({(len(episodes) - 1) * fifths // 5 for fifths in range(1, 6)}):
        series = [Series(method.style, _UES, method.history("load_variance")[:, point]) for method in methods.values()]
        subplots.append(Subplot(_UES_LABEL, _VARIANCE, series, f"After {episodes[point]:,.0f} episodes"))
    yield Figure("qgjra-variance", "Load variance as training goes on (the paper's Fig. 8).", subplots)
    yield method_table("qgjra-variance", "After training.", methods, {"Load variance at 70 UEs": (_at_full, ".4f")})
    cut = Estimate(1 - _at_full(methods[_QGJRA]) / _at_full(methods[_NO_PENALTY]), ".1%")
    yield Claim("The load penalty cuts the variance of load", "0.0465 to 0.0125", "cut at 70 UEs", cut)
    yield Claim("It cuts that variance by 73%", "73%", "cut at 70 UEs", cut, _NEARLY * 0.73)


def _budget(ours: RunBudget, theirs: RunBudget) -> str:
    here, there = _episodes([ours.rounds, theirs.rounds])
    return f"{here:,.0f} episodes of 10 updates a run, where the paper takes {there:,.0f}."


PAPER = Paper(
    "QGJRA-SUL",
    "cell",
    {
        "The weight of load balance": _betas,
        "QoS against load": _loads,
        "Weights under overload": _weights,
        "Each slice": _slices,
        "Load variance": _variance,
    },
    (*DEPARTURES, *_BASELINE_DEPARTURES),
    _budget,
    monitored=(WITH_SUL,),
)
