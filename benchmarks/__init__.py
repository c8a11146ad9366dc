"""Speed, memory and scores. Each module runs alone, as `python -m benchmarks.NAME`, on an otherwise idle machine."""
