"""For `benchmarks.limits`: each function brings an amount of one thing, and gives the xApp's answer in a few words."""
