"""The experiments of the RAPO-TD3 paper."""

import numpy as np

from simulator.world import get_world
from trainer.compare.comparisons import Column, lead, learning_series, method_table, sweep_series
from trainer.compare.findings import NO_SIZE, Claim, Estimate, Figure, Findings, Series, Style, Subplot, Table
from trainer.compare.plan import Method, Methods, Plan
from trainer.compare.study import Budget, Study
from trainer.reproduce.colours import BLUE, BROWN, CYAN, NAVY, OLIVE, ORANGE, PINK, PURPLE, RED
from xapp.problems.arrays import Floats
from xapp.problems.backhaul.scenario import Scenario

BURSTY = Scenario()
CALM = Scenario(burst_per_hour=0)
ALL_SURGING = Scenario(burst_per_hour=1000)
_RAPO = "rapo-td3"
_COMPARED = (_RAPO, "ddpg", "ppo")
_STYLES = {
    _RAPO: Style("RAPO-TD3", BLUE),
    "ddpg": Style("DDPG", ORANGE),
    "ppo": Style("PPO", RED),
    "rapo-1q": Style("One critic", PURPLE),
    "rapo-no-per": Style("No prioritised replay", CYAN),
    "rapo-no-gate": Style("No gate", BROWN),
    "rapo-all-noise": Style("No selective noise", PINK),
    "rapo-td3-printed": Style("Reward as printed", OLIVE),
    "rapo-td3,gamma=0.99": Style("Discount as printed", NAVY),
}
_SERVICES = {"embb": Style("eMBB", "#2a7f8e"), "urllc": Style("URLLC", "#b3432b"), "mmtc": Style("mMTC", "#c9a227")}
_EMBB, _URLLC, _MMTC = (f"satisfaction_{service}" for service in _SERVICES)
_TABLE_III = {2: (2.9495, 0.1260), 4: (2.8795, 0.1326), 6: (2.7922, 0.1365), 8: (2.5556, 0.1442)}
"""By HAAs, the paper's reward and its inference time in ms."""
_CONVERGED = 50
"""The episode by which the paper's RAPO-TD3 has converged."""
_PAST_THE_OPTIMUM = "The reward also pays for margin beyond an SLA, so a learner can pass that of the score's optimum."
_LABELS = {
    "paper_reward": "Reward (share of the most)",
    "score": "Score (SLAs met, of 3)",
    "urllc_penalty": "URLLC penalty (delay limits over)",
    _URLLC: "URLLC satisfaction (share)",
    _EMBB: "eMBB satisfaction (share)",
    _MMTC: "mMTC satisfaction (share)",
}
_COLUMNS: dict[str, Column] = {
    "Score": ("score", ".3f"),
    "Penalty": ("urllc_penalty", ".3f"),
    **{style.label: (f"satisfaction_{service}", ".4f") for service, style in _SERVICES.items()},
    "Training, CPU s": (Method.cpu_s, ".0f"),
}


def _traffic(plan: Plan) -> Findings:
    subplots = []
    for title, scenario in (("Without bursts", CALM), ("With URLLC bursts", BURSTY)):
        world = get_world(plan.study.problem)(scenario, 1, np.random.default_rng(0))
        world.reset()
        hours, demands_bps = [], []
        for _ in range(world.episode_steps):
            hours.append(world.reports().hour[0])
            demands_bps.append(world.reports().demand_bps[0, :, 0])
            world.step(world.current_allocation())
        relative = (np.array(demands_bps) / [getattr(scenario, f"{service}_demand_bps") for service in _SERVICES]).T
        series = [Series(style, hours, relative[[row]]) for row, style in enumerate(_SERVICES.values())]
        subplots.append(Subplot("Hour of day (h)", "Demand (times its mean)", series, title))
    yield Figure("rapo-traffic", "One HAA's demand over a day (the paper's Fig. 3).", subplots)


def _learning(name: str, caption: str, methods: Methods, *metrics: str) -> Findings:
    """Yield the learning curves of these metrics, and the table of the final tests."""
    curves = {_LABELS[metric]: learning_series(methods, metric, Method.rounds) for metric in metrics}
    yield Figure(name, caption, [Subplot("Training (episodes)", label, series) for label, series in curves.items()])
    bursts = "without" if methods[_RAPO].eval_set.scenario == CALM else "with"
    yield method_table(name, f"After training {bursts} bursts.", methods, _COLUMNS)


def _converged_at(method: Method) -> int:
    return int(np.searchsorted(method.rounds(), _CONVERGED, "right")) - 1


def _ppo_dips(text: str, methods: Methods, metric: str, paper: float) -> Claim:
    """The paper's figure is the depth of PPO's dips in training, so ours compares the worst tests from then on."""
    rapo, ppo = (each.curve(metric)[:, _converged_at(each) :].min(axis=1) for each in (methods[_RAPO], methods["ppo"]))
    return Claim(text, "gap in lowest satisfaction", Estimate(rapo - ppo, "+.4f"), effect=paper)


def _beats(text: str, methods: Methods, other: str, paper: float = NO_SIZE) -> Claim:
    return Claim(text, "lead in score", lead(methods[_RAPO], methods[other]), effect=paper)


def _reaches(text: str, scores: Floats, theirs: float) -> Claim:
    return Claim(text, f"score, within 1% of {theirs:.2f}", Estimate(scores), 0.99 * theirs)


