"""The cells on the page and on the dashboard, beside what the API says of them."""

import json
import re
import subprocess
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest
from playwright.sync_api import expect

from tests.support.e2_node import CALM, CONTENDED, STATIC, ScriptedNode, cell_toml
from tests.support.processes import TOKEN, Xapp, eventually, free_port, program

ODD = "<img src=x onerror=alert(1)> 50% #1? '&amp;"
NAMES = ["lab", ODD, *(f"site-{number}" for number in range(2, 25))]
DASHBOARD = Path(__file__).parents[3] / "deploy/grafana/dashboards/cells.json"


@pytest.fixture(scope="module")
def site():
    """An xApp with many cells. Only the first has a node, which reports `ues` and obeys controls."""
    with tempfile.TemporaryDirectory() as name, ThreadPoolExecutor(1) as pool:  # A socket's path must be short.
        file, address, stop = Path(name, "cells.toml"), Path(name, "e2"), threading.Event()
        file.write_text("\n".join(cell_toml(cell, number) for number, cell in enumerate(NAMES)))
        xapp = Xapp(Path(name), "--cells", file, "--e2", f"unix:{address}", "--no-keep-warm")
        site = SimpleNamespace(xapp=xapp, node=ScriptedNode(address, 0).admit(), ues=CONTENDED)

        def play():
            while not stop.wait(0.3):
                site.node.obey(site.node.report(site.ues))

        with site.node:
            playing = pool.submit(play)
            eventually(lambda: xapp.http.get("/cells/lab/series").is_success)
            yield site
            stop.set()
            playing.result()
        xapp.stop()


@pytest.fixture
def lab(site):
    """The first cell, watching and contended."""
    site.ues = CONTENDED
    site.xapp.admin.post("/cells/lab/watch").raise_for_status()
    eventually(lambda: site.node.ratios == STATIC and site.xapp.client.cell("lab")["slices"][0]["status"] == "missed")
    return site


def opened(page, name):
    card = page.get_by_role("group", name=f"Cell {name}", exact=True)
    card.locator("summary").press("Enter")
    return card


def column(card, title):
    return card.locator(f'td[data-title="{title}"]')


def span(ratios):
    return f"{ratios['min_prb_ratio']}–{ratios['max_prb_ratio']}%"


def test_a_watching_cell_shows_the_api_s_figures_and_that_nothing_is_sent(lab, visit):
    page = visit(lab.xapp)
    card = opened(page, "lab")
    expect(card.locator("summary .badge")).to_have_text(
        ["Reporting", "Watching: nothing is sent", "SLA missed in slice video, robots"]
    )
    expect(card.get_by_role("table", name="Slices").locator("bdi")).to_have_text(["video", "robots", "bulk"])
    expect(column(card, "SLA, for each UE")).to_contain_text(["20 Mbit/s down", "4 Mbit/s down within 10 ms", "3 M"])
    expect(column(card, "Now")).to_contain_text(["Missed for 100% of UEs14 Mbit/s", "Missed", "Met14 Mbit/s"])

    def agrees():
        slices = lab.xapp.client.cell("lab")["slices"]
        return [column(card, title).all_text_contents() for title in ("Minimum and maximum", "PRBs used", "Why")] == [
            [f"{span(each['static'])} static{span(each['decided'])} proposed, not sent" for each in slices],
            [f"{each['prb_percent']:g}%" for each in slices],
            [each["why"] for each in slices],
        ]

    eventually(agrees)
    expect(page.locator("#welcome")).to_be_hidden()


def test_apply_needs_the_token_and_then_shows_what_the_gnb_was_sent(lab, visit):
    page = visit(lab.xapp)
    card = opened(page, "lab")
    card.get_by_role("button", name="Apply").click()
    expect(card).to_contain_text("This needs the token")
    page.keyboard.type(f"{TOKEN}\n")
    expect(card).not_to_contain_text("This needs the token")
    assert lab.xapp.client.cell("lab")["mode"] == "watching"

    card.get_by_role("button", name="Apply").press("Enter")
    expect(card.get_by_role("button", name="Apply")).to_have_attribute("aria-pressed", "true")
    shown = column(card, "Minimum and maximum").all_text_contents
    eventually(lambda: shown() == [f"{low}–{high}% sent" for low, high in lab.node.ratios.values()])
    assert lab.node.ratios != STATIC

    card.get_by_role("button", name="Watch").press("Enter")
    expect(column(card, "Minimum and maximum")).to_contain_text(
        [f"{low}–{high}% static" for low, high in STATIC.values()]
    )


