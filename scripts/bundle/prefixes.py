"""The conda prefixes that a bundle's files come from, which the Makefile installs."""

import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
DEPS = (ROOT / ".deps").resolve()
# Bundles carry this LGPL build. The FFmpeg in DEPS itself is a GPL build, because the tests need its encoders.
FFMPEG = DEPS / "lgpl"
POCL = DEPS / "pocl"
ONNXRUNTIME = DEPS / "onnxruntime"
PACKING = DEPS / "packing"


def output(*command: str | Path) -> str:
    """Runs a command, and returns its standard output."""
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout
