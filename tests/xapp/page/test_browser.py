"""The problems' loops and the policies, in Chromium."""

import json
import re
import subprocess
import sys

import onnx
import pytest
from playwright.sync_api import expect

from tests.support.policy_files import linear_policy
from tests.support.processes import TOKEN, Xapp, environment, eventually
from xapp.client import Kpi
from xapp.commands import TIED
from xapp.demo.messages import DEMO
from xapp.policy.metadata import version_of

HOSTILE = "<img src=x onerror=alert(1)><b id=injected>\"'&amp;"


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    running = Xapp(tmp_path_factory.mktemp("browser"), **{DEMO: "1"})
    yield running
    running.stop()


@pytest.fixture
def simulator(own):
    words = [sys.executable, "-m", "simulator", "run", "backhaul", "--url", own.url, "--realtime", "--steered"]
    words += ["--deadline", "30", "--seed", "1"]
    with subprocess.Popen(words, env=environment(**{TIED: "1"}), stdin=subprocess.PIPE) as process:
        yield
        process.kill()


def drop(page, zone, name, content):
    script = """([name, bytes]) => {
        const transfer = new DataTransfer();
        transfer.items.add(new File([new Uint8Array(bytes)], name));
        return transfer;
    }"""
    zone.dispatch_event("drop", {"dataTransfer": page.evaluate_handle(script, [name, list(content)])})


def confirm(page, stage=None):
    if stage:
        page.get_by_role("radio", name=stage).check()
    page.get_by_role("dialog").get_by_role("button", name="Push").click()


def card_of(page, name):
    return page.get_by_role("article", name=name, exact=True)


def picture(chart):
    return chart.locator("canvas").evaluate("canvas => canvas.toDataURL()")


def test_the_page_says_what_to_do_with_no_nodes_and_with_no_xapp(visit, start_xapp):
    xapp = start_xapp()
    page = visit(xapp, causes=["net::ERR_"])
    expect(page.locator("#welcome")).to_contain_text(f"xapp-sim run backhaul --url {xapp.url} --realtime")
    page.get_by_role("button", name="Decide").click()
    expect(page.locator("#problem-backhaul")).to_contain_text("The nodes send no KPIs")
    expect(page.locator("#welcome")).to_be_hidden()
    expect(page.get_by_role("group", name="Policy")).to_have_count(0)

    xapp.stop()
    expect(page.get_by_role("alert")).to_contain_text("The connection is lost")
    page.get_by_role("button", name="Decide").click()
    expect(page.locator("#try .outcome")).to_have_text("The xApp did not answer.")
    page.get_by_label("Token").fill(TOKEN)
    page.get_by_role("button", name="Use token").click()
    expect(page.locator("#token")).to_contain_text("The token is kept")
    assert page.evaluate("sessionStorage.getItem('xapp-token')") == TOKEN

    xapp.start()
    expect(page.locator("#welcome")).to_be_visible()
    expect(page.locator("#token")).to_contain_text("The token is accepted")
    expect(page.locator("#lost")).to_be_hidden()
    expect(page.locator("#try .outcome")).to_be_empty()


def test_the_charts_move_and_the_demo_s_buttons_steer_the_simulator(visit, own, simulator):
    page = visit(own)
    card = page.locator("#problem-backhaul")
    charts = [card.get_by_role("figure", name=name) for name in ("Demand", "Allocation", "Satisfaction", "Score")]
    charts += [page.get_by_role("figure", name=name) for name in ("Latency", "Decisions a second")]
    for chart, before in [(chart, picture(chart)) for chart in charts]:
        eventually(lambda chart=chart, before=before: picture(chart) != before)
    expect(page.locator("#nodes")).to_contain_text("backhaul-1")

    def surging():
        # Four HAAs ask for 1.2 Mbit/s of URLLC, and for five times that while a surge lasts.
        card.get_by_role("button", name="Set off a URLLC surge").click()
        return re.search(r"urllc[56][\d.]*M", charts[0].text_content())

    eventually(surging)

    papers = card.get_by_role("button", name="The paper's: rapo-td3")
    papers.click()
    expect(papers).to_have_attribute("aria-pressed", "true")
    expect(charts[3]).to_contain_text(re.compile("backhaul.* vs rule.*rapo-td3.* vs rule"))


