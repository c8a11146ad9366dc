"""Writes docs/results.md and its figures: python docs/images/draw_results.py FOLDER

FOLDER is the `--out` of `xapp-train reproduce`. The page has the headline comparisons, on the seeds that have finished.
"""

import sys
from dataclasses import replace
from pathlib import Path

from trainer.compare import formats, plots, report
from trainer.compare.cache import RunCache
from trainer.compare.findings import Figure, Table
from trainer.compare.formats import Heading
from trainer.compare.plan import Plan
from trainer.reproduce import TITLE, plans

DOCS = Path(__file__).parents[1]
SHOWN = ("rapo-surge", "qgjra-load", "d3qn-convergence")
INTRODUCTION = (
    "These are the headline comparisons of [`xapp-train reproduce`](reproduce.md), each at its paper's budget. Its own"
    " report has every figure, and the sweeps. [The glossary](glossary.md) explains the terms."
)


def headlines(study):
    """Plan the experiments that train something and are no sweeps."""
    asked = {
        heading: Plan(replace(study, experiments={heading: each})).methods
        for heading, each in study.experiments.items()
    }
    kept = {
        heading: study.experiments[heading] for heading, methods in asked.items() if methods and not methods[0].sweep
    }
    return Plan(replace(study, experiments=kept, sweep_budget=None))


def main(folder):
    planned, cache = [headlines(plan.study) for plan in plans(None, "default")], RunCache(Path(folder))
    chapters = [report.chapter(plan, cache) for plan in planned]
    method = [report.VERDICTS, report.STATISTICS.format(networks=planned[0].study.networks)]
    blocks = [Heading(1, TITLE), report.summary(planned, chapters), "INTRODUCTION", *method]
    (DOCS / "images/results").mkdir(exist_ok=True)
    for plan, (claims, departures, sections, _) in zip(planned, chapters, strict=True):
        shown = [each for each in sections if isinstance(each, Figure | Table) and each.name in SHOWN]
        for figure in (each for each in shown if isinstance(each, Figure)):
            plots.draw(figure, DOCS / "images/results", trial=False)
            (DOCS / f"images/results/{figure.name}.pdf").unlink()
        found = [report.claims_table(plan, claims), *shown] if claims else [report.UNFINISHED]
        budget = report.budgets(plan.study)
        blocks += [Heading(2, plan.study.title), budget, *found, report.DEPARTURES, departures]
    page = formats.markdown(blocks).replace("INTRODUCTION", INTRODUCTION).replace("](plots/", "](images/results/")
    (DOCS / "results.md").write_text(page, "utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
