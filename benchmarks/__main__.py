"""`make bench`: the benchmarks of speed, or those named."""

import subprocess
import sys

USUAL = (
    "servers",
    "policies",
    "mixed_load",
    "histogram",
    "streams",
    "kpm",
    "e2",
    "replay",
    "footprint",
    "training_step",
)

for name in sys.argv[1:] or USUAL:
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=True)
