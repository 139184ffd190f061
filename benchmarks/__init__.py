"""Speed and size, as ratios to other tools measured in the same run: `python -m benchmarks`."""
