"""The experiments of the RAPO-TD3 paper."""

import numpy as np

from simulator.world import get_world
from trainer.recipe import get_recipe
from trainer.reproduce.comparisons import Column, lead, method_table, series_of, sweep_series
from trainer.reproduce.findings import Claim, Estimate, Figure, Findings, Series, Subplot, Table
from trainer.reproduce.plan import ExperimentPlan, Method, Methods, Paper
from trainer.reproduce.styles import style_of
from xapp.problems.arrays import Floats
from xapp.problems.backhaul.scenario import SERVICES, Scenario

PROBLEM = "backhaul"
BURSTY = Scenario()
CALM = Scenario(burst_per_hour=0)
ALL_SURGING = Scenario(burst_per_hour=1000)
_RAPO = "rapo-td3"
_COMPARED = (_RAPO, "ddpg", "ppo")
_TABLE_III = {2: (2.9495, 0.1260), 4: (2.8795, 0.1326), 6: (2.7922, 0.1365), 8: (2.5556, 0.1442)}
"""By HAAs, the paper's reward and its inference time in ms."""
_LABELS = {
    "reward": "Reward (share of the most)",
    "score": "Score (SLAs met, of 3)",
    "urllc_penalty": "URLLC penalty (delay limits over)",
    "urllc": "URLLC satisfaction (share)",
    "embb": "eMBB satisfaction (share)",
    "mmtc": "mMTC satisfaction (share)",
}
_COLUMNS: dict[str, Column] = {
    "Score": ("score", ".3f"),
    "Reward": ("reward", ".3f"),
    "Penalty": ("urllc_penalty", ".3f"),
    **{style_of(service, PROBLEM).label: (service, ".4f") for service in SERVICES},
    "Training, CPU s": (Method.cpu_s, ".0f"),
}


def _traffic(plan: ExperimentPlan) -> Findings:
    subplots = []
    for title, scenario in (("Without bursts", CALM), ("With URLLC bursts", BURSTY)):
        world = get_world(PROBLEM)(scenario, 1, np.random.default_rng(0))
        world.reset()
        hours, demands_bps = [], []
        for _ in range(world.episode_steps):
            hours.append(world.reports().hour[0])
            demands_bps.append(world.reports().demand_bps[0, :, 0])
            world.step(world.current_allocation())
        relative = (np.array(demands_bps) / [getattr(scenario, f"{service}_demand_bps") for service in SERVICES]).T
        series = [Series(style_of(name, PROBLEM), hours, relative[[row]]) for row, name in enumerate(SERVICES)]
        subplots.append(Subplot("Hour of day (h)", "Demand (times its mean)", series, title))
    yield Figure("rapo-traffic", "One HAA's demand over a day (the paper's Fig. 3).", subplots)


def _learning(plan: ExperimentPlan, name: str, caption: str, methods: Methods, *metrics: str) -> Findings:
    """Yield the learning curves of these metrics, and the table of the final tests."""
    episodes = np.array(plan.eval_points, float)
    curves = {_LABELS[metric]: series_of(methods, episodes, Method.curve, metric) for metric in metrics}
    yield Figure(name, caption, [Subplot("Training (episodes)", label, series) for label, series in curves.items()])
    bursts = "without" if methods[_RAPO].eval_set.scenario == CALM else "with"
    yield method_table(name, f"After training {bursts} bursts.", methods, _COLUMNS)


def _beats(methods: Methods, other: str, when: str, paper: str) -> Claim:
    text = f"{when}, RAPO-TD3 scores more than {methods[other].style.label}"
    return Claim(text, paper, "lead in score", lead(methods[_RAPO], methods[other]))


def _guards_urllc(methods: Methods, when: str, paper: str) -> Findings:
    rapo, ppo = methods[_RAPO], methods["ppo"]
    yield Claim(f"{when}, RAPO-TD3 keeps URLLC satisfied", "near 1", "URLLC", Estimate(rapo.mean("urllc"), ".4f"), 0.99)
    yield Claim(f"{when}, PPO serves URLLC worse", paper, "lead in URLLC", lead(rapo, ppo, "urllc"))
    yield Claim(f"{when}, PPO has the larger penalty", "yes", "excess", lead(ppo, rapo, "urllc_penalty"))


def _reaches(text: str, method: Method, theirs: float) -> Claim:
    return Claim(text, f"{theirs:.3f}", "score", Estimate(method.mean("score")), 0.99 * theirs)


def _convergence(plan: ExperimentPlan) -> Findings:
    methods, when = plan.train(_COMPARED, CALM) | plan.references(CALM), "Without bursts"
    caption = (
        "Learning without bursts (the paper's Fig. 4). The optimum is that of the score. The reward also pays for"
        " margin beyond an SLA, so a learner can pass the optimum's."
    )
    yield from _learning(plan, "rapo-convergence", caption, methods, *_LABELS)
    yield _beats(methods, "ddpg", when, "yes")
    yield from _guards_urllc(methods, when, "dips to 0.92")
    yield Claim(f"{when}, PPO serves mMTC worse", "dips to 0.985", "lead", lead(methods[_RAPO], methods["ppo"], "mmtc"))


