"""Measures how many small objects a detector finds in 4K mosaics, without and with --tile.

Usage: tiles.py MODEL VIDEO... [--seed N] [--mosaics N] [--layouts NAME,...] [--flags "FLAGS"] [--tile "FLAGS"]

Each scene of a mosaic is a random frame of one of the videos. The reference is what the same model finds in the scenes
one by one, so it is model-labelled, and an extra box may well be a real object.
"""

import argparse
import json
import random
import shlex
import subprocess
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from common import VIDINFER

Picture: TypeAlias = NDArray[np.uint8]
Point: TypeAlias = tuple[int, int]
WIDTH, HEIGHT = 3840, 2160
GREY = 114
# A box matches a reference box of its class from this IoU.
MATCH_IOU = 0.5
# A further box is a duplicate if it matches a reference box that is taken, or if this much of it lies inside one.
PIECE_INSIDE = 0.8
# Objects that score near the threshold come and go with the slightest change, so those from this score are also counted alone.
SURE_SCORE = 0.5


@dataclass(frozen=True)
class Layout:
    """The size of a mosaic's scenes. Shifted scenes start at random places, so that seams line up with nothing."""

    width: int
    height: int
    shifted: bool

    def starts(self, side: int, length: int, rng: random.Random) -> range:
        first = rng.randrange(side // 2) if self.shifted else 0
        return range(first, length - side + 1, side)

    def corners(self, rng: random.Random) -> list[Point]:
        return [(x, y) for y in self.starts(self.height, HEIGHT, rng) for x in self.starts(self.width, WIDTH, rng)]


LAYOUTS = {
    "grid": Layout(640, 360, shifted=False),
    "shifted": Layout(640, 360, shifted=True),
    "smaller": Layout(496, 280, shifted=True),
    "larger": Layout(912, 512, shifted=True),
    "large": Layout(1920, 1080, shifted=False),
}


@dataclass(frozen=True)
class Box:
    label: int
    left: float
    top: float
    right: float
    bottom: float
    score: float

    def moved(self, x: int, y: int) -> "Box":
        return Box(self.label, self.left + x, self.top + y, self.right + x, self.bottom + y, self.score)

    def area(self) -> float:
        return max((self.right - self.left) * (self.bottom - self.top), 1e-9)

    def shared(self, other: "Box") -> float:
        """Returns the area that two boxes share, which is none if their classes differ."""
        width = min(self.right, other.right) - max(self.left, other.left)
        height = min(self.bottom, other.bottom) - max(self.top, other.top)
        return max(width, 0) * max(height, 0) if self.label == other.label else 0

    def iou(self, other: "Box") -> float:
        shared = self.shared(other)
        return shared / (self.area() + other.area() - shared)


def output(*command: str) -> bytes:
    return subprocess.run([VIDINFER, *command], check=True, capture_output=True).stdout


def scenes_of(video: str, layout: Layout, folder: Path) -> Picture:
    """Returns frames from all over a video, scaled and cropped to the layout's size."""
    path = folder / "scenes.npy"
    tensor = ["--size", f"{layout.width}x{layout.height}", "--fit", "crop", "--dtype", "u8", "--layout", "nhwc"]
    output("tensor", video, "--count", "40", *tensor, "-o", str(path))
    return np.asarray(np.load(path), np.uint8)


def detect(pictures: list[Picture], flags: list[str], folder: Path) -> list[list[Box]]:
    """Returns each picture's boxes, best first."""
    path = folder / "pictures.rgb"
    np.stack(pictures).tofile(path)
    height, width, _ = pictures[0].shape
    lines = output("infer", str(path), "--raw", f"rgb24:{width}x{height}", *flags).splitlines()
    return [
        [Box(d["class"], d["box"][0], d["box"][1], d["box"][2], d["box"][3], d["score"]) for d in json.loads(line)["detections"]]
        for line in lines
    ]


def make_mosaic(pools: list[Picture], layout: Layout, rng: random.Random) -> tuple[Picture, dict[Point, Picture]]:
    """Returns a mosaic, and its scenes by their top left corners."""
    mosaic = np.full((HEIGHT, WIDTH, 3), GREY, np.uint8)
    scenes = {}
    for x, y in layout.corners(rng):
        pool = rng.choice(pools)
        scene = pool[rng.randrange(len(pool))]
        scenes[x, y] = scene[:, ::-1] if rng.random() < 0.5 else scene
        mosaic[y : y + layout.height, x : x + layout.width] = scenes[x, y]
    return mosaic, scenes


def judge(boxes: list[Box], reference: list[Box]) -> Counter[str]:
    """Counts the boxes that match the reference one to one, the duplicates, and the other extra boxes."""
    missing, taken, unmatched = list(reference), [], []
    for box in boxes:
        best = max(missing, key=box.iou, default=None)
        if best is not None and box.iou(best) >= MATCH_IOU:
            missing.remove(best)
            taken.append(best)
        else:
            unmatched.append(box)
    duplicates = sum(any(box.iou(t) >= MATCH_IOU or box.shared(t) >= PIECE_INSIDE * box.area() for t in taken) for box in unmatched)
    counts = Counter(reference=len(reference), found=len(taken), duplicates=duplicates, extra=len(unmatched) - duplicates)
    counts["sure"] = sum(box.score >= SURE_SCORE for box in reference)
    counts["sure found"] = sum(box.score >= SURE_SCORE for box in taken)
    return counts


def measure(name: str, arguments: argparse.Namespace, folder: Path) -> None:
    layout, rng = LAYOUTS[name], random.Random(f"{name} {arguments.seed}")
    model = ["--model", arguments.model, *shlex.split(arguments.flags)]
    pools = [scenes_of(video, layout, folder) for video in arguments.videos]
    mosaics, references = [], []
    for _ in range(arguments.mosaics):
        mosaic, scenes = make_mosaic(pools, layout, rng)
        found = detect(list(scenes.values()), model, folder)
        mosaics.append(mosaic)
        references.append([box.moved(*corner) for corner, boxes in zip(scenes, found, strict=True) for box in boxes])
    for flags in ([], shlex.split(arguments.tile)):
        counts = sum(map(judge, detect(mosaics, model + flags, folder), references), Counter[str]())
        total = counts["reference"]
        shares = ", ".join(f"{key} {counts[key] / max(total, 1):6.1%}" for key in ("found", "duplicates", "extra"))
        sure = f"found of the {counts['sure']} sure {counts['sure found'] / max(counts['sure'], 1):6.1%}"
        print(f"{name:8} {total:4} objects: {shares}; {sure}  {shlex.join(flags) or 'without --tile'}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("videos", nargs="+")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--mosaics", type=int, default=4, help="the number of mosaics of each layout")
    parser.add_argument("--layouts", default=",".join(LAYOUTS))
    parser.add_argument("--flags", default="", help="further flags for every run, as in --flags='--labels coco.txt'")
    parser.add_argument("--tile", default="--tile", help="the flags of the tiled run, as in --tile='--tile=512'")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for name in arguments.layouts.split(","):
            measure(name, arguments, Path(folder))


if __name__ == "__main__":
    main()
