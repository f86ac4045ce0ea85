"""The default mode, which decides for itself when to compile a fused kernel."""

from isolated import output_of

CHAIN = """
    x = torch.ones(8).npu()
    def why_unfused():
        with torch_accel.trace_fusion() as trace:
            assert ((x + 1) * 2).tolist() == [4] * 8
        return trace.windows[0].unfused_because
"""


def test_a_window_is_fused_once_it_recurs_and_at_once_from_the_disk_cache(tmp_path):
    variables = {"TORCH_ACCEL_CACHE_DIR": tmp_path, "TORCH_ACCEL_FUSION": "1"}
    until_fused = """
    print(why_unfused())
    while why_unfused():
        pass
    """
    assert output_of(CHAIN + until_fused, **variables) == "it had not been seen before"
    from_disk = """
    print(repr(why_unfused()), torch_accel.stats().compilations)
    """
    assert output_of(CHAIN + from_disk, **variables) == "'' 0"


def test_many_recurring_windows_cause_no_compile_storm(tmp_path):
    code = """
    import itertools
    x = torch.ones(8).npu()
    for links in itertools.product([torch.neg, torch.abs, torch.relu], repeat=5):
        for _ in range(2):
            value = x
            for link in links:
                value = link(value)
            value.cpu()
    print(torch_accel.stats().compilations)
    """
    # There are 243 different windows.
    assert int(output_of(code, TORCH_ACCEL_CACHE_DIR=tmp_path, TORCH_ACCEL_FUSION="1")) < 40
