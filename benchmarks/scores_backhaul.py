"""The shipped `backhaul` policies' scores through a running xApp, as a Markdown table.

python -m benchmarks.scores_backhaul [SEED]
"""

import json
import sys
import tempfile
from pathlib import Path

from tests.support.processes import Xapp, command

NODES, STEPS = 200, 200
SURGE = "burst_per_hour = 1000"
CASES = [
    ("rapo-td3", "default", ""),
    ("rapo-td3", "every HAA in a surge", SURGE),
    *(("backhaul", f"{haas} HAAs", f"haas = {haas}") for haas in (2, 3, 4, 6, 8, 16)),
    ("backhaul", "32 HAAs on 80 MHz", "haas = 32\nbandwidth_hz = 80e6"),
    ("backhaul", "eMBB minimum halved", "embb_min_bps = 5e6"),
    ("backhaul", "eMBB minimum doubled", "embb_min_bps = 20e6"),
    ("backhaul", "at 50, 150, 400 and 800 m", "distance_m = [50, 150, 400, 800]"),
    ("backhaul", "every HAA in a surge", SURGE),
    ("backhaul", "`report_correlation` 0.95", "report_correlation = 0.95"),
    ("backhaul", "`report_correlation` 0.95, 8 HAAs", "report_correlation = 0.95\nhaas = 8"),
]


def main():
    seed = sys.argv[1] if sys.argv[1:] else 2027
    print("| Policy | Scenario | Score | Rule | Optimum | URLLC | Fallbacks |\n|---|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        xapp, scenario = Xapp(Path(folder)), Path(folder, "scenario.toml")
        try:
            for policy, label, keys in CASES:
                scenario.write_text(keys)
                options = ["--policy", policy, "--scenario", scenario, "--nodes", NODES, "--steps", STEPS]
                done = command("simulator", "run", "backhaul", "--url", xapp.url, "--seed", seed, "--json", *options)
                if done.returncode:
                    sys.exit(done.stderr)
                found = json.loads(done.stdout)
                if found["missed"]:
                    sys.exit(f"{label}: {found['missed']} answers were missed")
                scores = (found["score"], found["rule_score"], found["best_score"], found["satisfaction"]["urllc"])
                cells = (f"`{policy}`", label, *(f"{score:.4f}" for score in scores), f"{found['fallback_share']:.2%}")
                print(f"| {' | '.join(cells)} |", flush=True)
        finally:
            xapp.stop()


if __name__ == "__main__":
    main()
