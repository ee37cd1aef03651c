"""Compares `vidinfer shots` with PySceneDetect's detectors, on edits that are generated from seeds.

Usage: shots.py [--seeds 101,102] [--changes 100] [--keep FOLDER] [--only-vidinfer] [--mistakes] FOOTAGE...

Each FOOTAGE is a video of one shot, or FILE@START-END for some seconds of a longer video. It needs OpenCV and the
package scenedetect. docs/shots.md describes the edits and the scoring.
"""

import argparse
import json
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray

from common import FFMPEG, VIDINFER

Picture: TypeAlias = NDArray[Any]
RATE = 25
WIDTH, HEIGHT = 320, 180
# Footage is kept larger than the edit, so that a view can move within it.
FOOTAGE_WIDTH, FOOTAGE_HEIGHT = 480, 270
MAX_FOOTAGE_SECONDS = 12
# A detection may miss a change by this many frames.
TOLERANCE = 2
KINDS = {"cut": 0.32, "similar cut": 0.13, "dissolve": 0.33, "fade": 0.22}


@dataclass
class Change:
    """A change of shot, with the first and the last frame at which the new shot may be said to begin."""

    kind: str
    first: int
    last: int

    @property
    def group(self) -> str:
        return "cuts" if self.kind.endswith("cut") else "gradual"


def read_footage(name: str) -> Picture:
    path, _, span = name.partition("@")
    start, end = map(float, span.split("-")) if span else (0, MAX_FOOTAGE_SECONDS)
    size = f"{FOOTAGE_WIDTH}:{FOOTAGE_HEIGHT}"
    filters = f"trim={start}:{end},fps={RATE},scale={size}:force_original_aspect_ratio=increase,crop={size}"
    command = [str(FFMPEG), "-v", "error", "-i", path, "-map", "0:v:0", "-vf", filters, "-fps_mode", "passthrough"]
    pixels = subprocess.check_output([*command, "-pix_fmt", "bgr24", "-f", "rawvideo", "-"])
    if not pixels:
        raise SystemExit(f"{name} has no frames")
    return np.frombuffer(pixels, np.uint8).reshape(-1, FOOTAGE_HEIGHT, FOOTAGE_WIDTH, 3)


def camera_path(rng: np.random.Generator, length: int, zoom: float) -> Picture:
    """Returns the view's centre and zoom in each frame. The centre is in fractions of the footage's size."""
    move = rng.choice(["still", "pan", "zoom", "shake", "whip"], p=[0.3, 0.25, 0.2, 0.15, 0.1])
    progress = np.linspace(0, 1, length)[:, None]
    zooms = np.full((length, 1), zoom)
    # A place runs from -1 to 1, across the room that the zoom leaves.
    start = rng.uniform(-1, 1, 2)
    places = np.tile(start, (length, 1))
    if move == "zoom":
        zooms *= rng.uniform(1.2, 1.7) ** (progress if rng.random() < 0.5 else 1 - progress)
    elif move == "shake":
        phases = np.arange(length)[:, None] * rng.uniform(0.3, 1.2, 2)
        places = 0.8 * places + 0.08 * np.sin(phases) + rng.normal(0, 0.015, (length, 2))
    elif move in ("pan", "whip"):
        if move == "whip":  # the whole move takes a third of a second
            progress = np.clip((progress - 0.5) * length / 8 + 0.5, 0, 1)
            progress = progress**2 * (3 - 2 * progress)
        places += progress * (-np.sign(start) * rng.uniform(0.3, 1, 2) - start)
    return np.hstack([0.5 + places * (1 - 1 / zooms) / 2, zooms])


def lighting(rng: np.random.Generator, length: int, head: int, tail: int) -> tuple[Picture, Picture]:
    """Returns each frame's gain and offset. Flashes and changes of light keep clear of the head and the tail."""
    gains = np.full(length, 0.3 if rng.random() < 0.1 else rng.uniform(0.8, 1.1))
    offsets = np.zeros(length)
    at = int(rng.integers(head + 6, length - tail - 12))
    trap = rng.choice(["none", "flash", "decaying flash", "switch", "dimmer"], p=[0.5, 0.15, 0.1, 0.125, 0.125])
    if trap == "flash":
        offsets[at : at + rng.integers(1, 4)] = rng.uniform(80, 255)
    elif trap == "decaying flash":
        gains[at : at + 6] *= 1 + rng.uniform(1, 4) * 0.5 ** np.arange(6)
    elif trap != "none":
        frames = 1 if trap == "switch" else rng.integers(8, 30)
        gains *= 1 + rng.choice([-0.6, -0.4, 0.5]) * np.clip((np.arange(length) - at) / frames, 0, 1)
    return gains, offsets


