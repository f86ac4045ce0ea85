"""test_run.py runs these under --as-torch-npu."""

import importlib
import math
import random
import unittest

import numpy as np
import pytest
import torch
import torch_npu
from torch.nn import functional as F
from torch_npu.testing import common_utils
from torch_npu.testing.common_distributed import skipIfUnsupportMultiNPU
from torch_npu.testing.decorator import Dtypes, Formats, instantiate_tests
from torch_npu.testing.testcase import TestCase

from torch_accel.testing import assert_parity

COMPRESSED_MASK = torch.ones(16, 16, dtype=torch.bool).triu(1)


def test_npu_is_torch_npu():
    assert torch_npu.npu is torch.npu
    assert importlib.import_module("torch_npu.npu.amp") is torch.npu.amp
    torch.npu.set_compile_mode(jit_compile=False)
    assert torch.npu.FloatTensor([1]).is_npu


@pytest.mark.parametrize(
    ("code", "error"),
    [
        ("torch_npu.npu_grouped_matmul", AttributeError),
        ("torch_npu.npu.mstx", AttributeError),
        ("import torch_npu._inductor", ImportError),
        ("from torch_npu import npu_quantize", ImportError),
        ("from torch_npu.contrib.module import Focus", ImportError),
    ],
)
def test_ascend_only_names_are_explained(code, error):
    with pytest.raises(error, match=r"torch_npu\.[\w.]+ is not available.*Ascend"):
        exec(code)


@instantiate_tests
class TestTheTestCase(TestCase):
    def test_seed(self):
        assert (torch.initial_seed(), torch.npu.initial_seed()) == (666, 666)
        assert random.random() == random.Random(666).random()
        assert self.npu_device == "npu:0"

    def test_a_share_of_outliers_passes(self):
        x, y = np.ones(20000, np.float32), np.ones(20000, np.float32)
        y[:2] = 5
        self.assertRtolEqual(x, y)
        for third in (5, math.inf):
            y[2] = third
            self.assertRaises(AssertionError, self.assertRtolEqual, x, y)
        y[:3] = 1, 1, math.nan
        self.assertRaises(AssertionError, self.assertRtolEqual, x, y)

    def test_tolerances(self):
        self.assertRtolEqual(torch.tensor([100000]), torch.tensor([100001]).npu())
        self.assertRtolEqual(np.float16([1]), np.float16([1.001]))
        self.assertRaises(
            AssertionError, self.assertRtolEqual, np.float32([1]), np.float32([1.001])
        )
        self.assertRaises(AssertionError, self.assertRtolEqual, np.float32([1]), np.float64([1]))
        third = torch.tensor([1 / 3])
        self.assertEqual([third.half().npu()], (third,))
        self.assertRaises(AssertionError, self.assertEqual, third.half(), third)
        self.assertRaises(AssertionError, self.assertEqual, [1, 2], [1])
        self.assertAlmostEqual(1.0, 1.000001)
        self.assertExpectedInline("a", """a""")

    def test_inputs(self):
        np.random.seed(1)
        cpu, npu = common_utils.create_common_tensor([np.float16, 29, (2, 3)], -1, 4)
        expected = np.random.RandomState(1).uniform(-1, 4, (2, 3)).astype(np.float16)
        assert npu.is_npu and cpu.tolist() == npu.tolist() == expected.tolist()
        _, npu = common_utils.create_dtype_tensor((99,), torch.int64, no_zero=True)
        assert npu.dtype == torch.int32 and 0 not in npu.tolist()
        for on_cpu, on_npu in common_utils.test_2args_broadcast(torch.add):
            self.assertRtolEqual(on_cpu, on_npu)

    @Dtypes(torch.float32, torch.int8)
    @Formats(0, 3)
    def test_variant(self, device, dtype, npu_format):
        assert device == "npu"
        assert self._testMethodName == f"test_variant_{str(dtype)[6:]}_{npu_format}"

    def test_skips(self):
        for skip in (skipIfUnsupportMultiNPU(99), common_utils.SupportedDevices(["Ascend910B"])):
            self.assertRaises(unittest.SkipTest, skip(lambda: None))


