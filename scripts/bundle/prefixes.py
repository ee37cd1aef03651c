"""Where the Makefile installs what goes into a bundle."""

import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
DEPS = ROOT / ".deps"
# The FFmpeg in DEPS itself is a GPL build, which tests need for its encoders.
FFMPEG = DEPS / "lgpl"
POCL, ONNXRUNTIME, PACKING = DEPS / "pocl", DEPS / "onnxruntime", DEPS / "packing"


def output(*command: str | Path) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout
