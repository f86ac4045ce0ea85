import copy
import gc
import threading

import pytest
import torch
from torch import nn
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint

import torch_accel

pytestmark = pytest.mark.usefixtures("no_fallback")
MIB = 1 << 20


def capture(function, **options):
    graph = torch.npu.NPUGraph()
    with torch.npu.graph(graph, **options):
        result = function()
    return graph, result


def test_capture_runs_nothing_and_replay_reads_new_inputs():
    x, weight, count = torch.zeros(4, 8).npu(), torch.randn(8, 8), torch.zeros(1).npu()
    on_device = weight.npu()

    def step():
        assert torch.npu.is_current_stream_capturing()
        count.add_(1)
        return ((x @ on_device) * 2 + 1).relu()

    graph, y = capture(step)
    assert not torch.npu.is_current_stream_capturing() and count.item() == 0
    for _ in range(3):
        new = torch.randn(4, 8)
        x.copy_(new)
        graph.replay()
        assert_close(y.cpu(), ((new @ weight) * 2 + 1).relu())
    assert count.item() == 3


def test_a_capture_fuses_at_first_sight(tmp_path):
    x = torch.ones(5).npu()
    with torch_accel.fusion(True):
        graph, y = capture(lambda: ((x * 3).neg() - x).abs())
    graph.debug_dump(tmp_path / "graph")
    (kernel,) = (line for line in (tmp_path / "graph").read_text().splitlines() if line != "poison")
    assert kernel.startswith("fused mul")
    graph.replay()
    assert y.tolist() == [4] * 5


def test_replays_draw_the_numbers_of_eager_mode():
    own = torch.Generator("npu")

    def draw():
        return torch.rand(6, device="npu") + 1, torch.rand(6, device="npu", generator=own)

    def three_runs(run):
        torch.manual_seed(3), own.manual_seed(4)
        return [[tensor.tolist() for tensor in run()] for _ in range(3)] + [draw()[0].tolist()]

    before = torch.npu.get_rng_state()
    graph, outputs = capture(draw)
    assert torch.equal(torch.npu.get_rng_state(), before)
    eager = three_runs(draw)
    assert three_runs(lambda: graph.replay() or outputs) == eager and eager[0] != eager[1]
    with pytest.raises(RuntimeError, match="cannot be seeded"):
        capture(lambda: torch.npu.manual_seed(1))


def test_generators_swap_states_within_a_capture():
    default, tracked = torch.npu.default_generators[0], torch.Generator("npu")

    def draw():
        usual = default.graphsafe_get_state()
        default.graphsafe_set_state(tracked)
        forked = torch.rand(6, device="npu")
        default.graphsafe_set_state(usual)
        return forked, torch.rand(6, device="npu")

    graph, outputs = capture(draw)
    torch.manual_seed(3), tracked.manual_seed(4)
    twins = tracked.clone_state(), default.clone_state()
    for run in (lambda: graph.replay() or outputs, draw) * 2:
        for drawn, twin in zip(run(), twins, strict=True):
            assert torch.equal(drawn, torch.rand(6, device="npu", generator=twin))
    with pytest.raises(RuntimeError, match="generator on cpu"):
        default.graphsafe_set_state(torch.Generator())


def test_a_replay_advances_a_generator_of_another_device(on_double):
    code = """
        own, graph = torch.Generator("npu:0"), torch.npu.NPUGraph()
        with torch.npu.device(1), torch.npu.graph(graph):
            drawn = torch.rand(6, device="npu", generator=own)
        graph.replay(), graph.replay()
        print(own.get_offset())
    """
    assert on_double(code) == "8"


def test_checkpointing_repeats_its_mask_within_a_replay():
    x = torch.ones(64).npu().requires_grad_()

    def step():
        y = checkpoint(nn.functional.dropout, x, use_reentrant=False)
        return y, *torch.autograd.grad(y, x, torch.ones_like(y))

    graph, (y, gradient) = capture(step)
    masks = set()
    for _ in range(2):
        graph.replay()
        assert y.tolist() == gradient.tolist()
        masks.add(tuple(y.tolist()))
    assert len(masks) == 2


