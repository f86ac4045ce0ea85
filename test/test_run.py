import importlib.util
import signal
import sys
from pathlib import Path

import pytest
from isolated import output_of, output_under_run, run_interpreter

from torch_accel.cli import main
from torch_accel.integrations.import_hooks import after_import, patch_after_import

UNDER_RUN = Path(__file__).parent / "under_run"


def script(folder, name, code):
    (folder / name).write_text(code)
    return folder / name


@pytest.mark.parametrize(
    ("option", "checks"),
    [("--as-torch-npu", "torch_npu_checks"), ("--redirect-cuda", "cuda_checks")],
)
def test_option(option, checks):
    output_under_run(option, "-m", "pytest", "-q", UNDER_RUN / f"{checks}.py")


def test_a_script_sees_what_python_would_give_it(tmp_path):
    script(tmp_path, "sitecustomize.py", "MARK = 'theirs'")
    code = """
import importlib.util, os, sys
print(__name__, sys.argv, sys.path[0], sys.modules["sitecustomize"].MARK, "torch" in sys.modules)
os.environ["NPU_VISIBLE_DEVICES"] = ""
import torch
print(torch.npu.device_count(), importlib.util.find_spec("torch_npu"), torch.Tensor.cuda.__name__)
sys.exit(7)
"""
    argv = [str(script(tmp_path, "a program.py", code)), "-m", "--redirect-cuda", "--", "-h", "$x"]
    result = run_interpreter("-m", "torch_accel", "run", *argv, PYTHONPATH=tmp_path)
    assert result.stdout == f"__main__ {argv} {tmp_path} theirs False\n0 None cuda\n"
    assert result.returncode == 7


def test_child_processes_inherit_the_options_and_signals_reach_the_caller(tmp_path):
    code = """
import multiprocessing, os, signal, subprocess, sys

def report():
    import torch_npu, torch
    print(torch.empty(1, device="cuda").device, flush=True)

if __name__ == "__main__":
    child = multiprocessing.get_context("spawn").Process(target=report)
    child.start()
    child.join()
    subprocess.run([sys.executable, "-c", "import torch_accel, parent; parent.report()"],
                   cwd=sys.path[0])
    os.kill(os.getpid(), signal.SIGTERM)
"""
    options = "--as-torch-npu", "--redirect-cuda"
    result = run_interpreter(
        "-m", "torch_accel", "run", *options, script(tmp_path, "parent.py", code)
    )
    assert result.stdout.split() == ["npu:0", "npu:0"], result.stderr
    assert result.returncode == -signal.SIGTERM


@pytest.mark.parametrize("arguments", [[], ["-m"], ["--redirect-cuda", "--"]])
def test_a_program_must_be_named(arguments, capsys):
    assert main(["run", *arguments]) == 2
    assert "SCRIPT or -m MODULE" in capsys.readouterr().err


def test_importing_torch_accel_imports_no_library():
    libraries = {"accelerate", "lightning", "peft", "torch_npu", "transformers"}
    assert output_of(f"import sys; print(sys.modules.keys() & {libraries})") == "set()"


def test_actions_run_once_on_a_whole_module(tmp_path, monkeypatch):
    code = """
from torch_accel.integrations.import_hooks import after_import
seen = []
after_import(__name__, lambda module: seen.append(("during", module.VALUE)))
VALUE = 3
"""
    script(tmp_path, "hooked_module.py", code)
    monkeypatch.syspath_prepend(tmp_path)
    after_import("hooked_module", lambda module: module.seen.append(("before", module.VALUE)))
    assert importlib.util.find_spec("hooked_module") and "hooked_module" not in sys.modules
    seen = importlib.import_module("hooked_module").seen
    after_import("hooked_module", lambda module: seen.append(("after", module.VALUE)))
    assert seen == [("before", 3), ("during", 3), ("after", 3)]


def test_a_failed_import_runs_no_action(tmp_path, monkeypatch):
    script(tmp_path, "broken_module.py", "1 / 0")
    monkeypatch.syspath_prepend(tmp_path)
    after_import("broken_module", pytest.fail)
    with pytest.raises(ZeroDivisionError):
        importlib.import_module("broken_module")


def test_a_missing_module_stays_missing_beside_an_old_finder(monkeypatch):
    class OldFinder:
        def find_module(self, name, path=None):
            return None

    monkeypatch.setattr(sys, "meta_path", [*sys.meta_path, OldFinder()])
    after_import("missing_module", pytest.fail)
    with pytest.raises(ModuleNotFoundError):
        importlib.import_module("missing_module")


def test_a_library_with_other_internals_still_imports(tmp_path, monkeypatch):
    script(tmp_path, "changed_library.py", "VALUE = 3")
    monkeypatch.syspath_prepend(tmp_path)
    patch_after_import("changed_library", lambda module: module.renamed)
    with pytest.warns(UserWarning, match="this version of changed_library.*renamed"):
        assert importlib.import_module("changed_library").VALUE == 3
