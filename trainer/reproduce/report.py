"""From the papers' findings to the files of a report."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from trainer.reproduce import formats, plots
from trainer.reproduce.findings import Cell, Estimate, Figure, Findings, Paper, Table
from trainer.reproduce.formats import Block, Heading
from trainer.reproduce.lab import Unfinished
from trainer.writing import write_csv

_TITLE = "The papers' experiments, reproduced"
_TRIAL = "This is a trial, at a budget too small to learn from. It shows that every experiment runs, and no more."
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


def write(papers: dict[str, Paper], out: Path) -> None:
    budget = next(iter(papers.values())).lab.budget
    title = _TITLE + " (trial)" * budget.trial
    blocks: list[Block] = [Heading(1, title), *[_TRIAL] * budget.trial]
    blocks.append([line.format(networks=budget.networks) for line in _METHOD])
    for name, paper in papers.items():
        blocks += _chapter(name, paper)

    for folder in ("plots", "tables"):
        (out / folder).mkdir(exist_ok=True)
    for block in blocks:
        if isinstance(block, Figure):
            plots.draw(block, out / "plots", budget.trial)
            write_csv(_figure_rows(block), out / "plots" / f"{block.name}.csv")
        elif isinstance(block, Table):
            (out / "tables" / f"{block.name}.tex").write_text(formats.latex(block), "utf-8")
            write_csv(_table_rows(block), out / "tables" / f"{block.name}.csv")
    (out / "index.html").write_text(formats.html(title, blocks), "utf-8")
    (out / "results.md").write_text(formats.markdown(blocks), "utf-8")


def _chapter(name: str, paper: Paper) -> list[Block]:
    effort = paper.lab.effort
    sections: list[Block] = []
    rows: list[Sequence[Cell]] = []
    for heading, experiment in paper.experiments.items():
        sections.append(Heading(3, heading))
        try:
            findings: Findings = experiment()
        except Unfinished:
            sections.append("Its runs have not all finished, so it has no figures or claims yet.")
            continue
        sections += [*findings.figures, *findings.tables]
        for claim in findings.claims:
            verdict = "none: a trial" if paper.lab.budget.trial else claim.verdict(paper.short_budget)
            rows.append([claim.text, claim.paper, claim.test, claim.ours, str(len(claim.ours.samples)), verdict])
    header = ["Claim", "The paper", "Test", "Ours", "Seeds", "Verdict"]
    return [
        Heading(2, paper.title),
        f"Budget: {paper.budget}{' Ours is the smaller.' * paper.short_budget} Seeds: {effort.seeds} for the headline"
        f" comparisons, and {effort.sweep_seeds} for the sweeps.",
        Table(f"{name}-claims", f"The claims of {paper.title}.", header, rows),
        "Where the method here departs from the paper:",
        list(paper.departures),
        *sections,
    ]


def _figure_rows(figure: Figure) -> Iterator[dict[str, Any]]:
    for panel in figure.panels:
        for series in panel.series:
            about = {"panel": panel.title, "method": series.style.label, "x_is": panel.x_label, "y_is": panel.y_label}
            for (seed, place), value in np.ndenumerate(series.samples):
                if not np.isnan(value):
                    yield about | {"seed": seed, "x": series.x[place], "y": value}


def _table_rows(table: Table) -> Iterator[dict[str, Any]]:
    for row in table.rows:
        for column, cell in zip(table.header, row, strict=True):
            if isinstance(cell, Estimate) and not np.isnan(cell.samples).all():
                for seed, value in enumerate(cell.samples):
                    yield {"row": row[0], "column": column, "seed": seed, "value": value}
