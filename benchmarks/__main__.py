"""`make bench`: the benchmarks of speed, or those named."""

import subprocess
import sys

USUAL = (
    "servers",
    "policies",
    "mixed_load",
    "streams",
    "kpm",
    "e2",
    "footprint",
)

for name in sys.argv[1:] or USUAL:
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=True)
