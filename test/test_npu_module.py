"""torch.npu beside torch.cuda."""

import gc
import inspect

import pytest
import torch

MIB = 1 << 20

ABSENT = {
    "they wrap NVIDIA's runtime, its libraries or its tools": """
        CudaError cudaStatus cudart check_error current_blas_handle current_solver_handle
        GreenContext execute_on_streams has_magma nccl nvtx profiler tunable graph_annotations
    """,
    "they read sensors and processes through NVML, which has no counterpart in OpenCL": """
        clock_rate list_gpu_processes memory_usage power_draw temperature utilization
    """,
    "kernels are compiled on first use, for the device that is present": """
        get_arch_list get_gencode_flags
    """,
    "they take or give raw handles of the CUDA runtime": """
        ExternalStream get_stream_from_external export_dot export_graph_data
    """,
    "there is one allocator, and TORCH_ACCEL_DEBUG=exact_buffers serves memory checkers": """
        CUDAPluggableAllocator change_current_allocator caching_allocator_disabled
        caching_allocator_enable HostMemPool LocalizedAllocator
    """,
    "device memory is not shared between processes": "ipc_collect",
    "no call is put off until the device opens": "DeferredCudaCallError",
    "it takes CUDA C++, where torch_accel.PointwiseOp takes our dialect": "jiterator",
    "it is an empty module": "sparse",
    "typed storages are deprecated, and UntypedStorage serves npu": """
        BFloat16Storage BoolStorage ByteStorage CharStorage ComplexDoubleStorage
        ComplexFloatStorage DoubleStorage FloatStorage HalfStorage IntStorage LongStorage
        ShortStorage
    """,
}


def test_every_public_name_exists_or_has_a_reason():
    absent = {name for names in ABSENT.values() for name in names.split()}
    missing = {name for name in torch.cuda.__all__ if not hasattr(torch.npu, name)}
    assert missing == absent & set(torch.cuda.__all__)


def test_functions_take_their_arguments_in_the_same_order():
    for name in set(torch.cuda.__all__) & set(torch.npu.__all__):
        if inspect.isfunction(getattr(torch.npu, name)):
            ours = list(inspect.signature(getattr(torch.npu, name)).parameters)
            theirs = list(inspect.signature(getattr(torch.cuda, name)).parameters)
            assert ours[: len(theirs)] == theirs[: len(ours)], name


def test_legacy_tensor_types():
    x = torch.npu.FloatTensor([1, 2])
    assert isinstance(x, torch.npu.FloatTensor) and x.type(torch.npu.IntTensor).dtype == torch.int


def test_the_snapshot_and_the_summary_agree_with_the_statistics():
    gc.collect()
    tensors = [torch.empty(size, dtype=torch.uint8, device="npu") for size in (100, 3 * MIB, 700)]
    del tensors[0]
    stats, segments = torch.npu.memory_stats(), torch.npu.memory_snapshot()
    segments = [segment for segment in segments if segment["device"] == 0]
    for key, field in [("reserved", "total"), ("allocated", "allocated"), ("active", "active")]:
        assert stats[f"{key}_bytes.all.current"] == sum(s[f"{field}_size"] for s in segments)
    split = [block for s in segments if len(s["blocks"]) > 1 for block in s["blocks"]]
    stranded = sum(block["size"] for block in split if block["state"] == "inactive")
    assert stats["inactive_split_bytes.all.current"] == stranded > 0
    blocks = {block["address"]: block for segment in segments for block in segment["blocks"]}
    assert blocks[tensors[1].data_ptr()]["requested_size"] == 700
    nested = torch.npu.memory_stats_as_nested_dict()
    assert nested["allocated_bytes"]["all"]["current"] == torch.npu.memory_allocated()
    assert f"{torch.npu.memory_reserved() / MIB:,.1f} MiB" in torch.npu.memory_summary()


def test_pinned_memory_statistics():
    torch.npu.reset_accumulated_host_memory_stats()
    torch.npu.reset_peak_host_memory_stats()
    pinned = torch.empty(64 * MIB, dtype=torch.uint8, pin_memory=True)
    stats = torch.npu.host_memory_stats()
    assert stats["allocated_bytes.peak"] >= stats["allocated_bytes.current"] >= pinned.nbytes


def test_a_pool_keeps_its_memory_apart():
    pool = torch.npu.MemPool()
    with torch.npu.use_mem_pool(pool):
        assert pool.use_count() == 2
        address = torch.empty(100, device="npu").data_ptr()
    torch.npu.empty_cache()
    assert torch.empty(100, device="npu").data_ptr() != address
    assert [segment["address"] for segment in pool.snapshot()] == [address]
    handle = pool.id
    del pool
    torch.npu.empty_cache()
    assert torch.npu.memory_snapshot(handle) == []


def test_raw_allocations():
    gc.collect()
    before = torch.npu.memory_allocated()
    address = torch.npu.caching_allocator_alloc(1024)
    assert torch.npu.memory_allocated() == before + 1024
    torch.npu.caching_allocator_delete(address)
    assert torch.npu.memory_allocated() == before
    with pytest.raises(ValueError, match="did not come from"):
        torch.npu.caching_allocator_delete(address)


def test_sync_debug_mode():
    x = torch.ones(1).npu()
    try:
        torch.npu.set_sync_debug_mode("warn")
        with pytest.warns(UserWarning, match="synchronizing"):
            x.item()
        torch.npu.set_sync_debug_mode(2)
        assert torch.npu.get_sync_debug_mode() == 2
        x.zero_()
        for wait in (x.item, torch.ones(1).npu, torch.npu.current_stream().synchronize):
            with pytest.raises(RuntimeError, match="synchronizing"):
                wait()
    finally:
        torch.npu.set_sync_debug_mode("default")
    with pytest.raises(ValueError, match="debug_mode"):
        torch.npu.set_sync_debug_mode("loud")


def test_capabilities(on_double):
    assert torch.npu.get_device_capability() >= (1, 2)
    dtypes = torch.accelerator.get_device_capability()["supported_dtypes"]
    assert torch.bfloat16 in dtypes and torch.qint8 not in dtypes
    assert (torch.double in dtypes) == torch.npu.get_device_properties().has_fp64
    code = """
        assert torch.npu.is_tf32_supported() and not torch.npu.can_device_access_peer(0, 1)
        print(torch.npu.get_device_capability(1), torch.npu.device_memory_used() >> 20)
    """
    assert on_double(code) == "(8, 0) 256"