def _surges(plan: ExperimentPlan) -> Findings:
    methods, when = plan.train(_COMPARED, BURSTY) | plan.references(BURSTY), "Under surges"
    at_once = plan.train((*_COMPARED, "rapo-1q"), BURSTY, test=ALL_SURGING) | plan.references(ALL_SURGING)
    caption = "Learning with fivefold URLLC bursts (the paper's Fig. 5)."
    yield from _learning(plan, "rapo-surge", caption, methods, *_LABELS)
    yield method_table("rapo-all-surging", "The same policies while every HAA surges at once.", at_once, _COLUMNS)
    yield _beats(methods, "ddpg", when, "2.95, and DDPG lower")
    yield _beats(methods, "ppo", when, "yes")
    yield from _guards_urllc(methods, when, "dips to 0.77")
    yield Claim(f"{when}, RAPO-TD3 keeps eMBB high", "over 0.93", "eMBB", Estimate(methods[_RAPO].mean("embb")), 0.93)
    yield Claim(f"{when}, DDPG starves eMBB", "under 0.75", "eMBB", Estimate(methods["ddpg"].mean("embb")), 0.75, True)


def _one_critic(plan: ExperimentPlan) -> Findings:
    methods = plan.train((_RAPO, "rapo-1q", "ddpg"), BURSTY) | plan.references(BURSTY)
    caption = "Twin critics against one (the paper's Fig. 6)."
    yield from _learning(plan, "rapo-critics", caption, methods, "score", "urllc_penalty")
    yield Claim("Twin critics beat one", "2.95 against 2.8", "lead in score", lead(methods[_RAPO], methods["rapo-1q"]))
    by_50 = methods[_RAPO].curve("score")[:, np.searchsorted(plan.eval_points, 50, "right") - 1]
    yield Claim("RAPO-TD3 reaches about 2.95 within 50 episodes", "2.95", "score", Estimate(by_50), 2.925)


def _ingredients(plan: ExperimentPlan) -> Findings:
    removed = {"rapo-no-per": "Prioritised replay", "rapo-no-gate": "The gate", "rapo-all-noise": "Selective noise"}
    printed = {"rapo-td3-printed": "reward (33)", "rapo-discount": "discount of 0.99"}
    methods = plan.train([_RAPO], BURSTY) | plan.train([*removed, *printed], BURSTY, sweep=True)
    caption = "RAPO-TD3 with one thing changed at a time. The paper has no such figure."
    yield from _learning(plan, "rapo-ingredients", caption, methods | plan.references(BURSTY), "score", "urllc")
    for name, ingredient in removed.items():
        yield Claim(f"{ingredient} helps", "not tested", "lead in score", lead(methods[_RAPO], methods[name]))
    for name, ingredient in printed.items():
        yield _reaches(f"The {ingredient}, as printed, gives the paper's score", methods[name], _TABLE_III[4][0])


def _median_ms(method: Method) -> Floats:
    return np.asarray(np.median(method.periods("decide_ms"), axis=1))


def _fleets(plan: ExperimentPlan) -> Findings:
    def at(haas: int, networks: int | None) -> Methods:
        usual = haas == BURSTY.fleet
        scenario = BURSTY if usual else Scenario(haas=haas)
        return plan.train([_RAPO], scenario, networks=networks, sweep=not usual) | plan.references(scenario, networks)

    fleets, alone = ({haas: at(haas, networks) for haas in _TABLE_III} for networks in (None, 1))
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
    for haas, (score, _) in _TABLE_III.items():
        yield _reaches(f"Table III's score at {haas} HAAs", fleets[haas][_RAPO], score)
    usual_ms = Estimate(_median_ms(alone[BURSTY.fleet][_RAPO]))
    yield Claim("A decision takes under 1 ms", "0.133 ms", "ms at 4 HAAs", usual_ms, 1.0, below=True)


PAPER = Paper(
    "RAPO-TD3",
    PROBLEM,
    {
        "Traffic": _traffic,
        "Convergence without bursts": _convergence,
        "URLLC surges": _surges,
        "One critic, under surges": _one_critic,
        "The other ingredients": _ingredients,
        "Fleet size": _fleets,
    },
    [line for line in get_recipe(PROBLEM, _RAPO).departures if "episodes" not in line],
    lambda ours, theirs: f"{ours.rounds} episodes of 200 steps for each run, where the paper takes {theirs.rounds}.",
    monitored=(BURSTY, CALM),
)
