"""Peak resident memory for a video, and for one ten times as long. Arguments go to `vidinfer tensor`."""

import sys

from common import FRAMES, LETTERBOX, VIDINFER, looped, measure


def peak(loops: int) -> float:
    return measure([VIDINFER, "tensor", looped(loops), "-o", "-", *LETTERBOX, *sys.argv[1:]]).peak_megabytes


peak(1)  # compiles the kernels, which takes memory of its own
short, long = peak(1), peak(10)
print(f"{FRAMES} frames: {short:.0f} MB; {10 * FRAMES} frames: {long:.0f} MB ({long / short - 1:+.1%})")
