"""Check that code computes the same on npu as on the CPU."""

from torch_accel.testing.parity import assert_parity
from torch_accel.testing.testcase import TestCase, run_tests

__all__ = ["TestCase", "assert_parity", "run_tests"]
