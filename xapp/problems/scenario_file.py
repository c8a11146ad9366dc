"""Scenario files: TOML with a problem's keys, all optional."""

from pathlib import Path
from typing import Any

from xapp.problems.base import Problem, ScenarioConfig
from xapp.toml_file import read_toml

MAX_BYTES = 256 * 1024


def load_scenario[ScenarioT: ScenarioConfig](
    problem: Problem[ScenarioT, Any, Any, Any], path: Path | str | None
) -> ScenarioT:
    """Return the scenario in a TOML file, or the problem's default scenario for None."""
    return problem.scenario_type() if path is None else read_toml(path, problem.scenario_type, "scenario", MAX_BYTES)
