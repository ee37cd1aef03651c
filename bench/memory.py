"""Peak resident memory for videos of three lengths. Arguments go to `vidinfer tensor`."""

import sys

from common import FRAMES, LETTERBOX, VIDINFER, looped, measure


def peak(loops: int) -> float:
    return measure([VIDINFER, "tensor", looped(loops), "-o", "-", *LETTERBOX, *sys.argv[1:]]).peak_megabytes


peak(1)  # compiles the kernels, which takes memory of its own
# On NVDEC the first has one decoder, the second is split, and the third has all the decoders that a file can get.
for loops in (1, 10, 200):
    print(f"{loops * FRAMES} frames: {peak(loops):.0f} MB", flush=True)
