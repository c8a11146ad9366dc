"""The papers' experiments, as three studies for `trainer.compare`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from trainer import methods
from trainer.compare.findings import Style
from trainer.compare.plan import Plan
from trainer.compare.runs import OPTIMUM, SHIPPED
from trainer.compare.study import Study
from trainer.evaluation import RULE
from trainer.reproduce import d3qn, qgjra, rapo
from xapp.errors import BadInput
from xapp.parsing import quoted, suggest
from xapp.policy.policy import Policy
from xapp.policy.shipped import shipped_files

TITLE = "The papers' experiments, reproduced"
PAPERS = {study.name: study for study in (rapo.STUDY, qgjra.STUDY, d3qn.STUDY)}
_TRIAL_ROUNDS = {"rapo-td3": 7, "qgjra": 7, "d3qn": 2}
_PAPERS_SEEDS = {"d3qn": 10}

type BudgetName = Literal["default", "paper", "quick"]


def plans(name: str | None, budget: BudgetName, seeds: int | None = None, own: Sequence[str] = ()) -> list[Plan]:
    """Plan one paper, or all. Each of the user's `own` methods joins the paper whose problem it decides."""
    if name is not None and name not in PAPERS:
        raise BadInput(f"there is no paper {quoted(name)}. {suggest(name, PAPERS)}")
    texts = [SHIPPED * (text in shipped_files()) + text for text in own]
    if name:
        planned = [Plan(_adapted(PAPERS[name], budget, seeds, texts))]
    else:
        problems = {text: _problem_of(text) for text in texts}
        joined = {each.name: [text for text in texts if problems[text] == each.problem] for each in PAPERS.values()}
        planned = [Plan(_adapted(PAPERS[paper], budget, seeds, each)) for paper, each in joined.items()]
    if unused := set(texts) - {text for plan in planned for text in plan.styles}:
        raise BadInput(f"{', '.join(sorted(unused))} takes none of the problems and sizes in the papers' experiments")
    return planned


def _problem_of(text: str) -> str:
    if not isinstance(source := methods.find(text.removeprefix(SHIPPED)), Policy):
        raise BadInput(f"{text} is a function, so name the paper that it is for: {', '.join(PAPERS)}")
    return source.problem.name


def _adapted(study: Study, name: BudgetName, seeds: int | None, own: Sequence[str]) -> Study:
    """Return a paper's study at a budget, with the methods that stand in every comparison."""
    headline, sweep = study.budget, study.sweep_budget or study.budget
    if name == "paper":
        headline = sweep = headline._replace(seeds=_PAPERS_SEEDS.get(study.name, headline.seeds))
    elif name == "quick":
        headline = sweep = sweep._replace(rounds=_TRIAL_ROUNDS[study.name])
        study = replace(study, networks=30, eval_points=5, periods=200, trial=True)
    if seeds:
        headline, sweep = headline._replace(seeds=seeds), sweep._replace(seeds=seeds)
    styles = {
        SHIPPED + study.problem: Style("Our shipped policy", "#009e60"),
        RULE: Style("Our rule", "#999999", "--"),
        OPTIMUM: Style("Lower bound" if study.problem == "aoi" else "Optimum", "#000000", ":"),
    }
    references = [*own, *styles]
    return replace(study, budget=headline, sweep_budget=sweep, references=references, styles={**study.styles, **styles})
