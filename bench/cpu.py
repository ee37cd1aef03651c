"""Without a GPU: 1080p to 640x640 f32 beside decoding alone, and the time to a first tensor."""

import json
import statistics
import subprocess

from common import CPU, LETTERBOX, VIDINFER, derived, looped, measure

ROUNDS = 9


def spread(values: list[float]) -> str:
    return f"{statistics.median(values):.0f} ({min(values):.0f} to {max(values):.0f})"


route = ["--decode", "software", "--device", CPU]
bench = [VIDINFER, "bench", looped(4), *LETTERBOX, *route, "--json"]
runs = [[stage["steady_fps"] for stage in json.loads(subprocess.check_output(bench))["stages"]] for _ in range(ROUNDS)]
print(f"decoding alone {spread([run[0] for run in runs])} frames/s, to tensors {spread([run[2] for run in runs])}")
print(f"share {spread([100 * run[2] / run[0] for run in runs])}%")

first = [VIDINFER, "tensor", derived("small.mp4", "-vf", "scale=640:360", encode=True), "--limit", "1", "-o", "-", *LETTERBOX, *route]
print(f"a first tensor from 360p, whole process: {spread([1000 * measure(first).seconds for _ in range(3 * ROUNDS)])} ms")