def test_the_history_sets_the_static_ratios_beside_the_xapp_as_the_report_does(lab, visit):
    def minute():
        return lab.xapp.http.get("/cells/lab/series?span=minute").json()

    page = visit(lab.xapp, scale=3)
    card = opened(page, "lab")
    eventually(lambda: minute()["totals"].get("watching", {}).get("reported_s", 0) > 6)
    lab.xapp.admin.post("/cells/lab/apply").raise_for_status()
    lab.ues = CALM
    expect(page.get_by_role("article", name="ran", exact=True)).to_contain_text(re.compile(r"\d KPIs"))
    expect(page.locator("#problem-ran")).to_be_hidden()

    def agrees():
        slices = minute()["slices"]
        met = [each["totals"].get(mode, {}).get("attainment") for each in slices for mode in ("watching", "applying")]
        shown = card.get_by_role("table", name="SLA met in each mode").get_by_role("cell").all_text_contents()[:6]
        return all(met[1::2]) and shown == [f"{round(100 * (share or 0), 1):g}%" for share in met]

    expect(card.get_by_role("figure", name="SLA missed").locator("bdi")).to_have_text(["video", "robots", "bulk"])
    eventually(agrees)
    for name in ("hour", "day"):
        with page.expect_response(f"**/series?span={name}"):
            card.get_by_role("button", name=f"Last {name}").press("Enter")
        expect(card.get_by_role("figure", name="Ratios in force")).to_contain_text(re.compile(r"video\d+–\d+%, uses"))
    link = card.get_by_role("link", name="Report").get_attribute("href")
    assert "robots" in lab.xapp.http.get(link).raise_for_status().text


def test_a_ue_in_no_slice_is_assigned_at_phone_width(lab, visit):
    page = visit(lab.xapp, f"#token={TOKEN}", causes=["404"])
    page.set_viewport_size({"width": 320, "height": 640})
    lab.ues = CALM | {7: CALM[1]}
    card = opened(page, "lab")
    expect(card.locator(".faults")).to_contain_text("UE 7 is in no slice")
    opened(page, ODD)
    eventually(lambda: page.evaluate("document.documentElement.scrollWidth <= innerWidth"))
    card.get_by_label("Put UE 7 in").select_option("bulk")
    card.get_by_role("button", name="Assign").click()
    expect(card.get_by_role("rowheader", name="bulk").first).to_contain_text("2 UEs")
    expect(card.get_by_role("button", name="Assign")).to_have_count(0)
    assert lab.xapp.client.cell("lab")["slices"][2]["ues"] == ["2", "7"]


def test_many_cells_are_paged_searched_and_filtered(lab, visit):
    page = visit(lab.xapp, f"#token={TOKEN}", causes=["404"])
    listed = page.locator(".cell summary h3")
    expect(page.locator("#cell-counts")).to_have_text(
        "25 cells: 1 reporting, 0 applying, 1 missing an SLA, 24 with a fault."
    )
    for first, button in ((0, "Next"), (10, "Next"), (20, "Next"), (20, "Previous"), (10, "Previous")):
        expect(listed).to_have_text(NAMES[first : first + 10])
        page.get_by_role("button", name=button).press("Enter")
    lab.ues = CALM
    page.get_by_label("Only with a fault").check()
    expect(listed).to_have_text(NAMES[1:11])

    page.get_by_role("searchbox").fill("50% #")
    expect(listed).to_have_text([ODD])
    card, [fault] = opened(page, ODD), lab.xapp.client.cell(ODD)["faults"]
    expect(card.locator(".faults")).to_contain_text(f"{fault['what'][1:]}. {fault['fix']}")
    expect(column(card, "Now")).to_have_text(["Not known"] * 3)
    card.get_by_role("button", name="Apply").click()
    expect(card.locator("summary .badge")).to_have_text(["No link", "Applying", "1 fault"])
    assert page.locator("main img").count() == 0


def test_every_panel_of_the_dashboard_has_data_from_a_real_prometheus(lab, tmp_path):
    target = {"job_name": "xapp", "static_configs": [{"targets": [f"127.0.0.1:{lab.xapp.port}"]}]}
    (tmp_path / "prometheus.yml").write_text(
        json.dumps({"global": {"scrape_interval": "1s"}, "scrape_configs": [target]})
    )
    address, panels = f"127.0.0.1:{free_port()}", json.loads(DASHBOARD.read_text())["panels"]
    queries = {panel["title"]: [each["expr"] for each in panel["targets"]] for panel in panels if "targets" in panel}
    words = [program("prometheus", "prometheus"), "--config.file=prometheus.yml", "--storage.tsdb.path=data"]

    def ask(query):
        for variable, value in {
            "$cell": "lab",
            "$__range": "5m",
            "$__rate_interval": "1m",
            "$__interval": "1s",
        }.items():
            query = query.replace(variable, value)
        with suppress(httpx.ConnectError, json.JSONDecodeError):  # It is still starting.
            found = lab.xapp.http.get(f"http://{address}/api/v1/query", params={"query": query}).json()["data"]
            return {each["metric"].get("slice"): float(each["value"][1]) for each in found["result"]}

    with subprocess.Popen(
        [*words, f"--web.listen-address={address}"], cwd=tmp_path, stderr=subprocess.DEVNULL
    ) as server:
        try:
            eventually(lambda: ask(queries["SLA met in each mode"][0]) == {"video": 0, "robots": 0, "bulk": 1})
            assert ask(queries["SLA met in each mode"][1]) == {}
            used = {each["name"]: each["prb_percent"] for each in lab.xapp.client.cell("lab")["slices"]}
            assert ask(queries["Ratios in force and PRBs used"][0]) == used
            lab.xapp.admin.post("/cells/lab/apply").raise_for_status()
            for query in (query for each in queries.values() for query in each):
                print(query)
                eventually(lambda query=query: ask(query))
        finally:
            server.kill()
