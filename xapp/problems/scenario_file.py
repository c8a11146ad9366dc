"""Scenario files: TOML with a problem's keys, all optional."""

from pathlib import Path
from typing import Any

import msgspec

from xapp.problems.base import Problem, ScenarioConfig
from xapp.toml_file import read_toml

MAX_BYTES = 256 * 1024


def load_scenario[ScenarioT: ScenarioConfig](
    problem: Problem[ScenarioT, Any, Any, Any], path: Path | str | None, base: ScenarioT | None = None
) -> ScenarioT:
    """Return `base`, or the problem's default scenario, with the keys of a TOML file if there is one."""
    if path is None:
        return base or problem.scenario_type()
    return read_toml(path, problem.scenario_type, "scenario", MAX_BYTES, msgspec.to_builtins(base))
