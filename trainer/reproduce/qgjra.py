"""The experiments of the QGJRA-SUL paper."""

from dataclasses import replace

import numpy as np

from simulator.cell.world import RAISED_WEIGHT
from trainer.cell.baselines import NO_SUL, DnsieSearch
from trainer.cell.qgjra import Qgjra
from trainer.compare.comparisons import Column, lead, learning_series, method_table, series_of
from trainer.compare.findings import NO_SIZE, Claim, Estimate, Figure, Findings, Series, Style, Subplot, Table
from trainer.compare.plan import Method, Methods, Plan
from trainer.compare.runs import OPTIMUM
from trainer.compare.study import Budget, Study
from trainer.reproduce.colours import BLUE, BROWN, CYAN, NAVY, OLIVE, ORANGE, PINK, PURPLE, RED
from xapp.problems.arrays import Floats
from xapp.problems.cell.scenario import Scenario

WITH_SUL = Scenario()
_QGJRA, _NO_PENALTY, _PLAIN, _PLAIN_OPTIMUM = "qgjra", "qgjra-beta-0", "qgjra-no-sul", "optimum-no-sul"
# Their search is no part of the paper's budget, and one cell would be too few to judge a setting by.
_DNSIE, _STATIC = (f"{name},num_envs={DnsieSearch.num_envs}" for name in ("dnsie", "static"))
_STYLES = {
    _QGJRA: Style("QGJRA-SUL (β = 3)", BLUE),
    _NO_PENALTY: Style("QGJRA-SUL (β = 0)", ORANGE),
    "qgjra-beta-0.5": Style("β = 0.5", PINK),
    "qgjra-beta-1": Style("β = 1", CYAN),
    "qgjra-beta-2": Style("β = 2", NAVY),
    "qgjra-balance": Style("Load balance alone", OLIVE),
    _PLAIN: Style("QGJRA without SUL", RED),
    _DNSIE: Style("DNSIE without SUL", PURPLE),
    _STATIC: Style("Static without SUL", BROWN),
}
_BETAS = {_NO_PENALTY: 0.0, "qgjra-beta-0.5": 0.5, "qgjra-beta-1": 1.0, "qgjra-beta-2": 2.0, _QGJRA: 3.0}
_UES = np.linspace(WITH_SUL.first_ues, WITH_SUL.last_ues, WITH_SUL.episode_periods)
_FULL = _UES.tolist().index(70)
_OVERLOAD_UES = 135
_POOLS = [f"S{number} {direction}" for direction in ("DL", "UL") for number in (1, 2, 3)]
_Q, _UES_LABEL, _EPISODES_LABEL = "QoS satisfaction q (share)", "Load (UEs in the cell)", "Training (episodes)"
_VARIANCE = "Variance of load (share²)"


def ues_carried(q: Floats, level: float) -> float:
    """Return the most UEs at which a curve of q still has this level, or NaN if it does not cross it."""
    above = np.flatnonzero(q >= level)
    if not len(above) or (last := above[-1]) == len(q) - 1:
        return np.nan
    return float(np.interp(level, q[[last + 1, last]], _UES[[last + 1, last]]))


def _episodes(method: Method) -> Floats:
    return method.rounds(Qgjra.round_steps / WITH_SUL.episode_periods)


def _compared(plan: Plan) -> Methods:
    with_sul = plan.compare((_QGJRA, _NO_PENALTY), WITH_SUL)
    without = plan.compare((_PLAIN, _DNSIE, _STATIC, OPTIMUM), NO_SUL, references=False)
    optimum = replace(without.pop(OPTIMUM), plain_style=Style("Optimum without SUL", "#555555", "-."))
    return with_sul | without | {_PLAIN_OPTIMUM: optimum}


def _betas(plan: Plan) -> Findings:
    methods = plan.compare((*_BETAS, "qgjra-balance"), WITH_SUL, sweep=True)
    rewards = [
        Series(each.style, _episodes(each), each.curve("score") - beta * each.curve("load_variance"))
        for each, beta in ((methods[name], beta) for name, beta in _BETAS.items())
    ]
    scores = learning_series(methods, "score", _episodes)
    subplots = [Subplot(_EPISODES_LABEL, "Reward q − β·ς (share)", rewards), Subplot(_EPISODES_LABEL, _Q, scores)]
    yield Figure("qgjra-beta", "Learning at each β (the paper's Fig. 4).", subplots)
    columns: dict[str, Column] = {"q": ("score", ".4f"), "Load variance": ("load_variance", ".4f")}
    yield method_table("qgjra-beta", "After training, from 30 to 120 UEs.", methods, columns)
    yield _leads("Load balance alone does worse", methods, _QGJRA, "qgjra-balance")


def _leads(text: str, methods: Methods, first: str, second: str) -> Claim:
    return Claim(text, "lead in q", lead(methods[first], methods[second]), effect=NO_SIZE)


def _more_ues(with_sul: Method, without: Method) -> Estimate:
    """Return the gain in UEs at the q that the cell without SUL has at 65 UEs: the paper compares them at 60 to 70."""
    pairs = zip(with_sul.periods("score"), without.periods("score"), strict=True)
    return Estimate(np.array([ues_carried(own, np.interp(65, _UES, other)) / 65 - 1 for own, other in pairs]), "+.1%")


