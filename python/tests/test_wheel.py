import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]

PROGRAM = """
import ctypes, sys, vidinfer
reader = vidinfer.read(sys.argv[1], width=224, height=224, fps=2, device="cpu")
for batch in reader:
    sys.stdout.buffer.write(ctypes.string_at(batch.address, len(batch) * 3 * 224 * 224 * 4))
assert reader.routes == {"software → zero-copy → opencl:0"}, reader.routes
assert vidinfer.__file__.startswith(sys.prefix)
borrowed = [line for line in open("/proc/self/maps") if sys.argv[2] in line and sys.base_prefix not in line]
assert not borrowed, borrowed
"""


def test_the_wheel_gives_the_commands_bytes_by_itself(clips, command, tmp_path, monkeypatch):
    wheels = list(ROOT.glob("dist/*.whl"))
    if not wheels:
        pytest.skip("there is no wheel: run `make wheel`")
    names = zipfile.ZipFile(wheels[0]).namelist()
    assert {"vidinfer/py.typed", "vidinfer/share/licences/ffmpeg/COPYING.GPLv3"} <= set(names)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "new"], check=True)
    python = tmp_path / "new/bin/python"
    subprocess.run([sys.executable, "-m", "pip", "--python", python, "install", "-q", "--no-index", wheels[0]], check=True, env={})
    # No linker is on the path, and no kernel is cached.
    bare = {"HOME": str(tmp_path), "PATH": str(python.parent), "OCL_ICD_VENDORS": str(tmp_path)}
    got = subprocess.run([python, "-c", PROGRAM, clips["a.mp4"], ROOT], env=bare, cwd=tmp_path, check=True, stdout=subprocess.PIPE).stdout
    # The command too is to have only our PoCL.
    monkeypatch.setenv("OCL_ICD_VENDORS", str(tmp_path))
    monkeypatch.delenv("OCL_ICD_FILENAMES", raising=False)
    assert got == command("tensor", clips["a.mp4"], "--size 224x224 --fps 2 --decode software --device opencl").tobytes()
