from isolated import output_of


def test_resnet():
    output = output_of(
        """
        import timm
        from torch_accel.testing import assert_parity

        torch.manual_seed(0)
        model = timm.create_model("resnet18.a1_in1k", pretrained=True)
        assert_parity(model.eval().requires_grad_(False), torch.randn(2, 3, 96, 96))
        # In fp32, rounding flips a few ReLUs, which changes the gradients upstream.
        assert_parity(model.train().requires_grad_().double(), torch.randn(4, 3, 64, 64).double())
        print(type(model).__module__)
        """,
        TORCH_ACCEL_FALLBACK="error",
    )
    assert output == "timm.models.resnet"
