"""From the findings of some studies to the files of a report."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from trainer.compare import formats, plots
from trainer.compare.cache import RunCache
from trainer.compare.findings import FLAG, Claim, Estimate, Figure, Table
from trainer.compare.formats import Block, Heading
from trainer.compare.plan import Plan, Unfinished
from trainer.compare.study import Budget, Study
from trainer.evaluation import half_width
from trainer.recipe import get_recipe
from trainer.tables import write_csv

_TRIAL = "This is a trial, at a budget too small to learn from. It shows that every experiment runs, and no more."
STATISTICS = (
    "Each seed trains every recipe anew, and draws {networks} test networks that no training meets. All methods decide"
    " for those, without exploration or fallback, so differences are paired by seed. ± is Student's 95% interval over"
    " the seeds. Bands and whiskers run from the worst seed to the best."
)
VERDICTS = (
    "A claim holds if its whole interval reaches the paper's level, or nine tenths of the paper's difference, and does"
    " not if its whole interval fails. “The sign holds” means the right direction and an unknown size, and “only the"
    " sign holds” a smaller size. No paper gives enough to run it, so a verdict is about the method as built here, in"
    " our simulator."
)
UNFINISHED = "Its runs have not all finished, so it has no figures yet."
DEPARTURES = "Where the methods here depart from the paper:"
_OUTCOMES = {"holds": "held", "the sign holds": "held", "only the sign holds": "held", "does not hold": "did not hold"}


class Chapter(NamedTuple):
    """One study's part of a report."""

    claims: list[Claim]
    departures: list[str]
    sections: list[Block]
    unfinished: list[str]
    """The headings of the experiments that lack runs."""


def write(title: str, plans: Sequence[Plan], cache: RunCache, out: Path) -> None:
    """Write the report, with its plots and tables, from the runs that have finished. Print its main tables."""
    trial, chapters = plans[0].study.trial, [chapter(plan, cache) for plan in plans]
    title += " (trial)" * trial
    blocks: list[Block] = [Heading(1, title)]
    if any(each.claims for each in chapters):
        blocks += [_TRIAL] if trial else [summary(plans, chapters), VERDICTS]
    blocks.append(STATISTICS.format(networks=plans[0].study.networks))
    for plan, (claims, departures, sections, _) in zip(plans, chapters, strict=True):
        head: list[Block] = [Heading(2, plan.study.title), budgets(plan.study)] if plan.study.note else []
        tables = [claims_table(plan, claims)] if claims else []
        listed: list[Block] = [DEPARTURES, departures] if departures else []
        blocks += [*head, *tables, *sections, *listed]
        for table in tables or sections:
            if isinstance(table, Table) and not table.name.startswith("details"):
                formats.show(table)

    for folder in ("plots", "tables"):
        (out / folder).mkdir(exist_ok=True)
        for path in (out / folder).iterdir():
            if re.fullmatch(plans[0].study.replaces, path.name):
                path.unlink()
    for block in blocks:
        if isinstance(block, Figure):
            plots.draw(block, out / "plots", trial)
            write_csv(_figure_rows(block), out / "plots" / f"{block.name}.csv")
        elif isinstance(block, Table):
            (out / "tables" / f"{block.name}.tex").write_text(formats.latex(block), "utf-8")
            write_csv(_table_rows(block), out / "tables" / f"{block.name}.csv")
    (out / "index.html").write_text(formats.html(title, blocks), "utf-8")
    (out / "results.md").write_text(formats.markdown(blocks), "utf-8")


def chapter(plan: Plan, cache: RunCache) -> Chapter:
    """Return what a study's experiments found, each on the seeds that it has finished."""
    claims, sections, outside = list[Claim](), list[Block](), dict[tuple[str, str], None]()
    unfinished = []
    for heading in plan.study.experiments:
        sections.append(Heading(3, heading))
        try:
            findings, methods = plan.findings(heading, cache)
            flagged = [method for method in methods if method.outside_ranges]
        except Unfinished:
            sections.append(UNFINISHED)
            unfinished.append(heading)
            continue
        sections += [f"Seeds: {len(method.runs)}.{' It is a sweep.' * method.sweep}" for method in methods[:1]]
        sections += [finding for finding in findings if not isinstance(finding, Claim)]
        claims += [finding for finding in findings if isinstance(finding, Claim)]
        outside |= {(method.style.label, str(method.outside_ranges)): None for method in flagged}
    if outside:
        caption = (
            f"{FLAG.strip()} marks a policy that was scored outside its ranges, where the service lets the rule decide."
        )
        sections.append(Table(f"{plan.study.name}-outside-ranges", caption, ["Method", "Why"], list(outside)))
    return Chapter(claims, departures(plan), sections, unfinished)


