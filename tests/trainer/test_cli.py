import json
import re
import sys

import pytest

from tests.support.processes import TOKEN, free_port
from trainer import cli
from xapp.client import Client
from xapp.policy.policy import Policy
from xapp.policy.shipped import shipped_files

METHODS = """
import numpy as np

def even(report):
    hertz = np.full(len(report["gain"]), report["scenario"]["bandwidth_hz"] / 3 / len(report["gain"]))
    services = ("embb", "urllc", "mmtc")
    return {"slice_share": dict.fromkeys(services, 1 / 3), "bandwidth_hz": dict.fromkeys(services, hertz)}

def greedy(report):
    band_hz = [1e9, -1.0, float("nan")][int(report["gain"][0] * 99) % 3]
    return even(report | {"scenario": {"bandwidth_hz": band_hz}})

def short(report):
    return even(report | {"gain": [1.0]})

def by_rate(report):
    rates = [slice_["dl_bps"] * slice_["ue_share"] for slice_ in report["scenario"]["slices"]]
    prbs = [round(240 * rate / sum(rates)) for rate in rates]
    prbs[0] += report["scenario"]["prbs"] - sum(prbs)
    return {"dl_symbols": 20, "sul_threshold_dbm": -108, "prbs": {"dl": prbs, "ul": prbs}}

def broken(report):
    return report["gains"]

def silent(report):
    pass
"""


