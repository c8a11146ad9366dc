"""From the papers' findings to the files of a report."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from trainer.reproduce import formats, plots
from trainer.reproduce.findings import Claim, Estimate, Figure, Table
from trainer.reproduce.formats import Block, Heading
from trainer.reproduce.plan import ExperimentPlan, Unfinished
from trainer.tables import write_csv

_TITLE = "The papers' experiments, reproduced"
_QUICK = "This is a trial, at a budget too small to learn from. It shows that every experiment runs, and no more."
_METHOD = [
    "All methods of a comparison train for as many steps, and are tested without exploration or fallback on the same"
    " {networks} networks, which none of them trained on. Learning curves are such tests too, and nothing is chosen by"
    " them.",
    "± is Student's 95% interval over training seeds, and differences are paired by seed. A number without one rests on"
    " one seed, or is of a method that is not trained here. Bands and whiskers run from the worst seed to the best.",
    "A claim holds if its whole interval passes its test, and does not hold if the whole interval fails it. Otherwise,"
    " and always on one seed, it is not settled. The tests are ours: a percentage must reach nine tenths of the"
    " paper's, and a score come within about 1%.",
    "Our tuned policy is the file that ships in the package, trained beforehand on its own budget.",
    "No paper gives enough to run it. A verdict is about the method as built here, in our simulator.",
]


def write(plans: dict[str, ExperimentPlan], out: Path) -> None:
    """Write the report, with its plots and tables, from the runs that have finished."""
    budget = next(iter(plans.values())).budget
    title = _TITLE + " (trial)" * budget.quick
    blocks: list[Block] = [Heading(1, title), *[_QUICK] * budget.quick]
    blocks.append([line.format(networks=budget.networks) for line in _METHOD])
    for name, plan in plans.items():
        blocks += _chapter(name, plan)

    for folder in ("plots", "tables"):
        (out / folder).mkdir(exist_ok=True)
    for block in blocks:
        if isinstance(block, Figure):
            plots.draw(block, out / "plots", budget.quick)
            write_csv(_figure_rows(block), out / "plots" / f"{block.name}.csv")
        elif isinstance(block, Table):
            (out / "tables" / f"{block.name}.tex").write_text(formats.latex(block), "utf-8")
            write_csv(_table_rows(block), out / "tables" / f"{block.name}.csv")
    (out / "index.html").write_text(formats.html(title, blocks), "utf-8")
    (out / "results.md").write_text(formats.markdown(blocks), "utf-8")


def _chapter(name: str, plan: ExperimentPlan) -> list[Block]:
    paper, ours, short_budget = plan.paper, plan.ours, plan.ours.rounds < plan.theirs.rounds
    sections: list[Block] = []
    rows: list[list[str | Estimate]] = []
    for heading, experiment in paper.experiments.items():
        sections.append(Heading(3, heading))
        try:
            findings = list(experiment(plan))
        except Unfinished:
            sections.append("Its runs have not all finished, so it has no figures or claims yet.")
            continue
        sections += [finding for finding in findings if not isinstance(finding, Claim)]
        for claim in (finding for finding in findings if isinstance(finding, Claim)):
            verdict = "none: a trial" if plan.budget.quick else claim.verdict(short_budget)
            rows.append([claim.text, claim.paper, claim.test, claim.ours, str(len(claim.ours.samples)), verdict])
    header = ["Claim", "The paper", "Test", "Ours", "Seeds", "Verdict"]
    return [
        Heading(2, paper.title),
        f"Budget: {paper.describe_budget(ours, plan.theirs)}{' Ours is the smaller.' * short_budget}"
        f" Seeds: {ours.seeds} for the headline comparisons, and {ours.sweep_seeds} for the sweeps.",
        Table(f"{name}-claims", f"The claims of {paper.title}.", header, rows),
        "Where the method here departs from the paper:",
        list(paper.departures),
        *sections,
    ]


def _figure_rows(figure: Figure) -> Iterator[dict[str, Any]]:
    for plot in figure.subplots:
        for series in plot.series:
            about = {"panel": plot.title, "method": series.style.label, "x_is": plot.x_label, "y_is": plot.y_label}
            for (seed, index), value in np.ndenumerate(series.samples):
                if not np.isnan(value):
                    yield about | {"seed": seed, "x": series.x[index], "y": value}


def _table_rows(table: Table) -> Iterator[dict[str, Any]]:
    for row in table.rows:
        for column, cell in zip(table.header, row, strict=True):
            if isinstance(cell, Estimate) and not np.isnan(cell.samples).all():
                for seed, value in enumerate(cell.samples):
                    yield {"row": row[0], "column": column, "seed": seed, "value": value}
