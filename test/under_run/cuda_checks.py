"""test_run.py runs these under --redirect-cuda."""

import io
import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from torch import nn

NPU = torch.device("npu:0")


@pytest.mark.parametrize("device", ["cuda", "cuda:0", torch.device("cuda"), 0])
def test_every_way_to_name_the_device(device):
    x = torch.ones(3)
    made = [
        x.to(device),
        x.to(device=device, dtype=torch.float64),
        x.cuda(device),
        x.new_zeros(2, device=device),
        torch.tensor([1.0], device=device),
        torch.as_tensor(x, device=device),
        torch.zeros_like(x, device=device),
        torch.arange(3, device=device),
        torch.fft.fftfreq(4, device=device),
        nn.Linear(2, 2, device=device).weight,
        nn.Linear(2, 2).to(device).weight,
        nn.Linear(2, 2).cuda(device).weight,
        nn.Linear(2, 2, device="meta").to_empty(device=device).weight,
        nn.LazyLinear(2).to(device).weight,
        nn.LSTM(2, 2).to(device).weight_hh_l0,
    ]
    assert [tensor.device for tensor in made] == [NPU] * len(made)


def test_tensors():
    x = torch.ones(3).cuda()
    assert x.is_cuda and not x.cpu().is_cuda
    assert x.cuda() is x and x.to("cuda") is x
    assert not hasattr(x, "__cuda_array_interface__")
    images = torch.ones(2, 3, 4, 5).cuda(memory_format=torch.channels_last)
    assert images.is_contiguous(memory_format=torch.channels_last)
    assert ThreadPoolExecutor().submit(torch.ones, 1, device="cuda").result().device == NPU


def test_a_default_device():
    with torch.device("cuda"):
        assert torch.ones(1).device == NPU
    torch.set_default_device("cuda")
    try:
        assert nn.Linear(2, 2).weight.device == NPU
    finally:
        torch.set_default_device(None)


def test_legacy_tensor_types():
    x = torch.cuda.FloatTensor([1, 2])
    assert (x.device, x.dtype, x.tolist()) == (NPU, torch.float32, [1, 2])
    assert isinstance(x, torch.cuda.FloatTensor) and not isinstance(x.cpu(), torch.cuda.FloatTensor)
    for kind in (torch.cuda.LongTensor, "torch.cuda.LongTensor"):
        converted = torch.ones(2).type(kind)
        assert (converted.device, converted.dtype) == (NPU, torch.int64)


@pytest.mark.filterwarnings("ignore:torch.set_default_tensor_type")
def test_a_legacy_default_type():
    torch.set_default_tensor_type("torch.cuda.DoubleTensor")
    try:
        assert torch.ones(1).type() == "torch.npu.DoubleTensor"
    finally:
        torch.set_default_tensor_type(torch.FloatTensor)
    assert torch.ones(1).type() == "torch.FloatTensor"
    torch.set_default_device("cuda")
    try:
        torch.set_default_tensor_type(torch.FloatTensor)
        assert torch.ones(1).device == NPU
    finally:
        torch.set_default_device(None)


def test_data_parallel():
    layer, x = nn.Linear(2, 2), torch.ones(3, 2)
    expected = layer(x)
    output = nn.DataParallel(layer).cuda()(input=x)
    assert output.device == NPU
    torch.testing.assert_close(output.cpu(), expected)


def test_the_cuda_module():
    assert torch.cuda.is_available() and torch.cuda.device_count() == torch.npu.device_count()
    assert torch.cuda.get_device_name("cuda:0") == torch.npu.get_device_name(0)
    stream, done = torch.cuda.Stream(torch.device("cuda")), torch.cuda.Event()
    with torch.cuda.device("cuda:0"), torch.cuda.stream(stream), torch.cuda.nvtx.range("work"):
        assert torch.npu.current_stream() == stream
        x = torch.ones(1000, device="cuda")
        done.record()
    torch.cuda.synchronize("cuda")
    assert torch.Stream("cuda").device.type == "npu" and isinstance(stream, torch.Stream)
    assert done.query() and isinstance(torch.cuda.current_stream(), torch.cuda.Stream)
    assert torch.cuda.memory.memory_allocated("cuda") == torch.npu.memory_allocated() >= x.nbytes


