import os
import re
import subprocess
import sys

import pytest
import torch

import torch_accel
from torch_accel.cli import demo, main


def run_without_device(command):
    return subprocess.run(
        [sys.executable, "-m", "torch_accel", command],
        env={**os.environ, "NPU_VISIBLE_DEVICES": ""},
        capture_output=True,
        text=True,
        timeout=120,
    )


def test_info_lists_versions_drivers_and_devices(capsys):
    assert main(["info"]) == 0
    output = capsys.readouterr().out
    assert torch_accel.__version__ in output
    assert torch.__version__ in output
    assert str(torch_accel.cache_dir()) in output
    for index in range(torch.npu.device_count()):
        assert f"npu:{index}  {torch.npu.get_device_properties(index).name}" in output
    for driver, status in torch_accel._C.driver_reports():
        assert f"{driver}: {status}" in output


def test_info_says_why_there_is_no_device():
    result = run_without_device("info")
    assert result.returncode == 0, result.stderr
    assert re.search(r"None: .*NPU_VISIBLE_DEVICES", result.stdout, re.DOTALL)
    assert "npu:0" not in result.stdout


@pytest.mark.parametrize("argv", [[], ["nonsense"]])
def test_bad_command_prints_usage(argv, capsys):
    with pytest.raises(SystemExit) as exit_info:
        main(argv)
    assert exit_info.value.code == 2
    assert "{info,demo,conformance" in capsys.readouterr().err


def test_demo_learns_on_the_device(capsys):
    with torch_accel.fallback("error"):
        assert main(["demo"]) == 0
    output = capsys.readouterr().out
    on_npu, on_cpu = map(float, re.search(r"npu ([\d.]+)%, CPU ([\d.]+)%", output).groups())
    assert on_npu > 95
    assert abs(on_npu - on_cpu) < 1
    assert re.search(r"Parity +passed", output)
    assert re.search(r"Fallbacks +none", output)
    assert "Alpaydin" in output


def test_demo_fails_when_the_device_is_wrong(monkeypatch, capsys):
    def wrong_on_npu(self, x):
        return torch.nn.functional.silu(x) + (0.01 if x.is_npu else 0.0)

    monkeypatch.setattr(torch.nn.SiLU, "forward", wrong_on_npu)
    monkeypatch.setattr(demo, "_EPOCHS", 1)
    assert main(["demo"]) == 1
    assert re.search(r"Parity +FAILED", capsys.readouterr().out)


def test_demo_names_a_missing_requirement(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "sklearn", None)
    assert main(["demo"]) == 1
    assert "pip install scikit-learn" in capsys.readouterr().err


def test_demo_explains_a_missing_device():
    result = run_without_device("demo")
    assert result.returncode == 1
    assert "The demo needs a device" in result.stderr
    assert "Traceback" not in result.stderr
