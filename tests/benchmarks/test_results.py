"""The docs' tables are made from the published JSON, and a comparison's ratio is right."""

import json

import numpy as np
import pytest
from scipy import stats

from benchmarks import tables

PAGES = sorted(tables.ROOT.glob("docs/*.md"))


def test_the_docs_show_each_published_result_once_and_as_it_is():
    pages = {path.name: path.read_text() for path in PAGES}
    stale = [name for name, page in pages.items() if tables.with_published_tables(page) != page]
    assert not stale, "run `python -m benchmarks.tables`"
    shown = [name for page in pages.values() for _, name in tables.MARKED_TABLE.findall(page)]
    assert sorted(shown) == sorted(path.name for path in tables.PUBLISHED.iterdir())


def test_the_readme_repeats_the_published_results_as_they_are():
    readme = (tables.ROOT / "README.md").read_text()
    assert [name for _, name in tables.HEADLINE_TABLE.findall(readme)] == ["cells", "problems"]
    assert tables.with_headline_tables(readme) == readme, "run `python -m benchmarks.tables`"


def test_a_run_changes_the_docs_only_once_it_is_published(tmp_path, monkeypatch):
    monkeypatch.setenv("BENCH_RESULTS", str(tmp_path / "new"))
    monkeypatch.setattr(tables, "ROOT", tmp_path)
    monkeypatch.setattr(tables, "PUBLISHED", tmp_path)
    (tmp_path / "README.md").touch()
    (page := tmp_path / "docs/speed.md").parent.mkdir()
    page.write_text(before := "Above.\n\n<!-- benchmarks/results/a.json -->\n\n| Old |\n|---|\n\nBelow.\n")

    rows = [("x", np.array([99.6, 1200]), np.float32(0.25)), ("y", 0.126, None)]
    tables.record("a", ("Name", "p50 / p99", ("Share", ".1%")), rows)
    assert page.read_text() == before
    tables.publish()
    table = "| Name | p50 / p99 | Share |\n| --- | --- | --- |\n| x | 100 / 1,200 | 25.0% |\n| y | 0.13 |  |\n"
    assert page.read_text() == before.replace("| Old |\n|---|\n", table)
    assert json.loads((tmp_path / "a.json").read_text())["rows"] == [["x", [99.6, 1200], 0.25], ["y", 0.126, None]]


@pytest.fixture
def compare(monkeypatch):
    monkeypatch.setenv("BENCH_QUICK", "1")  # A benchmark reads it once, as it is imported.
    from benchmarks import compare

    return compare


def test_pairing_cancels_what_a_round_does_to_both_checkouts(compare):
    theirs, ours = [100, 300, 50, 200], [112, 324, 56, 216]
    ratio, interval = compare.paired_ratio(ours, theirs)
    assert ratio == pytest.approx((1.12 * 1.08) ** 0.5)
    assert interval == pytest.approx(np.exp(stats.ttest_rel(np.log(ours), np.log(theirs)).confidence_interval()))


def test_a_folder_with_no_package_is_not_compared(compare, tmp_path):
    with pytest.raises(SystemExit, match="has no package xapp"):
        compare.main(str(tmp_path))
