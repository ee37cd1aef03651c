"""Times YOLOX without a GPU, beside a plain loop of OpenCV and ONNX Runtime. Whole processes are timed, and take turns.

Usage: infer_cpu.py VIDEO MODEL
"""

import statistics
import subprocess
import sys

from common import CPU, ROOT, VIDINFER, measure

ROUNDS = 5

video, model = sys.argv[1:]
ours = [VIDINFER, "infer", video, "--model", model, "--decode", "software", "--device", CPU, "--engine-device", "cpu"]
contenders = {
    "OpenCV and ONNX Runtime": [sys.executable, str(ROOT / "bench/plain_loop.py"), video, model],
    "vidinfer": ours,
    "vidinfer --engine onnxruntime": [*ours, "--engine", "onnxruntime"],
    "vidinfer --gate": [*ours, "--gate"],
}
frames = subprocess.run([*ours, "--gate"], capture_output=True, check=True).stdout.count(b"\n")
rates: dict[str, list[float]] = {name: [] for name in contenders}
for _ in range(ROUNDS):
    for name, command in contenders.items():
        rates[name].append(frames / measure(command).seconds)
for name, runs in rates.items():
    ratios = [rate / peer for rate, peer in zip(runs, rates["OpenCV and ONNX Runtime"], strict=True)]
    spread = f"({min(ratios):.2f} to {max(ratios):.2f})"
    print(f"{name:30} {statistics.median(runs):4.0f} frames/s, {statistics.median(ratios):.2f} times {spread}")