def _loads(plan: Plan) -> Findings:
    methods = _compared(plan)
    subplot = Subplot(_UES_LABEL, _Q, series_of(methods, _UES, Method.periods, "score"))
    yield Figure("qgjra-load", "q as UEs join, from an even split (the paper's Fig. 5).", [subplot])
    rows = [Series(each.style, _UES[2::2], each.samples[:, 2::2]).row(".4f") for each in subplot.series]
    yield Table("qgjra-load", "q against the load.", ["Method", *(f"{ues:.0f} UEs" for ues in _UES[2::2])], rows)

    more, best = _more_ues(methods[_QGJRA], methods[_PLAIN]), _more_ues(methods[OPTIMUM], methods[_PLAIN_OPTIMUM])
    caption = "UEs gained by SUL, at the q that 65 UEs get without it."
    yield Table("qgjra-sul", caption, ["Method", "Gain"], [["QGJRA", more], ["Optimum", best]])
    yield Claim("SUL carries 15% more UEs", "gain at equal q", more, effect=0.15)
    yield _leads("The load penalty raises q", methods, _QGJRA, _NO_PENALTY)
    yield _leads("Without SUL, QGJRA beats DNSIE", methods, _PLAIN, _DNSIE)
    yield _leads("DNSIE beats the static split", methods, _DNSIE, _STATIC)


def _by_pool(method: Method, metric: str) -> Floats:
    return np.stack([method.mean(f"paper_{metric}_{pool}") for pool in range(len(_POOLS))], axis=1)


def _bars(series: list[Series], label: str = "Satisfaction (share)", title: str = "") -> Subplot:
    return Subplot("Slice and direction", label, series, title, bars=True)


def _weights(plan: Plan) -> Findings:
    turns = []
    for weights in np.where(np.eye(len(_POOLS)), RAISED_WEIGHT, 1.0).tolist():
        overload = Scenario(ues=_OVERLOAD_UES, weights=tuple(weights))
        turns.append(plan.compare([_QGJRA], WITH_SUL, test=overload))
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
    yield Claim("Under overload, weight brings satisfaction", "mean gain", mean_gain, effect=NO_SIZE)


def _slices(plan: Plan) -> Findings:
    methods = _compared(plan)
    shares, satisfaction = (series_of(methods, _POOLS, _by_pool, metric) for metric in ("share", "satisfaction"))
    caption = "What each slice gets, from 30 to 120 UEs (the paper's Fig. 7). The optimum puts spare PRBs anywhere."
    yield Figure("qgjra-slices", caption, [_bars(shares, "PRBs × airtime (share of main band)"), _bars(satisfaction)])
    share = dict(zip(_POOLS, _by_pool(methods[_QGJRA], "share").T, strict=True))
    uplink_lead = Estimate(share["S1 UL"] - share["S1 DL"], "+.3f")
    yield Claim("At equal rates, the uplink gets more", "lead in share", uplink_lead, effect=NO_SIZE)


def _at_full(method: Method) -> Floats:
    return method.periods("load_variance")[:, _FULL]


def _variance(plan: Plan) -> Findings:
    methods = plan.compare((_QGJRA, _NO_PENALTY), WITH_SUL)
    episodes = _episodes(methods[_QGJRA])

    def history(method: Method) -> Floats:
        points = method.history("load_variance")
        return points if method.learns else points.repeat(len(episodes), axis=1)

    learning = series_of(methods, episodes, lambda method: history(method)[:, :, _FULL])
    subplots = [Subplot(_EPISODES_LABEL, _VARIANCE, learning, "At 70 UEs")]
    for point in sorted({(len(episodes) - 1) * fifths // 5 for fifths in range(1, 6)}):
        series = [Series(method.style, _UES, history(method)[:, point]) for method in methods.values()]
        subplots.append(Subplot(_UES_LABEL, _VARIANCE, series, f"After {episodes[point]:,.0f} episodes"))
    yield Figure("qgjra-variance", "Load variance as training goes on (the paper's Fig. 8).", subplots)
    yield method_table("qgjra-variance", "After training.", methods, {"Load variance at 70 UEs": (_at_full, ".4f")})
    cut = Estimate(1 - _at_full(methods[_QGJRA]) / _at_full(methods[_NO_PENALTY]), "+.1%")
    yield Claim("The penalty cuts load variance by 73%", "cut at 70 UEs", cut, effect=0.73)


STUDY = Study(
    _QGJRA,
    "QGJRA-SUL",
    "cell",
    {
        "QoS against load": _loads,
        "Weights under overload": _weights,
        "Each slice": _slices,
        "Load variance": _variance,
        "The weight of load balance": _betas,
    },
    Budget(50, 3, {"num_envs": "1", "batch_size": "64"}),
    monitored=(WITH_SUL,),
    eval_points=20,
    sweep_budget=Budget(50, 1),
    styles=_STYLES,
    note="A round is 20 episodes of 10 steps.",
)
