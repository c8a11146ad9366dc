"""The experiments of the RAPO-TD3 paper."""

import numpy as np

from simulator.world import get_world
from trainer.methods import Source
from trainer.recipe import get_recipe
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
    gauge_curves,
    lead,
    mean_of,
    method_table,
    series_rows,
    swept,
)
from trainer.reproduce.lab import Arm, Arms, Lab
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
_GAUGES = {
    "reward": "Reward (share of the most)",
    "score": "Score (SLAs met, of 3)",
    "urllc_penalty": "URLLC penalty (delay limits over)",
    "urllc": "URLLC satisfaction (share)",
    "embb": "eMBB satisfaction (share)",
    "mmtc": "mMTC satisfaction (share)",
}
_COLUMNS = {
    "Score": mean_of("score"),
    "Reward": mean_of("reward"),
    "Penalty": mean_of("urllc_penalty"),
    **{style_of(service, PROBLEM).label: mean_of(service, ".4f") for service in SERVICES},
    "Training, CPU s": (Arm.cpu_s, ".0f"),
}


def paper(budget: Budget, own: dict[str, Source]) -> Paper:
    lab = Lab(PROBLEM, budget, own, (BURSTY, CALM))
    rounds, theirs = lab.effort.rounds, BUDGETS["paper"].efforts[PROBLEM].rounds
    return Paper(
        "RAPO-TD3",
        lab,
        f"{rounds} episodes of 200 steps for each run, where the paper takes {theirs}.",
        rounds < theirs,
        [line for line in get_recipe(PROBLEM, _RAPO).departures if "episodes" not in line],
        {
            "Traffic": _traffic,
            "Convergence without bursts": _convergence(lab),
            "URLLC surges": _surges(lab),
            "One critic, under surges": _one_critic(lab),
            "The other ingredients": _ingredients(lab),
            "Fleet size": _fleets(lab),
        },
    )


def _traffic() -> Findings:
    panels = []
    for title, scenario in (("Without bursts", CALM), ("With URLLC bursts", BURSTY)):
        world = get_world(PROBLEM)(scenario, 1, np.random.default_rng(0))
        world.reset()
        hours, demands_bps = [], []
        for _ in range(world.episode_steps):
            hours.append(world.reports().hour[0])
            demands_bps.append(world.reports().demand_bps[0, :, 0])
            world.step(world.current_allocation())
        means_bps = [getattr(scenario, f"{service}_demand_bps") for service in SERVICES]
        relative = (np.array(demands_bps) / means_bps).T
        series = [Series(style_of(name, PROBLEM), hours, relative[[row]]) for row, name in enumerate(SERVICES)]
        panels.append(Panel("Hour of day (h)", "Demand (times its mean)", series, title))
    return Findings([Figure("rapo-traffic", "One HAA's demand over a day (the paper's Fig. 3).", panels)])


def _learning(lab: Lab, name: str, caption: str, arms: Arms, gauges: tuple[str, ...] = tuple(_GAUGES)) -> Figure:
    episodes = np.array(lab.looks, float)
    panels = [Panel("Training (episodes)", _GAUGES[gauge], gauge_curves(arms, episodes, gauge)) for gauge in gauges]
    return Figure(name, caption, panels)


def _beats(arms: Arms, other: str, when: str, paper: str) -> Claim:
    text = f"{when}, RAPO-TD3 scores more than {arms[other].style.label}"
    return Claim(text, paper, "lead in score", lead(arms[_RAPO], arms[other]))


def _guards_urllc(arms: Arms, when: str, paper: str) -> list[Claim]:
    rapo = arms[_RAPO]
    return [
        Claim(f"{when}, RAPO-TD3 keeps URLLC satisfied", "near 1", "URLLC", Estimate(rapo.mean("urllc"), ".4f"), 0.99),
        Claim(f"{when}, PPO serves URLLC worse", paper, "lead in URLLC", lead(rapo, arms["ppo"], "urllc")),
        Claim(f"{when}, PPO has the larger penalty", "yes", "excess", lead(arms["ppo"], rapo, "urllc_penalty")),
    ]


def _convergence(lab: Lab) -> Experiment:
    arms = lab.train(_COMPARED, CALM) | lab.references(CALM)
    when = "Without bursts"
    caption = (
        "Learning without bursts (the paper's Fig. 4). The optimum is that of the score. The reward also pays for"
        " margin beyond an SLA, so a learner can pass the optimum's."
    )
    return lambda: Findings(
        [_learning(lab, "rapo-convergence", caption, arms)],
        [method_table("rapo-convergence", "After training without bursts.", arms, _COLUMNS)],
        [
            _beats(arms, "ddpg", when, "yes"),
            *_guards_urllc(arms, when, "dips to 0.92"),
            Claim(f"{when}, PPO serves mMTC worse", "dips to 0.985", "lead", lead(arms[_RAPO], arms["ppo"], "mmtc")),
        ],
    )


