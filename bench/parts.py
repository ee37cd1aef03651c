"""Measures the CPU time of reading a video as Ray does, in parts of 10 s at one frame a second, for two lengths of video."""

import time

import vidinfer
from common import long_file
from vidinfer._options import flags_of, names_of
from vidinfer._read import Reader, expand

SECOND = 10**9  # the library takes times in nanoseconds
PART = 10 * SECOND


def cpu_seconds(path: str, minutes: int) -> float:
    flags = flags_of({"fps": 1, "size": "224x224", "device": "cpu"})
    whole = expand(names_of(path), flags)[0]
    start = time.process_time()
    for at in range(0, minutes * 60 * SECOND, PART):
        part = {**whole, "part": {"From": at, "To": at + PART}}
        frames = sum(map(len, Reader({"call": "tensors", "inputs": [part], "flags": flags}, vidinfer.Batch)))
        if frames != 10:
            raise SystemExit(f"the part at {at} ns is not of 10 frames")
    return time.process_time() - start


cpu_seconds(long_file("mp4", 1, 2), 1)  # loading the library and its kernels is not timed
for container in ("mp4", "mkv", "ts"):
    short, long = (cpu_seconds(long_file(container, minutes, 2), minutes) for minutes in (2, 20))
    print(f"{container}: {short:.2f} s for 2 minutes, {long:.2f} s for 20: {long / short:.1f} times")
