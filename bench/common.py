"""What the benchmarks share: paths, inputs and the running of commands."""

import os
import resource
import shutil
import statistics
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
WORK = Path(os.environ.get("VIDINFER_BENCH", ROOT / "bench/work"))
VIDINFER = os.environ.get("VIDINFER", str(ROOT / "bin/vidinfer"))
FFMPEG = shutil.which("ffmpeg", path=f"{ROOT}/.deps/bin:{os.environ['PATH']}") or "ffmpeg"
CPU = os.environ.get("VIDINFER_CPU", "cpu")
FRAMES, CLIP, RATE = 300, 150, 30
LETTERBOX = ["--size", "640x640", "--fit", "letterbox", "--pad", "114"]


def source() -> Path:
    if not (WORK / "h264.mp4").exists():
        subprocess.run([ROOT / "bench/make-inputs"], check=True)
    return WORK / "h264.mp4"


def derived(name: str, *options: str, encode: bool = False, loops: int = 1) -> str:
    """Returns a file that is made from the input of make-inputs, unless it is there already."""
    path = WORK / name
    if source().stat().st_mtime > (path.stat().st_mtime if path.exists() else 0):
        codec = ["-c:v", "libx264", "-preset", "fast", "-b:v", "4M", "-g", "60", "-sc_threshold", "0"] if encode else ["-c", "copy"]
        subprocess.run([FFMPEG, "-v", "error", "-y", "-stream_loop", str(loops - 1), "-i", source(), *options, *codec, path], check=True)
    return str(path)


def looped(times: int) -> str:
    return derived(f"h264_x{times}.mp4", loops=times)


def clip() -> str:
    return derived("clip.mp4", "-vf", f"trim=end_frame={CLIP}", encode=True)


def long_file(container: str, minutes: int, gop: int) -> str:
    """640x480 with a moving view and noise, as from a robot's camera, repeated to the length."""
    picture = "scale=800:600,crop=640:480:80+79*sin(n/17):60+59*cos(n/23),noise=alls=4:allf=t"
    short, path = WORK / f"gop{gop}.mp4", WORK / f"gop{gop}_{minutes}min.{container}"
    if not short.exists():
        encode = ["-vf", picture, "-c:v", "libx264", "-crf", "30", "-g", str(gop)]
        subprocess.run([FFMPEG, "-v", "error", "-i", derived("h264_x1.mp4"), *encode, short], check=True)
    if not path.exists():
        loops = str(minutes * 60 * RATE // FRAMES - 1)
        subprocess.run([FFMPEG, "-v", "error", "-stream_loop", loops, "-i", short, "-c", "copy", path], check=True)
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


def first_tensor(*flags: str) -> float:
    """Gives the milliseconds from starting the command on a small file until a tensor comes out of it."""
    command = [VIDINFER, "tensor", derived("small.mp4", "-vf", "scale=640:360", encode=True), "--limit", "1", "-o", "-", *LETTERBOX, *flags]
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        if not process.stdout or not process.stdout.read(1):
            raise SystemExit(f"{' '.join(command)} gave nothing")
        seconds = time.perf_counter() - start
        process.stdout.read()
    return 1000 * seconds


def spread(values: list[float]) -> str:
    return f"{statistics.median(values):,.0f}" + (f" ({min(values):,.0f} to {max(values):,.0f})" if len(values) > 1 else "")
