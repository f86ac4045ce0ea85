import copy
import gc
import io
import threading

import pytest
import torch
from isolated import output_of

import torch_accel

MIB = 1 << 20


def test_device_selection():
    assert torch.npu.is_available() and torch.npu.device_count() >= 1
    assert torch.accelerator.current_accelerator().type == "npu"
    assert torch.accelerator.device_count() == torch.npu.device_count()
    x = torch.ones(2, device="npu")
    assert x.is_npu and not x.cpu().is_npu
    assert x.device == torch.device("npu", torch.npu.current_device())
    properties = torch.npu.get_device_properties("npu:0")
    assert properties.name == torch.npu.get_device_name(0)
    assert properties.kind in ("cpu", "gpu", "accelerator")
    assert 0 < properties.max_allocation <= properties.total_memory


def test_modules_keep_their_parameters_when_moved():
    module = torch.nn.Linear(2, 2)
    weight = module.weight
    assert module.npu().weight is weight and weight.is_npu
    assert copy.deepcopy(module).weight.tolist() == weight.tolist()
    assert module.cpu().weight is weight and weight.is_cpu


def test_storages():
    storage = torch.tensor([1, 2, 3], dtype=torch.uint8).untyped_storage().npu()
    assert storage.is_npu
    assert storage.clone().cpu().tolist() == [1, 2, 3]


def test_memory_statistics():
    gc.collect()
    torch.npu.empty_cache()
    torch.npu.reset_peak_memory_stats()
    allocated, reserved = torch.npu.memory_allocated(), torch.npu.memory_reserved()
    x = torch.empty(64 * MIB, dtype=torch.uint8, device="npu")
    address = x.data_ptr()
    assert torch.npu.memory_allocated() == allocated + 64 * MIB
    del x
    assert torch.npu.memory_allocated() == allocated
    assert torch.npu.max_memory_allocated() == allocated + 64 * MIB
    assert torch.empty(64 * MIB, dtype=torch.uint8, device="npu").data_ptr() == address
    free, total = torch.npu.mem_get_info()
    assert total - free >= torch.npu.memory_reserved() >= 64 * MIB
    if torch.npu.get_device_properties().driver == "opencl":
        assert total - free == torch.npu.memory_reserved() == torch.npu.device_memory_used()
    torch.npu.empty_cache()
    assert torch.npu.memory_reserved() == reserved


def test_out_of_memory_leaves_tensors_usable():
    x = torch.ones(3).npu()
    failures = torch.npu.memory_stats()["num_ooms"]
    with pytest.raises(torch.OutOfMemoryError, match="Tried to allocate"):
        torch.empty(1 << 50, device="npu")
    with pytest.raises(torch.OutOfMemoryError):
        x.resize_(1 << 50)
    assert torch.npu.memory_stats()["num_ooms"] == failures + 2
    assert x.clone().tolist() == [1, 1, 1]


def test_cached_memory_is_released_before_running_out():
    def allocate(mib):
        return torch.empty(mib * MIB, dtype=torch.uint8, device="npu")

    gc.collect()
    torch.npu.empty_cache()
    fraction = (torch.npu.memory_reserved() + 100 * MIB) / torch.npu.mem_get_info()[1]
    torch.npu.set_per_process_memory_fraction(fraction)
    try:
        assert torch.npu.get_per_process_memory_fraction() == pytest.approx(fraction)
        allocate(60)
        held = allocate(80)
        with pytest.raises(torch.OutOfMemoryError):
            allocate(60)
        del held
    finally:
        torch.npu.set_per_process_memory_fraction(1.0)


def test_current_stream_is_scoped_and_per_thread():
    stream, default = torch.npu.Stream(), torch.npu.default_stream()
    assert stream != default
    seen = []
    with torch.npu.stream(stream):
        assert torch.npu.current_stream() == stream == torch.accelerator.current_stream()
        thread = threading.Thread(target=lambda: seen.append(torch.npu.current_stream()))
        thread.start()
        thread.join()
    assert seen == [default] == [torch.npu.current_stream()]


def test_streams_wait_for_each_other():
    producer = torch.npu.Stream()
    with torch.npu.stream(producer):
        x = torch.empty(4 * MIB, device="npu")
        for value in range(20):
            x = x.fill_(value).clone()
    torch.npu.current_stream().wait_stream(producer)
    assert x[-1].item() == 19
    producer.synchronize()
    assert producer.query()


