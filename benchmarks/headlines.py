"""The README's tables, which only repeat figures from the published results."""

import json
from pathlib import Path
from typing import Any

type Row = list[Any]


def headline_tables(published: Path) -> dict[str, dict[str, Any]]:
    """Return each table by its name, in the form of a result's JSON."""

    def figure(name: str, heading: str, *row_start: Any) -> Any:
        table = json.loads((published / f"{name}.json").read_text())
        [row] = [row for row in table["rows"] if tuple(row[: len(row_start)]) == row_start]
        return row[table["headings"].index(heading)]

    def simulated(slices: int) -> Row:
        methods = ("No quotas", "Best static ratios", "The rule", "**`ran`**")
        return [figure("scores_ran", "Weighted misses", slices, "1 s", method) for method in methods]

    def aoi(heading: str, policy: str = "`aoi`") -> float:
        return figure("scores_aoi", heading, policy, "800 and 1,400 m")

    def backhaul(scenario: str, papers: float | str) -> Row:
        rule, ours, best = (
            figure("scores_backhaul", heading, "`backhaul`", scenario) for heading in ("Rule", "Score", "Optimum")
        )
        return [rule, papers, ours, best]

    no_quotas, steered = figure("srsran", "Weighted misses", "24 drawn cells")
    cells = [
        ["[Simulated](docs/ran.md#scores), with three slices", *simulated(3)],
        ["Simulated, with five slices that come and go", *simulated(5)],
        [
            "[srsRAN's base station](docs/ran.md#steering-srsran), with steady traffic",
            no_quotas,
            *["Not run"] * 2,
            steered,
        ],
    ]
    watts = [aoi("Rule, W"), aoi("Power, W", "`d3qn`"), aoi("Power, W"), aoi("Bound, W")]
    stale = backhaul("`report_correlation` 0.95", "Not trained for it")
    fresh = backhaul("default", figure("scores_backhaul", "Score", "`rapo-td3`", "default"))
    satisfaction = [figure("scores_cell_episode", heading, 100) for heading in ("Rule", "`qgjra`", "`cell`", "Optimum")]
    problems = [
        ["`aoi`: watts spent, so lower is better", *watts],
        ["`backhaul` with stale reports: services satisfied, of 3", *stale],
        ["`cell`: satisfaction of 100 devices", *satisfaction],
        ["`backhaul` with fresh reports", *fresh],
    ]
    return {
        "cells": _table(["Cells", "No shares set", "Best fixed shares", "The rule", "`ran`"], ".1%", cells),
        "problems": _table(
            ["Problem and measure", "The rule", "The paper's method", "Ours", "Best possible"], ".3f", problems
        ),
    }


def _table(headings: list[str], spec: str, rows: list[Row]) -> dict[str, Any]:
    return {"headings": headings, "formats": [spec] * len(headings), "rows": rows}