def test_a_graphs_memory_is_private_until_it_is_gone():
    gc.collect()
    torch.npu.empty_cache()
    reserved = torch.npu.memory_reserved()
    x, stream = torch.ones(MIB).npu(), torch.npu.Stream()
    with torch_accel.fusion(False):
        graph, y = capture(lambda x=x: x * 2 * 3, stream=stream)
    del x
    torch.npu.empty_cache()
    bystanders = [torch.zeros(MIB).npu() for _ in range(4)]
    with torch.npu.stream(stream):
        bystanders += [torch.zeros(MIB).npu() for _ in range(4)]
    graph.replay()
    assert y.cpu().eq(6).all() and not any(tensor.cpu().any() for tensor in bystanders)
    del graph, y, bystanders
    torch.npu.empty_cache()
    assert torch.npu.memory_reserved() == reserved


def test_a_write_to_an_input_counts_even_if_the_tensor_is_then_dropped():
    x = torch.zeros(4).npu()
    graph, y = capture(lambda x=x: x * 2)
    x.fill_(3)
    del x
    graph.replay()
    assert y.tolist() == [6] * 4


def test_graphs_can_share_a_pool():
    x = torch.ones(MIB).npu()
    pool = torch.npu.graph_pool_handle()
    with torch_accel.fusion(False):
        first, y = capture(lambda: x * 2 * 3, pool=pool)
        second, z = capture(lambda: y * 2 * 3, pool=first.pool())
    assert second.pool() == pool and len(torch.npu.memory_snapshot(pool)) == 1
    first.replay(), second.replay()
    assert z[-1].item() == 36


WAITS = {
    "item": lambda x: x[0].item(),
    "download": lambda x: x.cpu(),
    "upload": lambda x: x.copy_(torch.ones(3)),
    "pageable": lambda x: x.copy_(torch.ones(3), non_blocking=True),
    "nonzero": lambda x: x.nonzero(),
    "device": lambda x: torch.npu.synchronize(),
    "stream": lambda x: torch.npu.current_stream().synchronize(),
    "query": lambda x: torch.npu.current_stream().query(),
    "event": lambda x: torch.npu.current_stream().record_event().synchronize(),
    "fallback": lambda x: torch.linalg.eigvals(x.expand(3, 3)),
}


@pytest.mark.parametrize("wait", WAITS.values(), ids=WAITS)
def test_a_host_wait_is_an_error_and_leaves_the_device_usable(wait):
    x, graph = torch.zeros(3).npu(), torch.npu.NPUGraph()
    with pytest.raises(RuntimeError, match="being captured"), torch.npu.graph(graph):
        wait(x.add_(1))
    with pytest.raises(RuntimeError, match="no finished capture"):
        graph.replay()
    assert torch.npu.current_stream() == torch.npu.default_stream()
    assert x.tolist() == [0, 0, 0]


def test_misuse_is_explained():
    graph, _ = capture(lambda: None)
    with pytest.raises(RuntimeError, match="already holds"), torch.npu.graph(graph):
        pass
    with pytest.raises(RuntimeError, match="while another is being captured"):
        capture(graph.replay)
    with pytest.raises(RuntimeError, match="other than the default"):
        torch.npu.NPUGraph().capture_begin()
    with pytest.raises(RuntimeError, match="not capturing"):
        graph.capture_end()
    with pytest.raises(ValueError, match="no npu memory pool"):
        capture(lambda: None, pool=(0, 1 << 40))
    assert torch.npu.current_stream() == torch.npu.default_stream()


def test_pinned_copies_and_side_streams_are_captured():
    source, target = torch.zeros(4).pin_memory(), torch.zeros(4).pin_memory()
    side = torch.npu.Stream()

    def step():
        x = source.npu(non_blocking=True)
        side.wait_stream(torch.npu.current_stream())
        with torch.npu.stream(side):
            y = x * 2
        x.record_stream(side)
        torch.npu.current_stream().wait_stream(side)
        target.copy_(y + x, non_blocking=True)

    graph, _ = capture(step, stream=torch.npu.Stream())
    for value in (1, 2):
        source.fill_(value)
        graph.replay()
        torch.npu.synchronize()
        assert target.tolist() == [3 * value] * 4


def test_other_threads_keep_working_during_a_capture():
    seen = []
    thread = threading.Thread(target=lambda: seen.append((torch.ones(2).npu() * 2).tolist()))
    capture(lambda: (thread.start(), thread.join()))
    assert seen == [[2, 2]]


