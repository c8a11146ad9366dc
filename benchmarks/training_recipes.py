"""How long each `tuned` recipe takes, from the command to the checked file: python -m benchmarks.training_recipes"""

import resource
import subprocess
import sys
import tempfile
import time

from xapp import plugins


def cpu_s():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main():
    for problem in sys.argv[1:] or plugins.names(plugins.PROBLEMS):
        with tempfile.TemporaryDirectory() as folder:
            began, cpu_before_s = time.monotonic(), cpu_s()
            command = [sys.executable, "-m", "trainer", "run", problem, "--out", f"{folder}/policy.onnx"]
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
            print(f"{problem}: {time.monotonic() - began:.0f} s, with {cpu_s() - cpu_before_s:.0f} s of CPU")


if __name__ == "__main__":
    main()
