"""Paths, input files and helpers for timing commands, which all the benchmarks share."""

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
# The --device of the benchmarks that run without a GPU.
CPU = os.environ.get("VIDINFER_CPU", "cpu")
# The frames in the source file, the frames in a short clip, and the frame rate of both.
FRAMES = 300
CLIP_FRAMES = 150
RATE = 30
LETTERBOX = ["--size", "640x640", "--fit", "letterbox", "--pad", "114"]
# Indexes into the "stages" that `vidinfer bench --json` prints.
DECODING_ALONE, STAGE_ALONE, END_TO_END = range(3)


def source() -> Path:
    """Returns the file that make-inputs writes, after running make-inputs if the file is missing."""
    if not (WORK / "h264.mp4").exists():
        subprocess.run([ROOT / "bench/make-inputs"], check=True)
    return WORK / "h264.mp4"


def derived(name: str, *options: str, encode: bool = False, loops: int = 1) -> str:
    """Returns the path of a file that FFmpeg makes from the source file with the given options.

    The file is made only if it is missing or older than the source. Its packets are copied unless encode is set.
    """
    path = WORK / name
    made_at = path.stat().st_mtime if path.exists() else 0
    if source().stat().st_mtime > made_at:
        codec = ["-c:v", "libx264", "-preset", "fast", "-b:v", "4M", "-g", "60", "-sc_threshold", "0"] if encode else ["-c", "copy"]
        subprocess.run([FFMPEG, "-v", "error", "-y", "-stream_loop", str(loops - 1), "-i", source(), *options, *codec, path], check=True)
    return str(path)


def looped(times: int) -> str:
    """Returns a file that repeats the source file the given number of times."""
    return derived(f"h264_x{times}.mp4", loops=times)


def clip() -> str:
    """Returns a short clip: the first CLIP_FRAMES frames of the source file."""
    return derived("clip.mp4", "-vf", f"trim=end_frame={CLIP_FRAMES}", encode=True)


def long_file(container: str, minutes: int, gop: int) -> str:
    """Returns a 640x480 file with a moving view and noise, as from a robot's camera. It repeats 10 s of video."""
    picture = "scale=800:600,crop=640:480:80+79*sin(n/17):60+59*cos(n/23),noise=alls=4:allf=t"
    short = WORK / f"gop{gop}.mp4"
    path = WORK / f"gop{gop}_{minutes}min.{container}"
    if not short.exists():
        encode = ["-vf", picture, "-c:v", "libx264", "-crf", "30", "-g", str(gop)]
        subprocess.run([FFMPEG, "-v", "error", "-i", derived("h264_x1.mp4"), *encode, short], check=True)
    if not path.exists():
        loops = str(minutes * 60 * RATE // FRAMES - 1)
        subprocess.run([FFMPEG, "-v", "error", "-stream_loop", loops, "-i", short, "-c", "copy", path], check=True)
    return str(path)


@dataclass
class Cost:
    """The wall-clock time and the resources that a command took."""

    seconds: float
    usage: resource.struct_rusage

    @property
    def peak_megabytes(self) -> float:
        return self.usage.ru_maxrss / 1024


def measure(command: list[str]) -> Cost:
    """Runs a command to its end, discards its output, and returns what it cost."""
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        errors = process.stderr.read() if process.stderr else b""
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        raise SystemExit(f"{' '.join(command)} failed: {errors.decode()}")
    return Cost(time.perf_counter() - start, usage)


def first_tensor(*flags: str) -> float:
    """Returns the milliseconds from starting `vidinfer tensor` on a 360p file until its first byte of output."""
    small = derived("small.mp4", "-vf", "scale=640:360", encode=True)
    command = [VIDINFER, "tensor", small, "--limit", "1", "-o", "-", *LETTERBOX, *flags]
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        if not process.stdout or not process.stdout.read(1):
            raise SystemExit(f"{' '.join(command)} gave nothing")
        seconds = time.perf_counter() - start
        process.stdout.read()
    return 1000 * seconds


def spread(values: list[float]) -> str:
    """Formats the median of the values, and their range if there are several."""
    median = f"{statistics.median(values):,.0f}"
    if len(values) == 1:
        return median
    return f"{median} ({min(values):,.0f} to {max(values):,.0f})"
