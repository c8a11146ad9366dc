"""How long each `tuned` recipe takes, from the command to the checked file: python -m benchmarks.training_recipes"""

import subprocess
import sys
import tempfile
import time

from benchmarks.harness import children_cpu_s
from benchmarks.scale import scaled
from benchmarks.tables import record
from xapp import plugins


def main(*problems):
    rows = []
    for problem in problems or plugins.names(plugins.PROBLEMS):
        with tempfile.TemporaryDirectory() as folder:
            began, cpu_before_s = time.monotonic(), children_cpu_s()
            command = [sys.executable, "-m", "trainer", "run", problem, "--out", f"{folder}/policy.onnx"]
            subprocess.run([*command, *scaled([], ["--rounds", "1"])], check=True, stdout=subprocess.DEVNULL)
            rows.append((f"`{problem}`", time.monotonic() - began))
            print(f"{problem}: {children_cpu_s() - cpu_before_s:.0f} s of CPU")
    record("training_recipes", ("Problem", "From the command to a checked file, s"), rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
