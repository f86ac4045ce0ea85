"""Containers, state dicts and checkpoints on the device."""

from collections import OrderedDict

import pytest
import torch
from torch import nn

from torch_accel.testing import assert_parity

pytestmark = pytest.mark.usefixtures("no_fallback")


class AllContainers(nn.Module):
    def __init__(self):
        super().__init__()
        self.sequence = nn.Sequential(OrderedDict(linear=nn.Linear(4, 4), norm=nn.BatchNorm1d(4)))
        self.list = nn.ModuleList([nn.Linear(4, 4), nn.Sequential(nn.Tanh(), nn.Linear(4, 4))])
        self.dict = nn.ModuleDict({"inner": nn.ModuleDict({"linear": nn.Linear(4, 4)})})
        self.shifts = nn.ParameterList([torch.randn(4), torch.randn(4)])
        self.scales = nn.ParameterDict({"last": torch.randn(4)})

    def forward(self, x):
        x = self.sequence(x)
        for layer, shift in zip(self.list, self.shifts, strict=True):
            x = layer(x) + shift
        return self.dict["inner"]["linear"](x) * self.scales["last"]


def devices(module):
    return {tensor.device.type for tensor in module.state_dict().values()}


def assert_same_state(actual, expected):
    torch.testing.assert_close(
        actual.state_dict(), expected.state_dict(), rtol=0, atol=0, check_device=False
    )


def test_containers_move_and_compute():
    model = AllContainers()
    assert_parity(model, torch.randn(8, 4))
    assert devices(model.npu()) == {"npu"}
    assert devices(model.cpu()) == {"cpu"}


def test_containers_can_be_edited_on_the_device():
    model = AllContainers().npu()
    model.sequence.add_module("last", nn.Linear(4, 4, device="npu"))
    model.list.append(model.list.pop(0)).extend([nn.Linear(4, 4).npu()])
    model.shifts.append(torch.ones(4, device="npu"))
    model.dict["inner"].update({"linear": nn.Linear(4, 4).npu()})
    model.scales["last"] = torch.ones(4, device="npu")
    assert all(isinstance(p, nn.Parameter) for p in (model.shifts[2], model.scales["last"]))
    assert devices(model) == devices(model.sequence[1:]) == devices(model.shifts[1:]) == {"npu"}
    assert_parity(model, torch.randn(8, 4))


def test_parameter_dict_holds_mixed_devices():
    mixed = nn.ParameterDict({"host": torch.full((4,), 2.0), "device": torch.full((4,), 3.0).npu()})
    for same in (mixed, mixed.copy()):
        assert [parameter.device.type for parameter in same.values()] == ["npu", "cpu"]
    assert "npu:0" in repr(mixed)
    (mixed["host"].npu() * mixed["device"]).sum().backward()
    assert (mixed["host"].grad.is_cpu, mixed["host"].grad.tolist()) == (True, [3.0] * 4)
    assert (mixed["device"].grad.is_npu, mixed["device"].grad.tolist()) == (True, [2.0] * 4)
    assert devices(mixed.npu()) == {"npu"}


@pytest.mark.parametrize(("source", "target"), [("npu", "npu"), ("npu", "cpu"), ("cpu", "npu")])
def test_nested_state_dict_round_trip(source, target, tmp_path):
    saved, loaded = AllContainers().to(source), AllContainers().to(target)
    saved(torch.randn(8, 4).to(source))
    torch.save({"run": [{"model": saved.state_dict()}]}, tmp_path / "state.pt")
    state = torch.load(tmp_path / "state.pt")["run"][0]["model"]
    assert {tensor.device.type for tensor in state.values()} == {source}
    loaded.load_state_dict(state)
    assert devices(loaded) == {target}
    assert_same_state(loaded, saved)


@pytest.mark.parametrize("stored", [torch.float32, torch.float16])
@pytest.mark.parametrize("computed", [torch.float32, torch.float16])
def test_checkpoint_gives_known_outputs(stored, computed, tmp_path):
    # Every number here, and every partial sum, is exact in half precision.
    weights = {
        "0.weight": [[0.5, -1.0], [2.0, 0.25], [-1.5, 1.0]],
        "0.bias": [0.25, -0.5, 1.0],
        "2.weight": [[1.0, -2.0, 0.5]],
    }
    path = tmp_path / "weights.pt"
    torch.save({name: torch.tensor(rows, dtype=stored) for name, rows in weights.items()}, path)
    state = torch.load(path, map_location="npu")
    assert all(tensor.is_npu and tensor.dtype == stored for tensor in state.values())
    model = nn.Sequential(nn.Linear(2, 3), nn.ReLU(), nn.Linear(3, 1, bias=False))
    model.to("npu", computed).load_state_dict(state)
    output = model(torch.tensor([[1.0, 2.0], [3.0, -1.0]]).to("npu", computed))
    assert (output.dtype, output.tolist()) == (computed, [[-3.25], [-7.75]])