def film(rng: np.random.Generator, footage: Picture, zoom: float, head: int, tail: int) -> list[Picture]:
    """Returns a shot, with head and tail frames to spare for its transitions. Short footage plays back and forth."""
    length = head + int(rng.integers(22, 60)) + tail
    order = [*range(len(footage)), *range(len(footage) - 2, 0, -1)]
    start = int(rng.integers(len(order)))
    gains, offsets = lighting(rng, length, head, tail)
    pictures = []
    for i, (x, y, closeness) in enumerate(camera_path(rng, length, zoom)):
        step = FOOTAGE_WIDTH / WIDTH / closeness
        left, top = x * FOOTAGE_WIDTH - step * WIDTH / 2, y * FOOTAGE_HEIGHT - step * HEIGHT / 2
        view = cv2.warpAffine(
            footage[order[(start + i) % len(order)]],
            np.array([[step, 0, left], [0, step, top]]),
            (WIDTH, HEIGHT),
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REFLECT,
        )
        pictures.append(cv2.convertScaleAbs(view, alpha=gains[i], beta=offsets[i]))
    return pictures


def blend(old: list[Picture], new: list[Picture]) -> list[Picture]:
    shares = np.linspace(0, 1, len(old) + 2)[1:-1]
    return [cv2.addWeighted(a, 1 - share, b, share, 0) for a, b, share in zip(old, new, shares, strict=True)]


def transition(rng: np.random.Generator, kind: str, old: list[Picture], new: list[Picture]) -> list[Picture]:
    if kind != "fade":
        return blend(old, new)
    blank = np.full_like(old[0], 255 if rng.random() < 0.3 else 0)
    return blend(old, [blank] * len(old)) + [blank] * int(rng.choice([0, 1, 1, 4, 10])) + blend([blank] * len(new), new)


def edit(rng: np.random.Generator, footage: list[Picture], count: int, changes: list[Change]) -> Iterator[Picture]:
    """Yields the pictures of an edit with count changes of shot, and appends each change to the list."""
    kinds = [str(kind) for kind in rng.choice(list(KINDS), count, p=list(KINDS.values()))]
    lengths = {"dissolve": [5, 8, 12, 20, 30, 48], "fade": [4, 8, 12, 20, 30]}
    overlaps = [0, *(int(rng.choice(lengths.get(kind, [0]))) for kind in kinds), 0]
    source, zoom, written = 0, 1.0, 0
    leftover: list[Picture] = []
    for kind, head, tail in zip(["start", *kinds], overlaps, overlaps[1:], strict=False):
        if kind == "similar cut":  # the same scene, from closer or further
            zoom = zoom * 1.4 if zoom < 1.55 else zoom / 1.4
        else:
            source = (source + int(rng.integers(1, len(footage)))) % len(footage)
            zoom = rng.uniform(1.1, 2)
        shot = film(rng, footage[source], zoom, head, tail)
        between = transition(rng, kind, leftover, shot[:head])
        if kind != "start":
            changes.append(Change(kind, written, written + len(between)))
        pictures, leftover = between + shot[head : len(shot) - tail], shot[len(shot) - tail :]
        written += len(pictures)
        yield from pictures


def make_edit(path: Path, seed: int, footage: list[Picture], count: int) -> list[Change]:
    """Writes an edit as H.264, with noise. The edit of an even seed is letterboxed."""
    filters = "noise=alls=4:allf=t" + (f",pad={WIDTH}:240:0:30" if seed % 2 == 0 else "")
    command = [str(FFMPEG), "-v", "error", "-y", "-f", "rawvideo", "-pix_fmt", "bgr24", "-s", f"{WIDTH}x{HEIGHT}"]
    command += ["-r", str(RATE), "-i", "-", "-vf", f"format=yuv420p,{filters}", "-c:v", "libx264", "-threads", "1"]
    changes: list[Change] = []
    with subprocess.Popen([*command, "-preset", "ultrafast", "-crf", "23", str(path)], stdin=subprocess.PIPE) as encoder:
        assert encoder.stdin
        for picture in edit(np.random.default_rng(seed), footage, count, changes):
            encoder.stdin.write(picture.tobytes())
    if encoder.returncode:
        raise SystemExit(f"FFmpeg could not write {path}")
    return changes


