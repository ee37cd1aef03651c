"""Times motion search on moving, noisy 1080p without a GPU, beside FFmpeg's mestimate. Neither time includes decoding."""

import json
import statistics
import subprocess

from common import CPU, FFMPEG, STAGE_ALONE, VIDINFER, derived, measure

ROUNDS = 9

picture = "scale=2400:1350,crop=1920:1080:240+239*sin(n/30):135+134*cos(n/41),noise=alls=3:allf=t"
clip = derived("noisy.mp4", "-vf", picture, "-frames:v", "60", encode=True)


def ffmpeg_seconds(frames: int, *filters: str) -> float:
    command = [FFMPEG, "-v", "error", "-i", clip, *filters, "-frames:v", str(frames), "-f", "null", "-"]
    return measure(command).seconds


def mestimate(method: str, frames: int) -> float:
    """Returns the searches a second of FFmpeg's filter. Its window is 27x27, a little smaller than our 32x24.

    The filter searches each frame in two directions, except for the first frame, which it searches in one.
    """
    filtered = ffmpeg_seconds(frames, "-vf", f"mestimate=method={method}:search_param=13")
    return (2 * frames - 1) / (filtered - ffmpeg_seconds(frames))


def ours(*flags: str) -> float:
    """Returns the pairs a second of vidinfer's search alone."""
    command = [VIDINFER, "bench", clip, "--motion", "--json", "--limit", "60", "--decode", "software", "--device", CPU]
    stages = json.loads(subprocess.run([*command, *flags], check=True, capture_output=True).stdout)["stages"]
    return float(stages[STAGE_ALONE]["steady_fps"])


for name, flags, method, frames in (
    ("16x12, integer", ["--search", "16x12", "--subpel", "integer"], "esa", 4),
    ("default", [], "epzs", 30),
):
    rounds = [(ours(*flags), mestimate(method, frames)) for _ in range(ROUNDS)]
    rate, peer = (statistics.median(column) for column in zip(*rounds, strict=True))
    ratios = sorted(our_rate / peer_rate for our_rate, peer_rate in rounds)
    print(f"{name:15} {rate:6.1f} pairs/s; mestimate={method:4} {peer:6.1f} directions/s; ", end="")
    print(f"{rate / peer:.1f} times ({ratios[0]:.1f} to {ratios[-1]:.1f})")