def _surges(lab: Lab) -> Experiment:
    arms = lab.train(_COMPARED, BURSTY) | lab.references(BURSTY)
    at_once = lab.train((*_COMPARED, "rapo-1q"), BURSTY, test=ALL_SURGING) | lab.references(ALL_SURGING)
    when = "Under surges"
    return lambda: Findings(
        [_learning(lab, "rapo-surge", "Learning with fivefold URLLC bursts (the paper's Fig. 5).", arms)],
        [
            method_table("rapo-surge", "After training with bursts.", arms, _COLUMNS),
            method_table("rapo-all-surging", "The same policies while every HAA surges at once.", at_once, _COLUMNS),
        ],
        [
            _beats(arms, "ddpg", when, "2.95, and DDPG lower"),
            _beats(arms, "ppo", when, "yes"),
            *_guards_urllc(arms, when, "dips to 0.77"),
            Claim(f"{when}, RAPO-TD3 keeps eMBB high", "over 0.93", "eMBB", Estimate(arms[_RAPO].mean("embb")), 0.93),
            Claim(f"{when}, DDPG starves eMBB", "under 0.75", "eMBB", Estimate(arms["ddpg"].mean("embb")), 0.75, True),
        ],
    )


def _one_critic(lab: Lab) -> Experiment:
    arms = lab.train((_RAPO, "rapo-1q", "ddpg"), BURSTY) | lab.references(BURSTY)

    def findings() -> Findings:
        early = max(place for place, episodes in enumerate(lab.looks) if episodes <= 50)
        by_50 = Estimate(arms[_RAPO].curve("score")[:, early])
        caption = "Twin critics against one (the paper's Fig. 6)."
        return Findings(
            [_learning(lab, "rapo-critics", caption, arms, ("score", "urllc_penalty"))],
            [method_table("rapo-critics", "After training with bursts.", arms, _COLUMNS)],
            [
                Claim("Twin critics beat one", "2.95 against 2.8", "lead in score", lead(arms[_RAPO], arms["rapo-1q"])),
                Claim("RAPO-TD3 reaches about 2.95 within 50 episodes", "2.95", "score", by_50, 2.925),
            ],
        )

    return findings


def _ingredients(lab: Lab) -> Experiment:
    removed = {"rapo-no-per": "Prioritised replay", "rapo-no-gate": "The gate", "rapo-all-noise": "Selective noise"}
    printed = {"rapo-td3-printed": "reward (33)", "rapo-discount": "discount of 0.99"}
    arms = lab.train([_RAPO], BURSTY) | lab.train([*removed, *printed], BURSTY, sweep=True) | lab.references(BURSTY)
    caption = "RAPO-TD3 with one thing changed at a time. The paper has no such figure."
    theirs = _TABLE_III[4][0]
    return lambda: Findings(
        [_learning(lab, "rapo-ingredients", caption, arms, ("score", "urllc"))],
        [method_table("rapo-ingredients", "After training with bursts.", arms, _COLUMNS)],
        [
            *(
                Claim(f"{part} helps", "not tested", "lead in score", lead(arms[_RAPO], arms[name]))
                for name, part in removed.items()
            ),
            *(
                _reaches(f"The {part}, as printed, gives the paper's score", arms[name], theirs)
                for name, part in printed.items()
            ),
        ],
    )


def _reaches(text: str, arm: Arm, theirs: float) -> Claim:
    return Claim(text, f"{theirs:.3f}", "score", Estimate(arm.mean("score")), 0.99 * theirs)


def _fleets(lab: Lab) -> Experiment:
    def at(haas: int, networks: int | None) -> Arms:
        usual = haas == BURSTY.fleet
        scenario = BURSTY if usual else Scenario(haas=haas)
        return lab.train([_RAPO], scenario, networks=networks, sweep=not usual) | lab.references(scenario, networks)

    fleets, alone = ({haas: at(haas, networks) for haas in _TABLE_III} for networks in (None, 1))

    def median_ms(arm: Arm) -> Floats:
        medians: Floats = np.median(arm.periods("decide_ms"), axis=1)
        return medians

    def findings() -> Findings:
        scores, times = swept(fleets, lambda arm: arm.mean("score")), swept(alone, median_ms)
        header = ["Method", *(f"{haas} HAAs" for haas in _TABLE_III)]
        theirs = [["The paper", *(f"{row[column]:.3f}" for row in _TABLE_III.values())] for column in (0, 1)]
        timing = (
            "Median CPU time from one report to its decision, in ms, between steps of the simulator. RAPO-TD3 runs in"
            " torch, and policy files in onnxruntime. The paper times its own machine."
        )
        panel = Panel("Fleet (HAAs)", _GAUGES["score"], scores)
        usual_ms = Estimate(median_ms(alone[BURSTY.fleet][_RAPO]))
        return Findings(
            [Figure("rapo-fleets", "Score against the size of the fleet, on one 10 MHz band.", [panel])],
            [
                Table("rapo-fleets", "Score (the paper's Table III).", header, [theirs[0], *series_rows(scores)]),
                Table("rapo-times", timing, header, [theirs[1], *series_rows(times)]),
            ],
            [
                *(
                    _reaches(f"Table III's score at {haas} HAAs", fleets[haas][_RAPO], score)
                    for haas, (score, _) in _TABLE_III.items()
                ),
                Claim("A decision takes under 1 ms", "0.133 ms", "ms at 4 HAAs", usual_ms, 1.0, below=True),
            ],
        )

    return findings
