"""Tables of scores for the terminal, and CSV files."""

import csv
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from trainer.evaluation import Evaluation, MethodScores
from xapp.text import no_formula


def show(evaluation: Evaluation) -> None:
    """Print the scores as a table, then each policy's recipe, reward and departures."""
    results = evaluation.results
    table = Table("", box=box.SIMPLE_HEAD, pad_edge=False)
    for result in results:
        table.add_column(Text(result.method), justify="right", overflow="fold")
    columns = [_column(result, evaluation.yardstick) for result in results]
    for label in columns[0]:
        table.add_row(Text(label), *(column.get(label, "") for column in columns))
    console = Console(markup=False, highlight=False, emoji=False)
    console.print(table)
    print(
        f"{evaluation.problem}: {evaluation.networks} networks of {evaluation.periods} periods, seed {evaluation.seed}."
        " ± is a 95% interval; differences are paired."
    )
    for result in results:
        if about := result.about:
            print(f"{result.method}: recipe {about['recipe']}, reward: {about['reward'] or 'not stated'}")
            for departure in about["departures"]:
                print(f"  - {departure}")
            if reason := about.get("outside_ranges"):
                print(f"  The service would let the rule decide here: {reason}.")


def show_list(heading: str, rows: Iterable[Sequence[str]]) -> None:
    """Print a heading, and indented columns under it."""
    table = Table(box=None, show_header=False, padding=(0, 0, 0, 2))
    for row in rows:
        table.add_row(*map(Text, row))
    print(heading)
    Console().print(table)


def verdict(result: MethodScores) -> str:
    """Return a sentence on how a method compares with the rule."""
    gap = f"{abs(result.over_rule):.4f} ± {result.over_rule_interval:.4f}"
    if abs(result.over_rule) <= result.over_rule_interval:
        return "This policy and the rule score the same here, within the interval."
    if result.over_rule < 0:
        return f"The rule is better than this policy here, by {gap}."
    return f"This policy is better than the rule here, by {gap}."


def write_results(evaluation: Evaluation, path: Path) -> None:
    """Write the scores as CSV, with one row for each method."""
    rows = []
    for result in evaluation.results:
        row = asdict(result)
        about = row.pop("about")
        row |= {f"satisfaction_{name}": value for name, value in row.pop("satisfaction").items()}
        row |= row.pop("details")
        rows.append(row | about | {"departures": " ".join(about.get("departures", ()))})
    write_csv(rows, path)


def write_csv(rows: Iterable[Mapping[str, Any]], path: Path) -> None:
    """Write rows as CSV, with a column for each key that any row has."""
    escaped = [{key: no_formula(value) for key, value in row.items()} for row in rows]
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list({key: None for row in escaped for key in row}))
        writer.writeheader()
        writer.writerows(escaped)


def _column(result: MethodScores, best: str) -> dict[str, str]:
    return {
        "score": f"{result.score:.4f} ± {result.interval:.4f}",
        "over the rule": f"{result.over_rule:+.4f} ± {result.over_rule_interval:.4f}",
        f"over the {best}": f"{result.over_yardstick:+.4f} ± {result.over_yardstick_interval:.4f}",
        "5th percentile": f"{result.fifth_percentile:.4f}",
        "worst period": f"{result.worst_period:.4f}",
        "worst network": f"{result.worst_network:.4f}",
        "infeasible": f"{result.infeasible:.2%}",
        **{f"{name} satisfied": f"{value:.4f}" for name, value in result.satisfaction.items()},
        **{name: f"{value:.4g}" for name, value in result.details.items()},
    }
