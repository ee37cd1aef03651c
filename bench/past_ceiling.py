"""Jobs that would leave a GPU's decoders idle, beside its ceiling. Usage: past_ceiling.py [MODEL]"""

import json
import subprocess
import sys
from typing import Any

from common import LETTERBOX, RATE, VIDINFER, clip, first_tensor, looped, spread

TENSORS = [*LETTERBOX, "--dtype", "f16"]
MANY, LONG = [looped(8)] * 14, [looped(60)]


def bench(inputs: list[str], *flags: str, decode: str = "nvdec") -> list[dict[str, Any]]:
    command = [VIDINFER, "bench", *inputs, *flags, "--decode", decode, "--json"]
    stages: list[dict[str, Any]] = json.loads(subprocess.check_output(command))["stages"]
    return stages


def row(job: str, speed: dict[str, Any], consumed: int = 1) -> None:
    steady, whole = speed["steady_fps"] * consumed, speed["fps"] * consumed
    print(f"| {job} | {steady:,.0f} | {whole:,.0f} | {steady / ceiling:.2f} | {steady / one:.1f} | {speed['cores']:.1f} |", flush=True)


# A file of 900 frames is too short to be split.
many, single = bench(MANY, *TENSORS), bench([looped(3)], *TENSORS)
ceiling, one = many[0]["steady_fps"], single[0]["steady_fps"]
print("| Job | Frames/s, steady | Whole run | Times the ceiling | Times one decoder | Cores |\n" + "|---" * 6 + "|")
row("Decoding alone, one decoder", single[0])
row("Decoding alone, 14 files", many[0])
row("14 files", many[2])
row("14 files, with spare cores", bench(MANY, *TENSORS, decode="auto")[2])
row("One 10-minute file", bench(LONG, *TENSORS)[2])
row("The same, to motion", bench(LONG, "--motion")[2])
for model in sys.argv[1:]:
    row("The same, through the model", bench(LONG, "--model", model)[2])
row("The same, `--fps 1`, consumed", bench(LONG, *TENSORS, "--fps", "1")[2], consumed=RATE)
row("500 clips of 5 s", bench([clip()] * 500, *TENSORS)[2])
print(f"a first tensor from 360p: {spread([first_tensor('--dtype', 'f16') for _ in range(9)])} ms")