def test_a_file_is_pushed_tried_promoted_and_rolled_back(visit, own):
    first, second = linear_policy(seed=1), linear_policy(seed=2)
    page = visit(own, f"#token={TOKEN}", causes=["422", "400"])
    assert TOKEN not in page.url
    card = card_of(page, "dropped")

    drop(page, page.locator(".drop"), "dropped.onnx", first)
    expect(page.get_by_role("radio", name="Canary")).to_be_disabled()
    confirm(page)
    expect(card.get_by_role("table")).to_contain_text(version_of(first))
    drop(page, card, "notes.onnx", b"not a model")
    confirm(page)
    expect(card.locator(".outcome.bad")).to_contain_text("ONNX")

    page.reload()
    drop(page, card, "other-name.onnx", second)
    expect(page.get_by_role("radio", name="Shadow")).to_be_checked()
    page.keyboard.press("Escape")
    expect(card.locator(".outcome")).to_be_empty()
    assert [change["version"] for change in own.client.policy("dropped")["history"]] == [version_of(first)]

    drop(page, card, "other-name.onnx", second)
    page.get_by_role("radio", name="Canary").check()
    page.get_by_label("Percent").fill("25")
    confirm(page)
    expect(card.get_by_role("table")).to_contain_text(f"canary, 25%Version{version_of(first)}{version_of(second)}")
    expect(card).to_contain_text("Guard: undecided")
    own.client.send_kpis([Kpi(policy="dropped", version=version_of(second), score=score) for score in (1, 2)])
    expect(card.get_by_role("row", name="Last minute").get_by_role("cell")).to_have_text(["no KPIs", "1.500 (2 KPIs)"])

    card.get_by_role("button", name="Promote").click()
    expect(card).to_contain_text(f"Earlier versions: {version_of(first)}")
    assert own.client.policy("dropped")["live"] == version_of(second)
    card.get_by_role("button", name=f"Roll back live {version_of(second)[:6]}").click()
    expect(card).not_to_contain_text("Earlier versions")
    assert own.client.policy("dropped")["live"] == version_of(first)
    with page.expect_download() as download:
        card.get_by_role("button", name="Download").click()
    assert download.value.path().read_bytes() == first


def test_a_swap_is_marked_on_the_charts(visit, own):
    page = visit(own)
    page.evaluate("""() => {
        const { fillText } = CanvasRenderingContext2D.prototype;
        CanvasRenderingContext2D.prototype.fillText = function (text, ...rest) {
            if (text === "shadow" && this.canvas.closest("#problem-aoi")) window.flagged = true;
            fillText.call(this, text, ...rest);
        };
    }""")
    own.http.post("/decide", json=own.client.policy("d3qn")["example"])
    expect(page.locator("#problem-aoi canvas").first).to_be_visible()
    assert page.evaluate("window.flagged") is None
    own.client.push("d3qn", linear_policy("aoi"), "shadow")
    eventually(lambda: page.evaluate("window.flagged"))


def test_only_a_jump_that_passes_is_shaded_as_a_burst(visit, own):
    script = "async (demand) => (await import('./page/static/problems.js')).bursts(demand, 0.25)"
    page, calm = visit(own), [1] * 10
    assert page.evaluate(script, calm + [5] * 20 + calm) == [False] * 10 + [True] * 20 + [False] * 10
    for demand in ([0] * 10 + [5] * 20, calm + [5] * 100):
        assert not any(page.evaluate(script, demand))


def test_a_wrong_or_missing_token_changes_nothing(visit, own):
    for seed in (3, 4):
        live = own.client.push("guarded", linear_policy(seed=seed))["live"]
    page = visit(own, causes=["401"])
    card, field = card_of(page, "guarded"), page.get_by_label("Token")

    card.get_by_role("button", name="Roll back").click()
    expect(card).to_contain_text("This needs the token")
    expect(field).to_be_focused()
    for wrong in ("wrong", "wröng ✓"):
        field.fill(wrong)
        field.press("Enter")
        expect(page.locator("#token")).to_contain_text("refused this token")
    field.fill("wrong")
    card.get_by_role("button", name="Roll back").click()
    expect(card).to_contain_text("refused this token")
    page.locator("[name=file]").set_input_files({"name": "guarded.onnx", "mimeType": "", "buffer": linear_policy()})
    confirm(page, "Live")
    expect(page.locator("#push")).to_contain_text("refused this token")
    assert own.client.policy("guarded")["live"] == live
    assert page.evaluate("sessionStorage.length") == 0


