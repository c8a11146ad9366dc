"""`make bench`: the serving benchmarks, or those named."""

import subprocess
import sys

for name in sys.argv[1:] or ("servers", "policies", "steady", "streams", "kpm", "agreement", "footprint"):
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=True)
