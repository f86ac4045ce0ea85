"""PyTorch's own tests on the device: the parts of `python -m torch_accel conformance`."""