def test_hostile_names_stay_text_and_fit_a_narrow_window(visit, own):
    model = onnx.load_from_string(linear_policy("cell"))
    metadata = json.loads(model.metadata_props[0].value)
    results = [{"method": "policy", "score": 1}, {"method": HOSTILE, "score": 2}, None, {"score": HOSTILE}]
    metadata |= {"recipe": HOSTILE, "reward": HOSTILE, "departures": [HOSTILE], "evaluation": {"results": results}}
    model.metadata_props[0].value = json.dumps(metadata)
    version = own.client.push("constructor", model.SerializeToString())["version"]
    report = own.client.policy("constructor")["example"]["report"]
    names = [HOSTILE, "__proto__", "W" * 64]
    report["scenario"] = {"slices": [{"name": name} for name in names], "prb_hz": 1e6}
    page = visit(own, causes=["404"])
    page.set_viewport_size({"width": 320, "height": 640})
    for node in (HOSTILE, "W" * 256):
        own.client.decide(policy="constructor", node=node, report=report)
    own.client.send_kpis(
        [Kpi(policy="constructor", version=v, score=1, satisfaction={HOSTILE: 1}) for v in (version, HOSTILE)]
    )
    page.get_by_label("Request").fill(json.dumps({"policy": HOSTILE[:20], "state": [1]}))
    page.get_by_role("button", name="Decide").click()

    cell = page.locator("#problem-cell")
    for name in names:
        expect(cell.get_by_role("figure", name="Allocation")).to_contain_text(name)
    for part in (
        cell.get_by_role("figure", name="Satisfaction"),
        page.locator("#nodes"),
        card_of(page, "constructor"),
    ):
        expect(part).to_contain_text(HOSTILE)
    expect(page.locator("#fallbacks")).to_contain_text("but the policy was trained for")
    expect(page.locator("#try .outcome")).to_contain_text(HOSTILE[:20])
    assert page.locator("#injected, main img").count() == 0
    eventually(lambda: page.evaluate("document.documentElement.scrollWidth <= innerWidth"))


def test_the_keyboard_alone_changes_the_theme_pushes_rolls_back_one_version_and_decides(visit, own):
    versions = [own.client.push("typed", linear_policy(seed=seed))["live"] for seed in (5, 6)]
    page = visit(own)
    expect(card_of(page, "typed")).to_contain_text("Earlier versions")

    def tab_to(target):
        for _ in range(200):
            page.keyboard.press("Tab")
            if target.evaluate("target => target === document.activeElement"):
                return
        pytest.fail(f"Tab never reaches {target}")

    tab_to(page.get_by_role("button", name="Switch to the dark theme"))
    page.keyboard.press("Enter")
    expect(page.locator("html")).to_have_css("color-scheme", "dark")
    tab_to(page.get_by_label("Token"))
    page.keyboard.type(TOKEN)
    tab_to(page.locator("[name=file]"))
    with page.expect_file_chooser() as choosing:
        tab_to(card_of(page, "typed").get_by_role("button", name="Push a file"))
        page.keyboard.press("Enter")
    choosing.value.set_files({"name": "any.onnx", "mimeType": "", "buffer": linear_policy(seed=7)})
    tab_to(page.get_by_role("radio", name="Shadow"))
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    roll_back = card_of(page, "typed").get_by_role("button", name="Roll back")
    expect(roll_back).to_have_text(f"Roll back canary {version_of(linear_policy(seed=7))[:6]}")
    tab_to(roll_back)
    page.keyboard.press("Enter")
    expect(card_of(page, "typed").get_by_role("table")).not_to_contain_text("canary")
    page.keyboard.press("Enter")
    expect(roll_back).to_be_focused()
    page.keyboard.press("Tab")
    expect(roll_back).to_have_text(f"Roll back live {versions[1][:6]}")
    assert own.client.policy("typed")["live"] == versions[1]

    request = page.get_by_label("Request")
    tab_to(request)
    page.keyboard.press("Control+A")
    page.keyboard.insert_text(json.dumps({**json.loads(request.input_value()), "seq": 4711}))
    page.keyboard.press("Control+Enter")
    expect(page.get_by_label("Answer", exact=True)).to_contain_text(
        re.compile(r'"seq": 4711.*"slice_share"', re.DOTALL)
    )


