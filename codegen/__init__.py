"""Generates the C++ that the build derives from kernel files, tables and PyTorch's schemas."""

from pathlib import Path

from codegen import embed, pointwise, structured


def generate(folder: Path) -> list[str]:
    """Writes the sources into `folder` and returns their paths."""
    csrc = Path("csrc")
    sources = {
        "embedded_sources.cpp": embed.source(csrc),
        "structured_ops.cpp": structured.source(csrc / "aten"),
        "pointwise_ops.cpp": pointwise.source(),
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in sources.items():
        path = folder / name
        # An untouched file is not compiled again.
        if not path.exists() or path.read_text(encoding="utf-8") != text:
            path.write_text(text, encoding="utf-8")
    return [str(folder / name) for name in sources]
