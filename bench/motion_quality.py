"""Compares the motion-compensated PSNR of the default search with that of the exhaustive 16x12 search.

Usage: motion_quality.py CLIP...    The clips must have 8-bit samples and no rotation.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from common import FFMPEG, VIDINFER

Plane: TypeAlias = NDArray[np.int32]
FRAMES = 400
# The reference picture is padded by this many pixels, which is more than the longest vector.
MARGIN = 160


def six_taps(plane: Plane, axis: int) -> Plane:
    """Applies H.264's half-pixel filter along an axis, without scaling the result."""
    return np.asarray(sum(tap * np.roll(plane, 2 - i, axis) for i, tap in enumerate((1, -5, 20, 20, -5, 1))), np.int32)


def half_pixels(plane: Plane) -> Plane:
    """Returns the padded plane at twice its size, with H.264's half-pixel samples between its own."""
    whole = np.pad(plane, MARGIN, "edge")
    across = six_taps(whole, 1)
    grid = np.empty((2 * whole.shape[0], 2 * whole.shape[1]), np.int32)
    grid[::2, ::2] = whole
    grid[::2, 1::2] = (across + 16) >> 5
    grid[1::2, ::2] = (six_taps(whole, 0) + 16) >> 5
    grid[1::2, 1::2] = (six_taps(across, 0) + 512) >> 10
    return grid.clip(0, 255)


def squared_error(current: Plane, grid: Plane, vectors: Plane) -> float:
    """Returns the mean squared error of predicting the current picture from the reference picture's half-pixel grid."""
    rows, columns = np.indices(current.shape)
    # x and y are the place of each pixel's match, in quarter pixels.
    x = 4 * (columns + MARGIN) + vectors[rows // 16, columns // 16, 0]
    y = 4 * (rows + MARGIN) + vectors[rows // 16, columns // 16, 1]
    # A quarter-pixel sample is the mean of two samples of the grid. Between four, crossed picks H.264's diagonal.
    crossed = (x // 2 + y // 2) % 2 == 0
    predicted = (grid[(y + crossed) // 2, x // 2] + grid[(y + ~crossed) // 2, (x + 1) // 2] + 1) >> 1
    return float(((current - predicted) ** 2).mean())


def output(*command: str) -> bytes:
    return subprocess.run(command, check=True, capture_output=True).stdout


def search(clip: str, name: str) -> Plane:
    """Returns the vectors that the named search finds, as [pair, row, column, axis]."""
    with tempfile.TemporaryDirectory() as folder:
        output(VIDINFER, "motion", clip, "--limit", str(FRAMES), "--search", name, "-o", f"{folder}/mv.npz")
        return np.asarray(np.load(f"{folder}/mv.npz")["mv"], np.int32)


for clip in sys.argv[1:]:
    facts = json.loads(output(VIDINFER, "probe", clip, "--json"))
    fields = [search(clip, name) for name in ("pyramid", "16x12")]
    luma = ["-map", f"0:{facts['stream']}", "-fps_mode", "passthrough", "-vf", "extractplanes=y", "-f", "rawvideo"]
    raw = output(FFMPEG, "-i", clip, "-frames:v", str(len(fields[0]) + 1), *luma, "-")
    frames = np.frombuffer(raw, np.uint8).reshape(-1, facts["height"], facts["width"])
    errors = []
    # About 50 pairs are sampled from each clip.
    for n in range(0, len(fields[0]), 1 + len(fields[0]) // 50):
        grid = half_pixels(frames[n].astype(np.int32))
        errors.append([squared_error(frames[n + 1].astype(np.int32), grid, field[n]) for field in fields])
    default, exhaustive = 10 * np.log10(255**2 / np.mean(errors, axis=0))
    print(f"{Path(clip).name:32} default {default:.2f} dB, 16x12 {exhaustive:.2f} dB ({default - exhaustive:+.2f})")