def test_a_bad_index_is_raised_after_the_replay_that_met_it():
    table, index = torch.arange(4.0).npu(), torch.tensor([9]).npu()
    graph, picked = capture(lambda: table.index_select(0, index))
    graph.replay()
    index.fill_(2)
    graph.replay()
    with pytest.raises(IndexError, match="index 9"):
        picked.item()
    assert picked.item() == 2


def small_model():
    return nn.Sequential(nn.Linear(8, 8), nn.ReLU(), nn.Linear(8, 8))


def test_a_whole_training_step():
    reference = small_model()
    model = copy.deepcopy(reference).npu()
    optimizers = [
        torch.optim.Adam(reference.parameters(), 0.01),
        torch.optim.Adam(model.parameters(), 0.01, capturable=True, fused=True),
    ]

    def step(model, optimizer, x):
        optimizer.zero_grad()
        model(x).square().sum().backward()
        optimizer.step()

    batches = torch.randn(4, 4, 8)
    x = batches[0].npu()
    step(model, optimizers[1], x)
    graph, _ = capture(lambda: step(model, optimizers[1], x))
    for batch in batches[1:]:
        x.copy_(batch)
        graph.replay()
    for batch in batches:
        step(reference, optimizers[0], batch)
    assert_close(list(model.parameters()), list(reference.parameters()), check_device=False)


def test_graphed_callables_accumulate_the_cpus_gradients():
    reference = small_model()
    model = copy.deepcopy(reference).npu()

    def loss(y):
        return {"loss": y.square().sum()}

    samples = (torch.zeros(4, 8).npu(),), (torch.zeros(4, 8).npu().requires_grad_(),)
    graphed, graphed_loss = torch.npu.make_graphed_callables((model, loss), samples)
    assert graphed is model
    for x in torch.randn(3, 4, 8):
        mine, theirs = graphed_loss(model(x.npu()))["loss"], loss(reference(x))["loss"]
        assert_close(mine.cpu(), theirs)
        mine.backward(), theirs.backward()
    for mine, theirs in zip(model.parameters(), reference.parameters(), strict=True):
        assert_close(mine.grad.cpu(), theirs.grad)
    with pytest.raises(ValueError, match=r"graphed for \[\(\(4, 8\)"):
        model(x[:1].npu())
    assert_close(model.eval()(x[:2].npu()).cpu(), reference(x[:2]))


@pytest.mark.skipif(not hasattr(torch.accelerator, "Graph"), reason="needs a later torch")
def test_the_accelerator_interface():
    x, graph = torch.zeros(2).npu(), torch.accelerator.Graph()
    with torch.npu.stream(torch.npu.Stream()), graph:
        assert torch.accelerator.current_stream().is_capturing()
        x.add_(1)
    graph.replay(), graph.replay()
    assert x.tolist() == [2, 2]


def test_kernels_and_library_calls_replay_on_the_cuda_driver(on_double):
    code = """
        from torch.nn.functional import conv2d
        a, image = torch.randn(16, 16), torch.randn(2, 3, 8, 8)
        weight = torch.randn(4, 3, 3, 3)
        inputs = [tensor.npu() for tensor in (a, image, weight)]
        graph = torch.npu.NPUGraph()
        calls()
        with torch.npu.graph(graph):
            outputs = inputs[0] @ inputs[0], conv2d(*inputs[1:]), torch.rand(4, device="npu")
        assert not [call for call in calls() if "stream" in call]
        torch.manual_seed(987654321)
        for offset in (0, 4):
            for tensor, copy in zip((a, image, weight), inputs):
                copy.copy_(tensor.normal_())
            stream = calls("write")[-1]["stream"]
            graph.replay()
            work = [call for call in calls() if "stream" in call]
            assert [call["stream"] for call in work] == [stream] * 3
            words = work[-1]["words"]
            assert words[words.index(987654321) + 1] == offset
            torch.testing.assert_close(outputs[0].cpu(), a @ a)
            torch.testing.assert_close(outputs[1].cpu(), conv2d(image, weight))
        fail_next("cublasLtMatmul", 15)
        with pytest.raises(RuntimeError, match="matmul library declined"):
            graph.replay()
        print(torch_accel._C.counters().library_calls)
    """
    assert on_double(code, TORCH_ACCEL_LIBRARIES="cublaslt,cudnn") == "4"
