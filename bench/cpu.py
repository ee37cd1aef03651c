"""Without a GPU, compares making 640x640 f32 tensors from 1080p with decoding alone, and times the first tensor."""

import json
import os
import subprocess
import tempfile
from unittest import mock

from common import CPU, DECODING_ALONE, END_TO_END, LETTERBOX, VIDINFER, first_tensor, looped, spread

# Rounds are many and short, since a shared machine's speed drifts within seconds.
ROUNDS = 15

route = ["--decode", "software", "--device", CPU]
bench = [VIDINFER, "bench", looped(1), *LETTERBOX, *route, "--json"]
decode_rates = []
tensor_rates = []
for _ in range(ROUNDS):
    stages = json.loads(subprocess.check_output(bench))["stages"]
    decode_rates.append(stages[DECODING_ALONE]["fps"])
    tensor_rates.append(stages[END_TO_END]["fps"])
shares = [100 * tensors / decode for tensors, decode in zip(tensor_rates, decode_rates, strict=True)]
print(f"decoding alone {spread(decode_rates)} frames/s, to tensors {spread(tensor_rates)}")
print(f"share {spread(shares)}%")


def with_empty_caches() -> float:
    with tempfile.TemporaryDirectory() as empty, mock.patch.dict(os.environ, XDG_CACHE_HOME=empty):
        return first_tensor(*route)


warm = []
cold = []
for _ in range(ROUNDS):
    warm.append(first_tensor(*route))
    cold.append(with_empty_caches())
print(f"a first tensor from 360p: {spread(warm)} ms, and with empty caches {spread(cold)}")