def vidinfer_changes(path: Path) -> list[int]:
    lines = subprocess.run([str(VIDINFER), "shots", str(path)], capture_output=True, check=True).stdout.splitlines()
    return [json.loads(line)["frame"] for line in lines[1:]]


def peer_changes(path: Path) -> dict[str, list[int]]:
    import scenedetect  # noqa: PLC0415 - --only-vidinfer works without it

    found = {}
    for name in ("Adaptive", "Content", "Hash", "Histogram", "Threshold"):
        scenes = scenedetect.detect(str(path), getattr(scenedetect, f"{name}Detector")())
        found[f"{name}Detector"] = [start.frame_num for start, _ in scenes[1:]]
    return found


def match(changes: list[Change], found: list[int]) -> Iterator[tuple[str, str, Change | int]]:
    """Yields the group and the outcome of each change, and of each false detection.

    A second detection of one change is false in that change's group. A detection outside every change is false in
    both groups, since PySceneDetect does not say which kind it has found.
    """
    unmatched = set(found)
    for change in changes:
        inside = sorted(frame for frame in unmatched if change.first - TOLERANCE <= frame <= change.last + TOLERANCE)
        unmatched -= set(inside)
        yield change.group, "found" if inside else "missed", change
        for frame in inside[1:]:
            yield change.group, "false", frame
    for frame in sorted(unmatched):
        yield "cuts", "false", frame
        yield "gradual", "false", frame


def print_table(counts: dict[str, Counter[tuple[str, str]]]) -> None:
    own = counts["vidinfer"]
    cuts, gradual = (own[group, "found"] + own[group, "missed"] for group in ("cuts", "gradual"))
    print(f"| Detector | {cuts} cuts: precision | recall | F1 | {gradual} gradual: precision | recall | F1 |")
    print("|---" * 7 + "|")
    for name, count in counts.items():
        cells = []
        for group in ("cuts", "gradual"):
            found, missed, false = (count[group, outcome] for outcome in ("found", "missed", "false"))
            cells += [found / max(found + false, 1), found / max(found + missed, 1)]
            cells += [2 * found / max(2 * found + missed + false, 1)]
        print(f"| {name} | " + " | ".join(f"{cell:.3f}" for cell in cells) + " |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("footage", nargs="+")
    parser.add_argument("--seeds", default="101,102")
    parser.add_argument("--changes", type=int, default=100, help="changes of shot in each edit")
    parser.add_argument("--keep", type=Path, help="keep the edits in this folder, and use those that are there")
    parser.add_argument("--only-vidinfer", action="store_true")
    parser.add_argument("--mistakes", action="store_true", help="list vidinfer's mistakes")
    args = parser.parse_args()
    if len(args.footage) < 2:
        parser.error("give at least two pieces of footage")
    footage: list[Picture] = []
    counts: dict[str, Counter[tuple[str, str]]] = {}
    with tempfile.TemporaryDirectory() as scratch:
        for seed in map(int, args.seeds.split(",")):
            path = (args.keep or Path(scratch)) / f"edit-{seed}-{args.changes}.mp4"
            truth = path.with_suffix(".json")
            if not truth.exists():
                footage = footage or [read_footage(name) for name in args.footage]
                truth.write_text(json.dumps([asdict(change) for change in make_edit(path, seed, footage, args.changes)]))
            changes = [Change(**fields) for fields in json.loads(truth.read_text())]
            found = {"vidinfer": vidinfer_changes(path), **({} if args.only_vidinfer else peer_changes(path))}
            for name, frames in found.items():
                for group, outcome, what in match(changes, frames):
                    counts.setdefault(name, Counter())[group, outcome] += 1
                    if args.mistakes and name == "vidinfer" and outcome != "found":
                        print(f"seed {seed}, {group}: {outcome} {what}")
    print_table(counts)


if __name__ == "__main__":
    main()
