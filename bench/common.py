"""What the benchmarks share: paths, inputs and the running of commands."""

import os
import resource
import shutil
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
WORK = Path(os.environ.get("VIDINFER_BENCH", ROOT / "bench/work"))
VIDINFER = os.environ.get("VIDINFER", str(ROOT / "bin/vidinfer"))
FFMPEG = shutil.which("ffmpeg", path=f"{ROOT}/.deps/bin:{os.environ['PATH']}") or "ffmpeg"
# On a machine with a GPU too, `vidinfer devices` gives the CPU's name.
CPU = os.environ.get("VIDINFER_CPU", "opencl")
FRAMES = 300
LETTERBOX = ["--size", "640x640", "--fit", "letterbox", "--pad", "114"]


def looped(times: int) -> str:
    """Returns the input from make-inputs, repeated without encoding it again."""
    source, path = WORK / "h264.mp4", WORK / f"h264_x{times}.mp4"
    if not source.exists():
        raise SystemExit("run bench/make-inputs first")
    if not path.exists() or path.stat().st_mtime < source.stat().st_mtime:
        loop = ["-stream_loop", str(times - 1), "-i", str(source), "-c", "copy", str(path)]
        subprocess.run([FFMPEG, "-v", "error", "-y", *loop], check=True)
    return str(path)


@dataclass
class Cost:
    seconds: float
    usage: resource.struct_rusage

    @property
    def peak_megabytes(self) -> float:
        return self.usage.ru_maxrss / 1024


def measure(command: list[str]) -> Cost:
    """Runs a command to its end, with its output thrown away."""
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        complaint = process.stderr.read() if process.stderr else b""
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        raise SystemExit(f"{' '.join(command)} failed: {complaint.decode()}")
    return Cost(time.perf_counter() - start, usage)
