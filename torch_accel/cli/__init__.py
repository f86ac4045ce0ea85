"""The commands of `python -m torch_accel`."""

import argparse
from collections.abc import Sequence

from torch_accel.cli import demo, info

_COMMANDS = {"info": info, "demo": demo}


def main(argv: Sequence[str] | None = None) -> int:
    """Runs one command and returns its exit status."""
    parser = argparse.ArgumentParser(
        prog="python -m torch_accel", description='The "npu" device for PyTorch.'
    )
    commands = parser.add_subparsers(dest="command", required=True)
    for name, module in _COMMANDS.items():
        commands.add_parser(name, help=module.__doc__, description=module.__doc__)
    status: int = _COMMANDS[parser.parse_args(argv).command].run()
    return status