def test_a_message_goes_when_it_is_no_longer_true(visit, own):
    own.client.push("passing", linear_policy(seed=1))
    page = visit(own, f"#token={TOKEN}", causes=["404"])
    for stage, message, end in (("Canary", "is the canary.", "/rollback"), ("Live", "is live.", "")):
        drop(page, page.locator(".drop"), "passing.onnx", linear_policy(seed=2))
        confirm(page, stage)
        expect(page.locator("#push .good")).to_contain_text(message)
        own.admin.request("POST" if end else "DELETE", f"/policies/passing{end}").raise_for_status()
        expect(page.locator("#push .outcome")).to_be_empty()


def test_try_it_warns_of_a_fallback_and_forgets_it_with_the_example(visit, own):
    page = visit(own)
    page.get_by_label("Example for").select_option("ran")
    body = json.loads(page.get_by_label("Request").input_value())
    body["report"]["indication"] = {}
    page.get_by_label("Request").fill(json.dumps(body))
    page.get_by_role("button", name="Decide").click()
    expect(page.locator("#try .outcome.warn")).to_contain_text("no listed UE has a throughput")
    page.get_by_label("Example for").select_option("aoi")
    expect(page.get_by_label("Answer", exact=True)).to_be_empty()
    expect(page.locator("#try .outcome")).to_be_empty()


def test_kpm_shows_its_fallbacks_and_then_each_slice_once_with_the_ratios_answered(start_xapp, visit):
    xapp = start_xapp()
    page, names = visit(xapp), ["video", "robots", "3", "4-000001", "bulk"]
    slices = [{"sst": 1 + n, "ues": [n], "dl_bps": 2e6 * n + 1e6, "min_prb_ratio": 10} for n in range(5)]
    for slice_, name in zip(slices, names, strict=True):
        slice_ |= {"name": name} if name.isalpha() else {"sd": name[2:]} if "-" in name else {}
    body = {"node": "gnb-7", "prbs": 52, "slices": slices, "indication": {}}
    reason = xapp.admin.post("/kpm", json=body).json()["reason"]
    expect(page.locator("#nodes li")).to_contain_text("gnb-7fallback")
    expect(page.locator("#fallbacks")).to_contain_text(reason)
    expect(page.locator("#tile-fallbacks")).to_contain_text("100%")
    expect(page.locator("#welcome")).to_be_hidden()

    measured = {"DRB.UEThpDl": [4000], "RRU.PrbUsedDl": [9], "DRB.RlcSduDelayDl": [2000]}
    body["indication"] = {"ueMeasData": {str(n): {"measData": measured} for n in range(5)}}
    answer = xapp.admin.post("/kpm", json=body).json()
    labels, card = [*answer["kpis"]["satisfaction"]], page.locator("#problem-ran")
    expect(card.get_by_role("figure", name="Ratios answered").get_by_role("listitem")).to_have_text(
        [
            f"{label}{quota['min_prb_ratio']}–{quota['max_prb_ratio']}%, uses 19.4%"
            for label, quota in zip(labels, answer["quotas"], strict=True)
        ]
    )
    for chart in ("Demand", "Satisfaction"):
        expect(card.get_by_role("figure", name=chart).locator("bdi")).to_have_text(labels)
    expect(card.get_by_role("figure", name="Allocation")).to_have_count(0)
    expect(card).not_to_contain_text("more slices")


@pytest.mark.parametrize("scale", [1, 1.5, 2, 3])
def test_the_text_in_charts_has_one_size_at_every_device_scale(visit, own, scale):
    page = visit(own, scale=scale)
    page.evaluate("""() => {
        const { fillText } = CanvasRenderingContext2D.prototype;
        window.sizes = new Set();
        CanvasRenderingContext2D.prototype.fillText = function (...all) {
            sizes.add(this.font.match(/([\\d.]+)px/)[1] / devicePixelRatio);
            fillText.apply(this, all);
        };
    }""")
    own.http.post("/decide", json=own.client.policy("rapo-td3")["example"])
    sizes = eventually(lambda: page.evaluate("[...sizes]"))
    assert all(10 <= size <= 12 for size in sizes)


def test_the_api_is_drawn_and_called_with_nothing_from_elsewhere(visit, own):
    page = visit(own, "docs", shows=".swagger-ui .info")
    page.locator('[data-path="/policies"]').click()
    page.get_by_role("button", name="Try it out").click()
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text('"live"')
