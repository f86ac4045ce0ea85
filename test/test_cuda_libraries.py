"""What we ask of cuBLASLt and cuDNN, judged by a test double that computes on the host."""

NOT_SUPPORTED, EXECUTION_FAILED = 15, 13
CUDNN_NOT_SUPPORTED, CUDNN_EXECUTION_FAILED = 3002, 5000


def test_matmul_layouts_dtypes_and_epilogues(on_double):
    code = """
        import library_cases
        for device in range(2):
            with torch.npu.device(device):
                library_cases.matmul()
        print(len({call["stream"] for call in calls("matmul")}))
    """
    assert on_double(code) == "2"


def test_matmul_follows_torchs_settings_and_reuses_plans(on_double):
    code = """
        def square(dtype):
            x = torch.ones(16, 16, dtype=dtype).npu()
            calls()
            x @ x
            return calls()

        assert [call["call"] for call in square(torch.float)] == ["heuristic", "matmul"]
        (call,) = square(torch.float)
        assert not call["tf32"]
        torch.set_float32_matmul_precision("high")
        assert square(torch.float)[-1]["tf32"]
        assert not square(torch.double)[-1]["tf32"]

        for dtype, name in [(torch.half, "fp16"), (torch.bfloat16, "bf16")]:
            assert square(dtype)[-1]["reduction_mask"] == 7
            for value in (False, (False, False)):
                switch = f"allow_{name}_reduced_precision_reduction"
                setattr(torch.backends.cuda.matmul, switch, value)
                print(square(dtype)[-1]["reduction_mask"], end=" ")
    """
    assert on_double(code) == "2 0 2 0"


def test_our_kernels_do_what_cublaslt_declines(on_double):
    code = f"""
        def work(function):
            calls()
            result = function()
            torch_accel.stats()
            return [call["call"] for call in calls() if call["call"] in ("launch", "matmul")]

        x, wide = torch.ones(16, 16).npu(), torch.ones(32, 32).npu()
        assert work(lambda: (x + 1) @ x) == ["launch", "matmul"]
        assert work(lambda: torch.addmm(wide[:16, :16], x, x, beta=2)) == ["launch", "matmul"]
        assert work(lambda: wide[::2, ::2] @ x) == ["launch"]
        assert work(lambda: torch._addmm_activation(x[0], x, x, use_gelu=True)) == ["launch"]
        many = torch.empty(1 << 16, 16, 16, device="npu")
        assert work(lambda: many[:2] @ many[:2]) == ["matmul"]
        assert work(lambda: many @ many) == ["launch"]
        fail_next("heuristic", {NOT_SUPPORTED})
        assert work(lambda: x[1:] @ x) == work(lambda: x[1:] @ x) == ["launch"]
        fail_next("cublasLtMatmul", {NOT_SUPPORTED})
        assert work(lambda: x @ x) == ["launch"]
        fail_next("cublasLtMatmul", {EXECUTION_FAILED})
        with pytest.raises(RuntimeError) as error:
            x @ x
        print(error.value)
    """
    assert on_double(code) == "npu: cublasLtMatmul failed: CUBLAS_STATUS_EXECUTION_FAILED"


def test_libraries_are_chosen_by_a_variable_and_cudnn_is_not_a_default(on_double):
    code = """
        x = torch.ones(1, 8, 16, 16).npu()
        results = x[0, 0] @ x[0, 0], torch.conv2d(x, torch.ones(8, 8, 3, 3).npu())
        print(*(call["call"] for call in calls() if call["call"] in ("matmul", "cudnn")))
    """
    assert on_double(code) == "matmul"
    assert on_double(code, TORCH_ACCEL_LIBRARIES="cudnn") == "cudnn"


def test_convolution_and_attention(on_double):
    code = """
        import library_cases
        library_cases.convolution()
        print(any(call["down_converts"] for call in calls("cudnn")))
        library_cases.attention(causal=False)
        library_cases.attention(causal=True)
    """
    assert on_double(code, TORCH_ACCEL_LIBRARIES="cudnn") == "False"


def test_cudnn_follows_torchs_settings_and_may_decline(on_double):
    code = f"""
        x, weight = torch.ones(1, 8, 16, 16).npu(), torch.ones(8, 8, 3, 3).npu()

        def engine(padding=0):
            result = torch.conv2d(x, weight, padding=padding)
            return [(call["tensor_cores"], call["nondeterministic"]) for call in calls("cudnn")]

        assert engine() == [(True, False)]
        torch.backends.cudnn.allow_tf32 = False
        assert engine() == [(False, True)]
        torch.backends.cudnn.deterministic = True
        assert engine() == [(False, False)]

        fail_next("cudnnBackendFinalize", {CUDNN_NOT_SUPPORTED})
        assert engine(padding=1) == engine(padding=1) == []
        fail_next("cudnnBackendExecute", {CUDNN_NOT_SUPPORTED})
        assert engine() == []
        fail_next("cudnnBackendExecute", {CUDNN_EXECUTION_FAILED})
        with pytest.raises(RuntimeError, match="CUDNN_STATUS_EXECUTION_FAILED"):
            engine()

        heads = torch.ones(1, 1, 4, 8, dtype=torch.half).npu()
        for causal in (False, True):
            torch.nn.functional.scaled_dot_product_attention(heads, heads, heads, is_causal=causal)
            print(len(calls("cudnn")), end=" ")
        torch.backends.cudnn.enabled = False
        assert engine() == []
    """
    assert on_double(code, TORCH_ACCEL_LIBRARIES="cudnn", DOUBLE_CUDNN_VERSION=91900) == "1 0"