def summary(plans: Sequence[Plan], chapters: Sequence[Chapter]) -> list[str]:
    """Return a line for each study's claims that held, that did not, that its seeds leave open, and that lack runs."""
    lines = []
    for plan, each in zip(plans, chapters, strict=True):
        texts = defaultdict(list, {"held": list[str](), "did not hold": []})
        for claim in each.claims:
            # One seed has no interval, so its number is judged as it stands.
            alone = len(claim.ours.samples) == 1
            verdict = replace(claim, ours=Estimate(claim.ours.samples.repeat(1 + alone))).verdict
            outcome = _OUTCOMES.get(verdict, "are not settled") + " on one seed, which settles nothing" * alone
            texts[outcome].append(f"{claim.text}{' (in sign only)' * ('sign' in verdict)}.")
        texts["are not tested, since the runs have not finished"] = [f"{heading}." for heading in each.unfinished]
        title = plan.study.title
        lines += [f"{title}'s claims that {outcome}: {' '.join(found)}" for outcome, found in texts.items() if found]
    return lines


def budgets(study: Study) -> str:
    """Return how long a paper's methods train, in words."""

    def words(budget: Budget) -> str:
        settings = ", ".join(f"{key}={value}" for key, value in budget.settings.items())
        return f"{budget.rounds} rounds, with {settings or "the recipes' own settings"}"

    sweeps = f" Sweeps take {words(study.sweep_budget)}." if study.sweep_budget else ""
    return f"{study.note} Headline runs take {words(study.budget)}.{sweeps}"


def claims_table(plan: Plan, claims: Iterable[Claim]) -> Table:
    """Return a study's claims, with the paper's figures, ours and the verdicts."""
    rows: list[list[str | Estimate]] = []
    for claim in claims:
        verdict = "none: a trial" if plan.study.trial else claim.verdict
        rows.append([claim.text, claim.measure, claim.paper, claim.ours, str(len(claim.ours.samples)), verdict])
    header = ["Claim", "Measure", "Claimed", "Ours", "Seeds", "Verdict"]
    return Table(f"{plan.study.name}-claims", "The paper's claims.", header, rows)


def departures(plan: Plan) -> list[str]:
    """Return each departure of the headline methods from their paper, after the labels of those that make it."""
    makers, everyone = defaultdict[str, dict[str, None]](dict), dict[str, None]()
    for method in (method for method in plan.methods if method.learns and not method.sweep):
        run, label = method.runs[0], method.plain_style.label
        everyone[label] = None
        for line in get_recipe(run.problem, run.method).departures_of(vars(run.config) | {"rounds": run.rounds}):
            makers[line][label] = None
    return [f"{'All' if labels == everyone else ', '.join(labels)}: {line}" for line, labels in makers.items()]


def _figure_rows(figure: Figure) -> Iterator[dict[str, Any]]:
    for plot in figure.subplots:
        for series in plot.series:
            about = {"panel": plot.title, "method": series.style.label, "x_is": plot.x_label, "y_is": plot.y_label}
            for (seed, index), value in np.ndenumerate(series.samples):
                if not np.isnan(value):
                    yield about | {"seed": seed, "x": series.x[index], "y": value}


def _table_rows(table: Table) -> Iterator[dict[str, Any]]:
    """Yield each seed's value in each cell, beside its row's text and the cell's mean and interval."""
    for row in table.rows:
        cells = dict(zip(table.header[1:], row[1:], strict=True))
        about = {"row": row[0]} | {column: cell for column, cell in cells.items() if isinstance(cell, str)}
        if len(about) > len(cells):
            yield about
        for column, cell in cells.items():
            if isinstance(cell, Estimate) and not np.isnan(cell.samples).all():
                overall = {"mean": cell.samples.mean(), "interval": half_width(cell.samples)}
                for seed, value in enumerate(cell.samples):
                    yield about | {"column": column, "seed": seed, "value": value} | overall