def test_record_stream_delays_reuse():
    consumer = torch.npu.Stream()
    x = torch.full((4 * MIB,), 1.0, device="npu")
    consumer.wait_stream(torch.npu.current_stream())
    with torch.npu.stream(consumer):
        copies = [x.clone() for _ in range(8)]
    x.record_stream(consumer)
    del x
    assert torch.full((4 * MIB,), 2.0, device="npu")[0].item() == 2
    torch.npu.synchronize()
    assert copies[-1].cpu().unique().tolist() == [1]


def test_events_measure_time():
    start, end = torch.npu.Event(enable_timing=True), torch.npu.Event(enable_timing=True)
    assert start.query()
    start.record()
    x = torch.ones(4 * MIB, device="npu")
    end.record()
    end.synchronize()
    assert end.query() and start.elapsed_time(end) > 0
    assert x[0].item() == 1


def test_generator_state_round_trips():
    def draw(generator=None):
        return torch.rand(4, device="npu", generator=generator).tolist()

    torch.manual_seed(5)
    assert torch.npu.initial_seed() == 5
    first, state, second = draw(), torch.npu.get_rng_state(), draw()
    assert first != second
    generator = torch.Generator("npu")
    assert draw(generator.manual_seed(5)) == first
    assert draw(torch.Generator("npu").set_state(state)) == second
    torch.npu.set_rng_state(state)
    with torch.random.fork_rng(device_type="npu"):
        assert draw() == second
    assert draw() == second
    with pytest.raises(RuntimeError, match="16 bytes"):
        torch.npu.set_rng_state(torch.get_rng_state())


@pytest.mark.parametrize("zipped", [True, False])
@pytest.mark.parametrize(
    ("saved_on", "map_location", "loaded_on"),
    [("npu", None, "npu"), ("npu", "cpu", "cpu"), ("cpu", "npu", "npu"), ("cpu", "npu:0", "npu")],
)
def test_serialization(saved_on, map_location, loaded_on, zipped):
    base = torch.arange(6.0).to(saved_on)
    file = io.BytesIO()
    torch.save([base, base[1::2]], file, _use_new_zipfile_serialization=zipped)
    file.seek(0)
    base, view = torch.load(file, map_location=map_location, weights_only=zipped)
    assert base.device.type == view.device.type == loaded_on
    view.zero_()
    assert base.tolist() == [0, 0, 2, 0, 4, 0]


def test_data_loader_pins_batches():
    (batch,) = torch.utils.data.DataLoader(torch.arange(4.0), batch_size=4, pin_memory=True)
    assert batch.is_pinned()


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_autocast(dtype):
    x = torch.ones(4, 4, device="npu", requires_grad=True)
    with torch.autocast("npu", dtype):
        product = x @ x
        assert (product.dtype, product.exp().dtype) == (dtype, torch.float32)
        loss = product.sum()
        assert loss.dtype == torch.float32
    loss.backward()
    assert x.grad.dtype == torch.float32 and x.grad.tolist() == [[8] * 4] * 4


def test_launches_are_counted():
    x = torch.ones(3).npu()
    torch_accel.reset_stats()
    x.zero_()
    assert torch_accel.stats().launches == 1


def test_two_devices():
    if "Portable" not in torch.npu.get_device_properties().driver_version:
        pytest.skip("only PoCL can present one CPU as two devices")
    code = """
        a = torch.arange(6.0).view(2, 3).to("npu:0")
        b = a.t().to("npu:1", torch.int32)
        assert b.device.index == 1 and torch.npu.current_device() == 0
        assert b.clone().to("npu:0").tolist() == [[0, 3], [1, 4], [2, 5]]
        with torch.npu.device(1):
            assert torch.ones(1, device="npu").device.index == 1
        with torch.npu.stream(torch.npu.Stream(1)):
            assert torch.npu.current_device() == 1
        assert torch.npu.current_device() == 0
        assert torch.special.airy_ai(b).device == b.device
        assert b.resize_(1000).untyped_storage().device == b.device
        assert torch.npu.memory_allocated(1) > torch.npu.memory_allocated(0)
        for operator in (torch.add, torch.polar):
            with pytest.raises(RuntimeError, match="same device"):
                operator(a, a.to("npu:1"))
        a.requires_grad_().to("npu:1").sum().backward()
        assert a.grad.device == a.device
        print(torch.npu.device_count())
    """
    assert output_of(code, POCL_DEVICES="pthread pthread") == "2"
    code = "print(torch.npu.device_count())"
    assert output_of(code, POCL_DEVICES="pthread pthread", NPU_VISIBLE_DEVICES="1,7,0") == "1"
