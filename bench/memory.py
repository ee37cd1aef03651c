"""Measures the peak resident memory of `vidinfer tensor` on videos of three lengths. All arguments go to that command."""

import sys

from common import FRAMES, LETTERBOX, VIDINFER, looped, measure


def peak(loops: int) -> float:
    return measure([VIDINFER, "tensor", looped(loops), "-o", "-", *LETTERBOX, *sys.argv[1:]]).peak_megabytes


peak(1)  # compiles the kernels, which takes memory of its own
# On NVDEC, the shortest video has one decoder, the next has several, and the longest has as many as a file can get.
for loops in (1, 10, 200):
    print(f"{loops * FRAMES} frames: {peak(loops):.0f} MB", flush=True)
