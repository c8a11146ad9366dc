"""What a method's text names: a recipe with settings, a baseline, a policy or a function."""

import re
from dataclasses import replace
from pathlib import Path

from trainer import methods
from trainer.compare.runs import SHIPPED, Run, baselines
from trainer.compare.study import Budget
from trainer.compare.versions import code_version, source_version
from trainer.recipe import get_recipes
from trainer.settings import Count, changed, keys, read_pairs, read_value
from xapp.errors import BadInput
from xapp.parsing import quoted, suggest
from xapp.plugins import import_function
from xapp.policy.policy import Policy
from xapp.policy.shipped import shipped_files
from xapp.problems import get_problem
from xapp.problems.base import ScenarioConfig

_BEFORE_A_KEY = re.compile(r",\s*(?=\w+=)")


class Candidate:
    """One method. Of two things with one name, a recipe comes before a baseline, and that before a policy."""

    def __init__(self, problem: str, text: str) -> None:
        self._problem, self._policy = get_problem(problem), None
        name, *pairs = _BEFORE_A_KEY.split(text)
        self._settings, recipes = read_pairs(pairs), get_recipes(problem)
        self.recipe = recipes.get(name)
        self._run = Run(problem, name, code_version(self.recipe.config.__module__) if self.recipe else "")
        if self.recipe or text in baselines(problem):
            return
        if not (":" in text or text in shipped_files() or Path(text).is_file()):
            hint = suggest(name, [*recipes, *baselines(problem)])
            kinds = "recipe" if pairs else "recipe, baseline, shipped policy, file or module:callable"
            raise BadInput(f'{quoted(name)} is no {kinds} of "{problem}". {hint}')
        source = methods.find(text.removeprefix(SHIPPED))
        if isinstance(source, Policy):
            if source.problem is not self._problem:
                raise BadInput(f'{text} decides "{source.problem.name}", not "{problem}"')
            self._policy = source
        self._run = Run(problem, text, source_version(text, source))

    def refusal(self, scenario: ScenarioConfig) -> str | None:
        """Return why it cannot decide at this scenario's size, if it cannot."""
        return self._policy.size_out_of_range_reason(self._problem.scenario_size(scenario)) if self._policy else None

    def run(self, scenario: ScenarioConfig, budget: Budget) -> Run:
        """Return its run for seed 0, in which a recipe trains on `scenario`."""
        if not self.recipe:
            return self._run
        config = self.recipe.config
        settings = {key: value for key, value in budget.settings.items() if key in keys(config)} | self._settings
        rounds = read_value("rounds", settings.pop("rounds", budget.rounds or self.recipe.rounds), Count, 1)
        version = self._run.version
        if function := import_function(reward := settings.get("reward", "")):
            version += source_version(reward, function)
        return replace(self._run, version=version, scenario=scenario, rounds=rounds, config=changed(config, settings))
