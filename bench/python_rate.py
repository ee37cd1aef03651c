"""Measures the steady rate at which PyTorch gets tensors on a GPU, and compares it with the Go library's rate."""

import json
import subprocess
import time

import torch

import vidinfer
from common import LETTERBOX, VIDINFER, looped

inputs = [looped(8)] * 14
bench = [VIDINFER, "bench", *inputs, *LETTERBOX, "--dtype", "f16", "--decode", "nvdec", "--json"]
decode, _, library = (stage["steady_fps"] for stage in json.loads(subprocess.check_output(bench))["stages"])

torch.zeros(1, device="cuda")  # starts CUDA before anything is timed
marks = []
frames = 0
for batch in vidinfer.read(inputs, width=640, height=640, fit="letterbox", pad=114, dtype="f16", decode="nvdec", device="cuda"):
    if torch.from_dlpack(batch).data_ptr() != batch.address:
        raise SystemExit("PyTorch made a copy")
    frames += len(batch)
    marks.append((frames, time.perf_counter()))
# Like `vidinfer bench`, leave out the first and last fifth of the run.
first_frames, first_time = marks[len(marks) // 5]
last_frames, last_time = marks[len(marks) * 4 // 5]
python = (last_frames - first_frames) / (last_time - first_time)
print(f"decoding alone {decode:.0f} frames/s, Go {library:.0f}, Python {python:.0f} ({python / library:.1%})")
