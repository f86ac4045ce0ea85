"""Check that code computes the same on npu as on the CPU."""

from torch_accel.testing.divergence import Divergence, find_divergence
from torch_accel.testing.parity import assert_parity
from torch_accel.testing.testcase import TestCase, run_tests

__all__ = ["Divergence", "TestCase", "assert_parity", "find_divergence", "run_tests"]
