"""Time npu beside the CPU: `python -m benchmarks --help`."""