def _surges(plan: Plan) -> Findings:
    methods, at_once = plan.compare(_COMPARED, BURSTY), plan.compare(_COMPARED, BURSTY, test=ALL_SURGING)
    caption = f"Learning with fivefold URLLC bursts (the paper's Fig. 5). {_PAST_THE_OPTIMUM}"
    yield from _learning("rapo-surge", caption, methods, *_LABELS)
    yield method_table("rapo-all-surging", "The same policies while every HAA surges at once.", at_once, _COLUMNS)
    rapo = methods[_RAPO]
    yield _reaches("It reaches Table III's score", rapo.mean("score"), _TABLE_III[BURSTY.fleet][0])
    yield _reaches("It reaches 2.95 in 50 episodes", rapo.curve("score")[:, _converged_at(rapo)], 2.95)
    yield Claim("It keeps URLLC near 1", "satisfaction", Estimate(rapo.mean(_URLLC), ".4f"), 0.99)
    yield Claim("It keeps eMBB high", "satisfaction", Estimate(rapo.mean(_EMBB)), 0.93)
    yield _beats("It beats DDPG", methods, "ddpg")
    yield Claim("DDPG starves eMBB", "lead in satisfaction", lead(rapo, methods["ddpg"], _EMBB), effect=0.93 - 0.75)
    yield _beats("It beats PPO", methods, "ppo")
    yield _ppo_dips("PPO serves URLLC worse", methods, _URLLC, 1 - 0.77)


def _one_critic(plan: Plan) -> Findings:
    methods = plan.compare((_RAPO, "rapo-1q"), BURSTY)
    caption = "Twin critics against one (the paper's Fig. 6)."
    yield from _learning("rapo-critics", caption, methods, "score", "urllc_penalty")
    yield _beats("Twin critics beat one", methods, "rapo-1q", 2.95 - 2.8)


def _without_bursts(plan: Plan) -> Findings:
    methods = plan.compare(_COMPARED, CALM, sweep=True)
    caption = f"Learning without bursts (the paper's Fig. 4). {_PAST_THE_OPTIMUM}"
    yield from _learning("rapo-convergence", caption, methods, *_LABELS)
    yield _ppo_dips("Without bursts, PPO serves URLLC worse", methods, _URLLC, 1 - 0.92)
    yield _ppo_dips("Without bursts, PPO serves mMTC worse", methods, _MMTC, 1 - 0.985)


def _ingredients(plan: Plan) -> Findings:
    changed = [text for text in _STYLES if text not in (*_COMPARED, "rapo-1q")]
    methods = plan.compare([_RAPO, *changed], BURSTY, sweep=True)
    caption = "RAPO-TD3 with one thing changed at a time. The paper has no such figure."
    yield from _learning("rapo-ingredients", caption, methods, "score", _URLLC)
    printed = methods["rapo-td3-printed"].mean("score")
    yield _reaches("The reward as printed gives Table III's score", printed, _TABLE_III[BURSTY.fleet][0])


def _median_ms(method: Method) -> Floats:
    return np.asarray(np.median(method.periods("decide_ms"), axis=1))


def _fleets(plan: Plan) -> Findings:
    scenarios = {haas: BURSTY if haas == BURSTY.fleet else Scenario(haas=haas) for haas in _TABLE_III}
    fleets, alone = (
        {haas: plan.compare([_RAPO], scenario, networks=networks, sweep=True) for haas, scenario in scenarios.items()}
        for networks in (None, 1)
    )
    scores, times = sweep_series(fleets, Method.mean, "score"), sweep_series(alone, _median_ms)
    caption = "Score against the size of the fleet, on one 10 MHz band."
    yield Figure("rapo-fleets", caption, [Subplot("Fleet (HAAs)", _LABELS["score"], scores)])

    header = ["Method", *(f"{haas} HAAs" for haas in _TABLE_III)]
    theirs = [["The paper", *(f"{row[column]:.3f}" for row in _TABLE_III.values())] for column in (0, 1)]
    timing = (
        "Median CPU time from one report to its decision, in ms, between steps of the simulator. RAPO-TD3 runs in"
        " torch, and policy files in onnxruntime, each with the feasibility check. The paper times its own machine."
    )
    yield Table("rapo-fleets", "Score (the paper's Table III).", header, [theirs[0], *map(Series.row, scores)])
    yield Table("rapo-times", timing, header, [theirs[1], *map(Series.row, times)])
    for haas in sorted(_TABLE_III.keys() - {BURSTY.fleet}):
        yield _reaches(f"Table III's score at {haas} HAAs", fleets[haas][_RAPO].mean("score"), _TABLE_III[haas][0])
    usual_ms = Estimate(_median_ms(alone[BURSTY.fleet][_RAPO]))
    yield Claim("A decision takes under 1 ms", "ms at 4 HAAs", usual_ms, 1.0, below=True)


STUDY = Study(
    _RAPO,
    "RAPO-TD3",
    "backhaul",
    {
        "URLLC surges": _surges,
        "One critic, under surges": _one_critic,
        "Convergence without bursts": _without_bursts,
        "The other ingredients": _ingredients,
        "Fleet size": _fleets,
        "Traffic": _traffic,
    },
    Budget(500, 3, {"gamma": "0.99", "learning_rate": "5e-5"}),
    monitored=(BURSTY, CALM),
    eval_points=20,
    sweep_budget=Budget(100, 1),
    styles=_STYLES,
    note="A round is an episode of 200 steps.",
)