@pytest.fixture
def train(tmp_path, monkeypatch, capsys):
    """Runs xapp-train in this process, which has torch loaded. Gives the exit status or error line, and the output."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    monkeypatch.delitem(sys.modules, "my_methods", raising=False)
    monkeypatch.setenv("XAPP_TOKEN", TOKEN)
    (tmp_path / "my_methods.py").write_text(METHODS)
    (tmp_path / "short.toml").write_text("day_periods = 4")
    (tmp_path / "long.toml").write_text("day_periods = 864000")
    (tmp_path / "old.toml").write_text("[[nodes]]\nmax_age = 2000")
    (tmp_path / "mine.toml").write_text("day_periods = 4\nhaas = 40\nbandwidth_hz = 2e9\nembb_min_bps = 1e8")

    def command(line):
        monkeypatch.setattr(sys, "argv", ["xapp-train", *line.split()])
        with pytest.raises(SystemExit) as ended:
            cli.main()
        return ended.value.code, capsys.readouterr().out

    return command


def test_a_users_own_network_gets_a_policy_that_is_pushed_as_a_canary(train, start_xapp, tmp_path):
    xapp = start_xapp()
    status, printed = train(f"run backhaul --scenario mine.toml --rounds 1 --out mine.onnx --push {xapp.url}")
    assert status == 0
    assert "The rule is better" in printed or "score the same" in printed
    policy = Policy((tmp_path / "mine.onnx").read_bytes())
    assert (policy.size, policy.out_of_range_reason(policy.scenario, (40,))) == ((40,), None)
    described = xapp.http.get("/policies/backhaul").text
    assert policy.version in described
    assert '"canary"' in described


def test_settings_are_recorded_and_carried_over_by_from(train, tmp_path):
    first = "run backhaul --recipe ppo --scenario short.toml --set net_arch=8,8 --set gamma=0.9 --rounds 1 --out a.onnx"
    assert train(first)[0] == train("run backhaul --from a.onnx --set learning_rate=0 --rounds 1 --out b.onnx")[0] == 0
    before, after = (Policy((tmp_path / name).read_bytes()) for name in ("a.onnx", "b.onnx"))
    changes = {"learning_rate": 0, "started_from": before.version}
    assert after.metadata.settings == before.metadata.settings | {"gamma": 0.9, "net_arch": [8, 8]} | changes
    assert (after.metadata.recipe, after.scenario.day_periods) == ("ppo", 4)
    assert after.metadata.checks == before.metadata.checks


def test_recipes_lists_ablations_only_when_asked_and_a_recipes_keys(train):
    assert "rapo-no-gate" not in train("recipes")[1]
    assert "rapo-no-gate" in train("recipes backhaul --ablations")[1]
    assert re.search(r"actor_widths +128,128(.|\n)*printed_reward +false +Whether eMBB", train("recipes ddpg")[1])


def test_a_failed_push_says_that_the_file_is_safe(tmp_path):
    with pytest.raises(cli.XappError, match="is written, but was not pushed"):
        cli._push(Client(f"http://127.0.0.1:{free_port()}"), "backhaul", shipped_files()["backhaul"])


def test_a_push_says_what_the_file_became(start_xapp):
    client, files = Client(start_xapp().url, TOKEN), shipped_files()
    assert cli._push(client, "mine", files["backhaul"]) == "the live version"
    assert cli._push(client, "backhaul", files["backhaul"]) == "the live version"
    assert cli._push(client, "backhaul", files["rapo-td3"]) == "a canary"


def test_names_files_and_functions_are_scored_side_by_side(train, tmp_path):
    (tmp_path / "copy.onnx").write_bytes(shipped_files()["rapo-td3"].read_bytes())
    names = ["rapo-td3", "copy.onnx", "my_methods:even", "my_methods:greedy"]
    status, printed = train(f"evaluate {' '.join(names)} --scenario short.toml --json --csv scores.csv")
    results = json.loads(printed)["results"]
    assert (status, [result["method"] for result in results]) == (0, [*names, "rule", "optimum"])
    shipped, copy, even, greedy, rule, _ = results
    assert rule["score"] > shipped["score"] == copy["score"] > even["score"] > greedy["score"] == 0
    assert (even["infeasible"], greedy["infeasible"]) == (0, 1)
    assert shipped["about"]["departures"]
    assert len((tmp_path / "scores.csv").read_text().splitlines()) == 7


def test_a_function_sees_the_defaults_of_each_slice(train):
    status, printed = train("evaluate my_methods:by_rate --problem cell --networks 30 --json")
    assert (status, json.loads(printed)["results"][0]["infeasible"]) == (0, 0)


def test_the_table_says_when_a_policy_is_outside_its_ranges(train, tmp_path):
    (tmp_path / "wide.toml").write_text("day_periods = 4\nbandwidth_hz = 2e7")
    status, printed = train("evaluate rapo-td3 --scenario wide.toml")
    assert status == 0
    assert "The service would let the rule decide here: bandwidth_hz is 2e+07" in printed


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("evaluate rapo-td4", 'Did you mean "rapo-td3"?'),
        ("evaluate short.toml", "short.toml: "),
        ("evaluate no_such:thing", "cannot import it: ModuleNotFoundError"),
        ("evaluate my_methods:odd", 'no function "odd"'),
        ("evaluate my_methods:broken", "raised KeyError: 'gains'"),
        ("evaluate my_methods:silent", "decision: expected object, got null"),
        ("evaluate my_methods:short", "my_methods:short: decision.bandwidth_hz"),
        ("evaluate rapo-td3 --scenario mine.toml", "haas is 40, but the policy was trained for 4"),
        ("evaluate rapo-td3 --problem cell", 'decides "backhaul", not "cell"'),
        ("run backhaul --recipe rapo_td3 --out p.onnx", 'Did you mean "rapo-td3"?'),
        ("run backhaul --set learning_rat=1 --out p.onnx", 'Did you mean "learning_rate"?'),
        ("run backhaul --set width --out p.onnx", "a setting is KEY=VALUE"),
        ("run backhaul --recipe ppo --set n_steps=1 --out p.onnx", "training fails with n_steps=1: AssertionError"),
        ("run backhaul --from none.onnx --out p.onnx", '"none.onnx" is no file or shipped policy'),
        ("run backhaul --from cell --out p.onnx", 'decides "cell", not "backhaul"'),
        ("run backhaul --from backhaul --recipe ppo --out p.onnx", 'with codec "fleet", but this recipe'),
        ("run backhaul --from backhaul --set width=8 --out p.onnx", "holds another network"),
        ("compare ran no-quota --out p.d", 'Did you mean "no-quotas"?'),
        ("compare ran ppo,gama=1 --out p.d", 'Did you mean "gamma"?'),
        ("compare ran ppo,rounds=0 --out p.d", 'setting rounds is "0"'),
        ("compare ran ppo rule --set tau=1 --out p.d", 'none of these recipes has a setting "tau"'),
        ("compare ran aoi --out p.d", 'aoi decides "aoi", not "ran"'),
        ("compare backhaul shipped:rapo-td3 --scenario mine.toml --out p.d", "haas is 40, but"),
        ("compare backhaul rule --out short.toml/report", "cannot write to short.toml/report: Not a directory"),
        ("reproduce qgjar --out p.d", 'no paper "qgjar". Did you mean "qgjra"?'),
        ("reproduce --quick --budget paper --out p.d", "Choose one"),
        ("reproduce qgjra --with aoi --out p.d", 'aoi decides "aoi"'),
        ("reproduce --with ran --out p.d", "ran takes none of the problems"),
        ("reproduce --with json:dumps --out p.d", "name the paper"),
        ("reproduce --with missing.onnx --out p.d", "no shipped policy, file or module:callable"),
        ("recipes pop", 'Did you mean "ppo"?'),
        ("run backhual --out p.onnx", 'Did you mean "backhaul"?'),
        ("run backhaul --scenario none.toml --out p.onnx", "none.toml: No such file"),
        ("run backhaul --push 127.0.0.1 --out p.onnx", "URL must be like"),
        ("run aoi --scenario old.toml --out p.onnx", "max_age is 2000, but the simulator takes at most 1000"),
        ("run backhaul --scenario long.toml --out p.onnx", "864,000 periods, but 200 networks"),
        ("evaluate backhaul --scenario long.toml --networks 100", "scored over at most 500,000"),
    ],
)
def test_a_mistake_gets_one_line_that_names_it_before_any_training(train, line, cause, tmp_path):
    error, _ = train(line)
    assert cause in error
    assert "\n" not in error
    assert not list(tmp_path.glob("p.*"))


def test_training_without_torch_names_the_extra(train, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    assert "slicing-xapp[train]" in train("run backhaul --out p.onnx")[0]