def test_graphs():
    graph, x = torch.cuda.CUDAGraph(), torch.ones(2, device="cuda")
    with torch.cuda.graph(graph):
        doubled = x * 2
    x.fill_(3)
    graph.replay()
    assert doubled.tolist() == [6, 6]


def test_nccl_means_gloo(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    store = torch.distributed.FileStore(str(tmp_path / "store"))
    torch.distributed.init_process_group(
        "nccl", store=store, rank=0, world_size=1, device_id=torch.device("cuda:0")
    )
    try:
        gathered = torch.zeros(2, device="cuda")
        torch.distributed.all_gather([gathered], torch.ones(2, device="cuda"))
        assert gathered.tolist() == [1, 1]
        assert torch.distributed.device_mesh.init_device_mesh("cuda", (1,)).device_type == "npu"
    finally:
        torch.distributed.destroy_process_group()


def test_random_numbers():
    torch.cuda.manual_seed_all(3)
    assert torch.cuda.default_generators[0].initial_seed() == 3
    generator = torch.Generator(device="cuda").manual_seed(3)
    assert isinstance(torch.default_generator, torch.Generator)
    assert pickle.loads(pickle.dumps(torch.Generator())).device.type == "cpu"
    assert pickle.loads(pickle.dumps(torch.rand)) is torch.rand
    first = torch.rand(4, device="cuda", generator=generator)
    assert first.tolist() == torch.rand(4, device="cuda").tolist()


def test_workers_can_be_forked():
    torch.cuda.init()
    [batch] = torch.utils.data.DataLoader([1, 2], 2, num_workers=1, pin_memory=True)
    assert batch.is_pinned() and batch.cuda(non_blocking=True).tolist() == [1, 2]


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_mixed_precision():
    x = torch.ones(2, 2, device="cuda")
    for context, dtype in [
        (torch.autocast("cuda"), torch.float16),
        (torch.amp.autocast(device_type="cuda", dtype=torch.bfloat16), torch.bfloat16),
        (torch.cuda.amp.autocast(), torch.float16),
    ]:
        with context:
            assert (x @ x).dtype == torch.get_autocast_dtype("cuda") == dtype
            assert torch.is_autocast_enabled() and torch.is_autocast_enabled("cuda")
    for scaler in (torch.GradScaler(), torch.amp.GradScaler("cuda"), torch.cuda.amp.GradScaler()):
        assert scaler.scale(x[0, 0]).item() == 2**16


@pytest.mark.parametrize("device", [["cuda"], []])
def test_autocast_without_its_context(device):
    x = torch.ones(2, 2, device="cuda")
    with torch.autocast("cuda", enabled=False):
        torch.set_autocast_enabled(*device, True)
        torch.set_autocast_dtype("cuda", torch.bfloat16)
        assert (x @ x).dtype == torch.bfloat16
        torch.set_autocast_enabled(*device, False)
        assert (x @ x).dtype == torch.float32


def test_checkpoints_saved_on_cuda(monkeypatch):
    file = io.BytesIO()
    with monkeypatch.context() as patch:
        patch.setattr(torch.serialization, "location_tag", lambda storage: "cuda:0")
        torch.save(torch.arange(3.0), file)
    for where, expected in [
        (None, "npu"),
        ("cuda", "npu"),
        (torch.device("cuda:0"), "npu"),
        (lambda storage, _: storage.cuda(0), "npu"),
        ({"cuda:0": "cpu"}, "cpu"),
    ]:
        file.seek(0)
        loaded = torch.load(file, map_location=where)
        assert (loaded.device.type, loaded.tolist()) == (expected, [0, 1, 2])


def test_a_wrong_device_is_an_error():
    with pytest.raises(RuntimeError, match="must be cuda device"):
        torch.ones(1).cuda("cpu")
    with pytest.raises(RuntimeError, match="99"):
        torch.ones(1, device="cuda:99")


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.skipif(not hasattr(torch.jit, "script"), reason="torch 2.16 removed it")
def test_torchscript_still_knows_the_factories():
    @torch.jit.script
    def add_one(x):
        return x + torch.ones(2, device=x.device)

    assert add_one(torch.ones(2).cuda()).tolist() == [2, 2]
