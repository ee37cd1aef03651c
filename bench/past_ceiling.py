"""Times jobs that would leave a GPU's decoders idle. Each is compared with one decoder, and with the ceiling of all decoders.

Usage: past_ceiling.py [MODEL]
"""

import json
import subprocess
import sys
from typing import Any

from common import DECODING_ALONE, END_TO_END, LETTERBOX, RATE, VIDINFER, clip, first_tensor, looped, spread

TENSORS = [*LETTERBOX, "--dtype", "f16"]
MANY = [looped(8)] * 14
LONG = [looped(60)]


def bench(inputs: list[str], *flags: str, decode: str = "nvdec") -> list[dict[str, Any]]:
    command = [VIDINFER, "bench", *inputs, *flags, "--decode", decode, "--json"]
    stages: list[dict[str, Any]] = json.loads(subprocess.check_output(command))["stages"]
    return stages


def row(job: str, speed: dict[str, Any], consumed: int = 1) -> None:
    """Prints a row of the table. consumed is the number of the video's frames that each result stands for."""
    steady = speed["steady_fps"] * consumed
    whole = speed["fps"] * consumed
    ratios = f"{steady / ceiling:.2f} | {steady / one_decoder:.1f}"
    print(f"| {job} | {steady:,.0f} | {whole:,.0f} | {ratios} | {speed['cores']:.1f} |", flush=True)


many = bench(MANY, *TENSORS)
# A file of 900 frames is too short to be split among decoders.
single = bench([looped(3)], *TENSORS)
ceiling = many[DECODING_ALONE]["steady_fps"]
one_decoder = single[DECODING_ALONE]["steady_fps"]
print("| Job | Frames/s, steady | Whole run | Times the ceiling | Times one decoder | Cores |\n" + "|---" * 6 + "|")
row("Decoding alone, one decoder", single[DECODING_ALONE])
row("Decoding alone, 14 files", many[DECODING_ALONE])
row("14 files", many[END_TO_END])
row("14 files, with spare cores", bench(MANY, *TENSORS, decode="auto")[END_TO_END])
row("One 10-minute file", bench(LONG, *TENSORS)[END_TO_END])
row("The same, to motion", bench(LONG, "--motion")[END_TO_END])
for model in sys.argv[1:]:
    row("The same, through the model", bench(LONG, "--model", model)[END_TO_END])
row("The same, `--fps 1`, consumed", bench(LONG, *TENSORS, "--fps", "1")[END_TO_END], consumed=RATE)
row("500 clips of 5 s", bench([clip()] * 500, *TENSORS)[END_TO_END])
print(f"a first tensor from 360p: {spread([first_tensor('--dtype', 'f16') for _ in range(9)])} ms")