def reference(query, key, value, hidden=None, pse=0.0, scale=0.3):
    """Attention on the CPU in the BNSD layout, with the softmax's maxima and sums."""
    key, value = (x.repeat_interleave(query.size(1) // x.size(1), 1) for x in (key, value))
    scores = (query @ key.mT + pse) * scale
    scores = scores if hidden is None else scores.masked_fill(hidden, -math.inf)
    largest = scores.amax(-1, keepdim=True)
    return scores.softmax(-1) @ value, largest, (scores - largest).exp().sum(-1, keepdim=True)


def operands(queries=3, keys=5):
    return torch.randn(2, 4, queries, 8), torch.randn(2, 2, keys, 8), torch.randn(2, 2, keys, 8)


def assert_close(actual, expected):
    torch.testing.assert_close(actual.cpu(), expected.expand_as(actual), rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(
    ("layout", "arrange"),
    [
        ("BNSD", lambda x: x),
        ("BSND", lambda x: x.transpose(1, 2)),
        ("BSH", lambda x: x.transpose(1, 2).flatten(2)),
        ("SBH", lambda x: x.permute(2, 0, 1, 3).flatten(2)),
    ],
)
def test_attention_layouts(layout, arrange):
    inputs = operands()
    arranged = (arrange(x).contiguous().npu() for x in inputs)
    output, largest, total, *rest = torch_npu.npu_fusion_attention(*arranged, 4, layout, scale=0.3)
    expected = reference(*inputs)
    assert_close(output, arrange(expected[0]))
    assert_close(largest, expected[1])
    assert_close(total, expected[2])
    assert largest.shape == (2, 4, 3, 8) and len(rest) == 4


@pytest.mark.parametrize(
    ("mode", "keys", "visible"),
    [
        (0, 5, ["10100", "01010", "00101"]),
        (1, 5, ["10100", "01010", "00101"]),
        (2, 5, ["10000", "11000", "11100"]),
        (3, 5, ["11100", "11110", "11111"]),
        (3, 3, ["100", "110", "111"]),
        (4, 5, ["01100", "00110", "00011"]),
    ],
)
@pytest.mark.parametrize("with_pse", [False, True])
def test_attention_masks(mode, keys, visible, with_pse):
    inputs, pse = operands(keys=keys), torch.randn(1, 4, 3, keys)
    hidden = torch.tensor([[digit == "0" for digit in row] for row in visible])
    options = {"pre_tockens": 1, "next_tockens": 0} if mode == 4 else {}
    options |= {"atten_mask": (hidden if mode < 2 else COMPRESSED_MASK).npu(), "sparse_mode": mode}
    output = torch_npu.npu_fusion_attention(
        *(x.npu() for x in inputs), 4, "BNSD", pse.npu() if with_pse else None, scale=0.3, **options
    )[0]
    assert_close(output, reference(*inputs, hidden, pse * with_pse)[0])


def test_packed_attention_and_its_gradients():
    def attend(query, key, value):
        if query.is_npu:
            ends = {"actual_seq_qlen": (2, 7), "actual_seq_kvlen": (2, 7)}
            masking = {"atten_mask": COMPRESSED_MASK.npu(), "sparse_mode": 3}
            fused = torch_npu.npu_fusion_attention
            return fused(query, key, value, 4, "TND", scale=0.3, **ends, **masking)[0]
        hidden = torch.block_diag(torch.ones(2, 2), torch.ones(5, 5)).tril() == 0
        inputs = (x.transpose(0, 1)[None] for x in (query, key, value))
        return reference(*inputs, hidden)[0][0].transpose(0, 1)

    assert_parity(attend, *(torch.randn(7, 4, 8, requires_grad=True) for _ in range(3)))


def test_an_empty_sequence_changes_nothing():
    x = torch.randn(7, 4, 8).npu()

    def attend(ends):
        return torch_npu.npu_fusion_attention(
            x, x, x, 4, "TND", actual_seq_qlen=ends, actual_seq_kvlen=ends
        )[:3]

    assert all(map(torch.equal, attend(torch.tensor([2, 2, 7])), attend([2, 7])))


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"input_layout": "BSH"}, ValueError, "input_layout"),
        ({"head_num": 3}, ValueError, "head_num is 3"),
        ({"keep_prob": 0}, ValueError, "keep_prob"),
        ({"sparse_mode": 6}, NotImplementedError, "sparse_mode=6"),
    ],
)
def test_attention_refuses(options, error, message):
    options = {"head_num": 4, "input_layout": "BNSD", **options}
    with pytest.raises(error, match=message):
        torch_npu.npu_fusion_attention(*(x.npu() for x in operands()), **options)


def test_small_operators():
    x, gamma, angles = torch.randn(3, 8), torch.randn(8), torch.randn(3, 4)
    normalised, rstd = torch_npu.npu_rms_norm(x.npu(), gamma.npu())
    assert_close(normalised, F.rms_norm(x, [8], gamma, 1e-6))
    assert_close(rstd, 8**0.5 / x.norm(dim=1, keepdim=True))
    assert_close(torch_npu.npu_swiglu(x.npu()), F.silu(x[:, :4]) * x[:, 4:])

    turn = torch.polar(torch.ones(3, 4), angles)
    both = angles.repeat(1, 2).npu()
    turned = torch.complex(x[:, :4], x[:, 4:]) * turn
    expected = torch.cat([turned.real, turned.imag], 1)
    assert_close(torch_npu.npu_rotary_mul(x.npu(), both.cos(), both.sin()), expected)
    both = angles.repeat_interleave(2, 1).npu()
    expected = torch.view_as_real(torch.view_as_complex(x.view(3, 4, 2)) * turn).view(3, 8)
    assert_close(torch_npu.npu_rotary_mul(x.npu(), both.cos(), both.sin(), "interleave"), expected)


def test_fused_optimizer():
    def step(weight):
        weight.grad = torch.ones_like(weight)
        kind = torch_npu.optim.NpuFusedAdamW if weight.is_npu else torch.optim.AdamW
        kind([weight], lr=0.1).step()

    assert_parity(step, torch.randn(5))


def test_transfer_to_npu():
    """Last, because it lasts."""
    from torch_npu.contrib import transfer_to_npu  # noqa: F401

    assert torch.ones(1).cuda().is_npu
