import os
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy
import pytest

ROOT = Path(__file__).resolve().parents[2]
COMMAND = os.environ.get("VIDINFER", str(ROOT / "bin/vidinfer"))

X264 = "-c:v libx264 -pix_fmt yuv420p -g 25"
SIXTEEN = "-f lavfi -i testsrc2=s=192x144:r=25:d=0.64"
RECIPES = {
    "a.mp4": f"-f lavfi -i testsrc2=s=192x144:r=25:d=4 {X264}",
    "b.mkv": f"-f lavfi -i testsrc=s=160x96:r=30:d=2 {X264}",
    "long.mp4": f"-f lavfi -i testsrc2=s=192x144:r=30000/1001:d=60 {X264} -x264-params open-gop=1",
    "sixteen.mp4": f"{SIXTEEN} {X264}",
    "long_audio.mkv": f"{SIXTEEN} -f lavfi -i sine=d=3 -c:a pcm_s16le {X264}",
    "no_length.h264": f"{SIXTEEN} {X264}",
    "tiny.h264": f"{SIXTEEN} -s 32x32 {X264}",
    "one.mp4": f"-f lavfi -i testsrc2=s=192x144:r=25 -frames:v 1 {X264}",
    "short.mp4": f"-f lavfi -i testsrc2=s=192x144:r=25 -frames:v 3 {X264}",
}


@pytest.fixture(scope="session")
def clips(tmp_path_factory):
    """Paths by name. VIDINFER_TEST_CLIPS keeps them for a machine that cannot encode."""
    folder = Path(os.environ.get("VIDINFER_TEST_CLIPS") or tmp_path_factory.mktemp("clips")) / "python"
    folder.mkdir(parents=True, exist_ok=True)
    for name, recipe in RECIPES.items():
        if not (folder / name).exists():
            unfinished = folder / f"{os.getpid()}-{name}"  # several test processes may share the folder
            subprocess.run([ROOT / ".deps/bin/ffmpeg", "-v", "error", *recipe.split(), unfinished], check=True)
            unfinished.rename(folder / name)
    return {name: str(folder / name) for name in RECIPES}


@pytest.fixture
def command(tmp_path):
    """Gives what the command writes."""

    def run(name, path, flags):
        out = tmp_path / ("out.npy" if name == "tensor" else "out.npz")
        subprocess.run([COMMAND, name, path, "-o", out, *flags.split()], check=True, capture_output=True)
        return numpy.load(out)

    return run


@pytest.fixture
def script(tmp_path):
    """Starts a program in a process that has not loaded the library."""

    def start(text, *arguments):
        (tmp_path / "program.py").write_text(textwrap.dedent(text))
        return subprocess.Popen([sys.executable, tmp_path / "program.py", *arguments], stdout=subprocess.PIPE, text=True)

    return start
