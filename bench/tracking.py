#!/usr/bin/env python3
"""Compares vidinfer's tracker with supervision's ByteTrack, on generated scenes whose truth is known.

    pip install supervision==0.26.1
    bench/tracking.py [--seeds 300 301 302 303] [--work DIR]

Both trackers get the same detections, which are the truth with noise. vidinfer also gets the video, through the program
in bench/replay. The seeds below 300 are for tuning. Run it from the project's root.
"""

import argparse
import json
import subprocess
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import supervision as sv
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

WIDTH, HEIGHT = 640, 360
SCENES = "crossing", "occlusion", "pan"
SECONDS_BY_RATE = {25: 8, 5: 24, 1: 60}
# vidinfer's default threshold. ByteTrack keeps its own default.
THRESHOLD = 0.3
# An object counts in the truth while at least this much of it shows.
MIN_VISIBLE = 0.3
# The world reaches this far to either side of the picture, for the camera to pan over.
PAN = 400

Array = NDArray[np.float64]
Pixels = NDArray[np.uint8]
# A frame's boxes, by the number of the object or the track.
Boxes = dict[int, list[float]]


def texture(random: np.random.Generator, width: int, height: int, grains: tuple[int, ...]) -> Pixels:
    layers = [random.normal(size=(height // grain + 2, width // grain + 2)) for grain in grains]
    noise = sum(cv2.resize(layer, (width, height), interpolation=cv2.INTER_CUBIC) for layer in layers)
    return np.asarray(np.clip(random.uniform(90, 160) + 22 * noise, 20, 235), np.uint8)


@dataclass
class Walker:
    """Crosses the world from one side to the other, on a path that bends, at a pace that varies."""

    picture: Pixels
    start: float
    origin: Array
    velocity: Array
    sway: Array
    phase: Array

    def corner(self, time: float) -> Array:
        swing: Array = np.sin(0.7 * time + self.phase)
        return self.origin + self.velocity * (time - self.start) + self.sway * swing


def make_walkers(random: np.random.Generator, seconds: int, margin: int) -> list[Walker]:
    walkers = []
    for start in np.cumsum(random.exponential(1.5, 200)) - 45:
        if start > seconds:
            break
        height = int(random.uniform(60, 110))
        width = int(height * random.uniform(0.35, 0.5))
        direction = random.choice([-1, 1])
        x = -margin - 80 if direction > 0 else WIDTH + margin + 40
        speed = height * random.uniform(0.4, 0.9)
        origin = np.array([x, random.uniform(20, HEIGHT - height - 20)])
        velocity = np.array([direction * speed, random.normal(0, 3)])
        picture = texture(random, width, height, (5, 14))
        walkers.append(Walker(picture, start, origin, velocity, random.uniform(0, 22, 2), random.uniform(0, 6.3, 2)))
    return walkers


def camera_at(time: float, phase: float) -> Array:
    """Sweeps to and fro at up to 130 pixels/s, and shakes as a hand does."""
    sweep = 300 * np.sin(0.3 * time + phase) + 25 * np.sin(1.7 * time + 2 * phase)
    return np.array([sweep + 4 * np.sin(11 * time), 14 * np.sin(1.1 * time + phase) + 3 * np.sin(14 * time)])


def paste(canvas: NDArray[np.generic], patch: NDArray[np.generic], x: int, y: int) -> None:
    left, top = max(x, 0), max(y, 0)
    right, bottom = min(x + patch.shape[1], WIDTH), min(y + patch.shape[0], HEIGHT)
    if left < right and top < bottom:
        canvas[top:bottom, left:right] = patch[top - y : bottom - y, left - x : right - x]


def detect(random: np.random.Generator, box: Array, visible: float) -> list[float] | None:
    """Misses one object in twelve, jitters each edge by 4% of the box, and scores hidden objects low."""
    score = min(random.normal(0.8, 0.1) * visible**1.3, 0.99)
    if random.random() < 1 / 12 or score < 0.1:
        return None
    noisy = box + random.normal(0, 0.04, 4) * np.tile(box[2:] - box[:2], 2)
    return [*np.clip(noisy, 0, [WIDTH, HEIGHT] * 2), score]


def make_strays(random: np.random.Generator, rate: int, frames: int) -> list[list[list[float]]]:
    """Starts a false detection in one frame of three. It lasts 40 to 120 ms, and mostly has a low score."""
    strays: list[list[list[float]]] = [[] for _ in range(frames)]
    for first in np.flatnonzero(random.random(frames) < 1 / 3):
        x, y, height = random.uniform(0, WIDTH - 50), random.uniform(0, HEIGHT - 110), random.uniform(50, 110)
        score = min(0.1 + random.exponential(0.2), 0.95)
        count = max(round(random.choice([0.04, 0.04, 0.08, 0.12]) * rate), 1)
        for frame in strays[first : first + count]:
            frame.append([x, y, x + 0.45 * height, y + height, score])
    return strays


def generate(video: Path, scene: str, rate: int, seed: int) -> None:
    """Writes the video, and beside it the detections and the truth."""
    random = np.random.default_rng([seed, rate, SCENES.index(scene)])
    frames = rate * SECONDS_BY_RATE[rate]
    world = texture(random, WIDTH + 2 * PAN, HEIGHT + 80, (6, 20, 70))
    walkers = make_walkers(random, SECONDS_BY_RATE[rate], PAN if scene == "pan" else 0)
    pillars = [(texture(random, 70, HEIGHT, (8, 30)), x) for x in (160, 410) if scene == "occlusion"]
    phase = random.uniform(0, 6.3)
    detections, truth = make_strays(random, rate, frames), []
    command = f"ffmpeg -v error -y -f rawvideo -pix_fmt gray -s {WIDTH}x{HEIGHT} -r {rate} -i - -pix_fmt yuv420p"
    command += " -c:v libx264 -preset ultrafast -crf 26 -color_range tv -colorspace bt709"
    with subprocess.Popen([*command.split(), video], stdin=subprocess.PIPE) as encoder:
        assert encoder.stdin
        for frame in range(frames):
            time = frame / rate
            camera = camera_at(time, phase).round().astype(int) if scene == "pan" else np.zeros(2, int)
            picture = world[40 + camera[1] :, PAN + camera[0] :][:HEIGHT, :WIDTH].copy()
            owners, boxes = np.full((HEIGHT, WIDTH), -1, np.int16), {}
            for number, walker in enumerate(walkers):
                x, y = (walker.corner(time) - camera).round().astype(int)
                height, width = walker.picture.shape
                # The lower part swings as legs do, so that an object's blocks do not all move alike.
                body = walker.picture.copy()
                swing = round(0.25 * width * np.sin(6 * time + number))
                body[height * 3 // 5 :] = np.roll(body[height * 3 // 5 :], swing, axis=1)
                paste(picture, body, x, y)
                paste(owners, np.full(body.shape, number), x, y)
                boxes[number] = np.clip([x, y, x + width, y + height], 0, [WIDTH, HEIGHT] * 2)
            for pillar, x in pillars:
                paste(picture, pillar, x, 0)
                paste(owners, np.full(pillar.shape, -1), x, 0)
            encoder.stdin.write(picture.tobytes())
            shown = {}
            for number, box in boxes.items():
                visible = (owners[box[1] : box[3], box[0] : box[2]] == number).sum() / walkers[number].picture.size
                if visible >= MIN_VISIBLE:
                    shown[number] = box.tolist()
                if found := detect(random, box.astype(float), visible):
                    detections[frame].append(found)
            truth.append(shown)
    video.with_suffix(".json").write_text(json.dumps(detections))
    video.with_suffix(".truth").write_text(json.dumps(truth))


def bytetrack(video: Path, rate: int, lost_seconds: int, min_score: float) -> list[Boxes]:
    """The tracker counts its buffer at 30 frames/s, and scales it by the true rate."""
    tracker = sv.ByteTrack(lost_track_buffer=30 * lost_seconds, frame_rate=rate)
    tracks = []
    for found in json.loads(video.with_suffix(".json").read_text()):
        rows = np.array(found, float).reshape(-1, 5)
        given = sv.Detections(rows[:, :4], confidence=rows[:, 4], class_id=np.zeros(len(rows), int))
        got = tracker.update_with_detections(given)
        got = got[got.confidence >= min_score]
        tracks.append(dict(zip(got.tracker_id.tolist(), got.xyxy.tolist(), strict=True)))
    return tracks


def replay(program: Path, videos: list[Path], *flags: str) -> list[list[Boxes]]:
    command = [str(program), f"-threshold={THRESHOLD}", *flags, *map(str, videos)]
    tracks: list[list[Boxes]] = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    return tracks


def count_matches(truth: list[Boxes], tracks: list[Boxes]) -> Array:
    """Gives IDF1's terms (Ristani and others, 2016): the boxes that match under the best one-to-one pairing of objects
    with tracks, at an IoU of 0.5, and all the boxes. It also gives the numbers of tracks and of objects."""
    overlaps: Counter[tuple[int, int]] = Counter()
    for objects, found in zip(truth, tracks, strict=True):
        if objects and found:
            iou = sv.box_iou_batch(np.array([*objects.values()], float), np.array([*found.values()], float))
            overlaps.update((int([*objects][i]), int([*found][k])) for i, k in np.argwhere(iou >= 0.5))
    table = np.zeros(np.max([(0, 0), *overlaps], axis=0) + 1)
    for pair, count in overlaps.items():
        table[pair] = count
    matched = table[linear_sum_assignment(table, maximize=True)].sum()
    boxes = sum(map(len, truth + tracks))
    return np.array([matched, boxes, len(set().union(*tracks)), len(set().union(*truth))])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seeds", type=int, nargs="+", default=[300, 301, 302, 303])
    parser.add_argument("--work", type=Path, default=Path(tempfile.gettempdir()) / "vidinfer-tracking")
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    program = arguments.work / "replay"
    subprocess.run(["go", "build", "-o", program, "./bench/replay"], check=True)

    print("| Scene | Frames/s | Objects | vidinfer | Without motion | ByteTrack | 2 s | 2 s, no weak boxes |")
    print("|---" * 8 + "|")
    for scene in SCENES:
        for rate in SECONDS_BY_RATE:
            videos = [arguments.work / f"{scene}-{rate}-{seed}.mp4" for seed in arguments.seeds]
            for video, seed in zip(videos, arguments.seeds, strict=True):
                if not video.with_suffix(".truth").exists():
                    generate(video, scene, rate, seed)
            truths = [json.loads(video.with_suffix(".truth").read_text()) for video in videos]
            contenders = [replay(program, videos), replay(program, videos, "-no-motion")]
            for lost_seconds, min_score in (1, 0), (2, 0), (2, THRESHOLD):
                contenders.append([bytetrack(video, rate, lost_seconds, min_score) for video in videos])
            totals = [np.sum(list(map(count_matches, truths, tracks)), axis=0) for tracks in contenders]
            cells = [f"{200 * matched / boxes:.1f} ({count:.0f})" for matched, boxes, count, _ in totals]
            print(f"| {scene} | {rate} | {totals[0][3]:.0f} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
