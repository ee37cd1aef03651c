"""Without a GPU: 1080p to 640x640 f32 beside decoding alone, and the time to a first tensor."""

import json
import os
import subprocess
import tempfile
from unittest import mock

from common import CPU, LETTERBOX, VIDINFER, first_tensor, looped, spread

# Rounds are many and short, since a shared machine's speed drifts within seconds.
ROUNDS = 15

route = ["--decode", "software", "--device", CPU]
bench = [VIDINFER, "bench", looped(1), *LETTERBOX, *route, "--json"]
runs = [[stage["fps"] for stage in json.loads(subprocess.check_output(bench))["stages"]] for _ in range(ROUNDS)]
print(f"decoding alone {spread([run[0] for run in runs])} frames/s, to tensors {spread([run[2] for run in runs])}")
print(f"share {spread([100 * run[2] / run[0] for run in runs])}%")


def with_empty_caches() -> float:
    with tempfile.TemporaryDirectory() as empty, mock.patch.dict(os.environ, XDG_CACHE_HOME=empty):
        return first_tensor(*route)


warm, cold = zip(*((first_tensor(*route), with_empty_caches()) for _ in range(ROUNDS)), strict=True)
print(f"a first tensor from 360p: {spread(list(warm))} ms, and with empty caches {spread(list(cold))}")
