"""Without a GPU: 1080p to 640x640 f32 beside decoding alone, and the time to a first tensor."""

import json
import subprocess

from common import CPU, LETTERBOX, VIDINFER, first_tensor, looped, spread

ROUNDS = 9

route = ["--decode", "software", "--device", CPU]
bench = [VIDINFER, "bench", looped(4), *LETTERBOX, *route, "--json"]
runs = [[stage["steady_fps"] for stage in json.loads(subprocess.check_output(bench))["stages"]] for _ in range(ROUNDS)]
print(f"decoding alone {spread([run[0] for run in runs])} frames/s, to tensors {spread([run[2] for run in runs])}")
print(f"share {spread([100 * run[2] / run[0] for run in runs])}%")
print(f"a first tensor from 360p: {spread([first_tensor(*route) for _ in range(3 * ROUNDS)])} ms")
