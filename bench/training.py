"""Trains mvit_v2_s on random clips, and reports how long the loop waits for vidinfer and for torchcodec.

Each step ends by reading its loss, so the GPU is idle while the loop is in next(). A loader can also slow the step
itself, by using the GPU or the GIL. So each rate is also compared with that of the same loop on one cached batch.
"""

import argparse
import faulthandler
import itertools
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from random import Random

import torch
import torchvision
from torch.utils.data import DataLoader, Dataset
from torchvision.transforms import v2

import clipsets

# MViT's 16x4 clips, with a random resized crop and a random flip.
LENGTH, EVERY, SIDE = 16, 4, 224
CROP_AREA = (0.3, 1.0)
MEAN, STD = 0.45, 0.225
CLASSES = 400
# No run gets through this many clips of each video.
CLIPS_PER_VIDEO = 1000
WARM_UP_STEPS = 4

# Normalised bf16 clips as [N, C, T, H, W], and their labels, on the device.
Batch = tuple[torch.Tensor, torch.Tensor]
Batches = Generator[Batch, None, None]


@dataclass(frozen=True)
class Setup:
    paths: list[str]
    device: str
    batch: int
    workers: int
    threads: int


def cached(setup: Setup) -> Batches:
    clips = torch.randn((setup.batch, 3, LENGTH, SIDE, SIDE), dtype=torch.bfloat16, device=setup.device)
    yield from itertools.repeat((clips, torch.randint(CLASSES, (setup.batch,), device=setup.device)))


def ours(setup: Setup) -> Batches:
    from vidinfer.torch import ClipDataset

    clips = ClipDataset(
        setup.paths,
        labels=[index % CLASSES for index in range(len(setup.paths))],
        length=LENGTH,
        every=EVERY,
        clips_per_video=CLIPS_PER_VIDEO,
        crop_area=CROP_AREA,
        flip_chance=0.5,
        size=SIDE,
        mean=MEAN,
        std=STD,
        dtype="bf16",
        layout="ncthw",
        device=setup.device,
    )
    for batch in DataLoader(clips, batch_size=setup.batch):
        yield batch["video"], batch["label"].to(setup.device, non_blocking=True)


class TorchcodecClips(Dataset[tuple[torch.Tensor, int]]):
    """Gives uint8 clips as [T, C, H, W], which are the cheapest to resize and to copy."""

    def __init__(self, paths: list[str], device: str) -> None:
        from torchcodec.decoders import VideoDecoder

        self.paths, self.device, self.open = paths, device, VideoDecoder
        self.augment = v2.Compose([v2.RandomResizedCrop(SIDE, scale=CROP_AREA), v2.RandomHorizontalFlip()])

    def __len__(self) -> int:
        return len(self.paths) * CLIPS_PER_VIDEO

    def __getitem__(self, index: int) -> tuple[torch.Tensor, int]:
        rng = Random(index)
        video = rng.randrange(len(self.paths))
        decoder = self.open(self.paths[video], seek_mode="approximate", device=self.device, num_ffmpeg_threads=1)
        span = (LENGTH - 1) * EVERY + 1
        start = rng.randrange(len(decoder) - span + 1)
        return self.augment(decoder.get_frames_in_range(start, start + span, EVERY).data), video % CLASSES


def normalised(clips: torch.Tensor) -> torch.Tensor:
    planar = clips.transpose(1, 2).to(torch.bfloat16, memory_format=torch.contiguous_format)
    return planar.sub_(255 * MEAN).div_(255 * STD)


def torchcodec_in_workers(setup: Setup) -> Batches:
    clips = TorchcodecClips(setup.paths, "cpu")
    for videos, labels in DataLoader(clips, setup.batch, num_workers=setup.workers, pin_memory=setup.device == "cuda"):
        yield normalised(videos.to(setup.device, non_blocking=True)), labels.to(setup.device, non_blocking=True)


def torchcodec_on_threads(setup: Setup) -> Batches:
    """Each thread decodes and resizes on the device, on a stream of its own. Four batches are read ahead."""
    clips, own, is_cuda = TorchcodecClips(setup.paths, setup.device), threading.local(), setup.device == "cuda"

    def read(index: int) -> tuple[torch.Tensor, int]:
        if not is_cuda:
            return clips[index]
        if not hasattr(own, "stream"):
            own.stream = torch.cuda.Stream()
        with torch.cuda.stream(own.stream):
            clip, label = clips[index]
        clip.record_stream(torch.cuda.default_stream())
        own.stream.synchronize()
        return clip, label

    pool, indexes = ThreadPoolExecutor(setup.threads), itertools.count()
    ahead = deque(pool.submit(read, next(indexes)) for _ in range(4 * setup.batch))
    try:
        while True:
            videos, labels = zip(*(ahead.popleft().result() for _ in range(setup.batch)), strict=True)
            ahead.extend(pool.submit(read, next(indexes)) for _ in range(setup.batch))
            yield normalised(torch.stack(videos)), torch.tensor(labels).to(setup.device, non_blocking=True)
    finally:
        pool.shutdown(cancel_futures=True)


LOADERS: dict[str, Callable[[Setup], Batches]] = {
    "vidinfer": ours,
    "torchcodec-workers": torchcodec_in_workers,
    "torchcodec-threads": torchcodec_on_threads,
}


def training_step(device: str, is_tiny: bool) -> Callable[[Batch], float]:
    """Returns a function that trains a model with random weights on a batch, and waits for the loss."""
    tiny = torch.nn.Sequential(torch.nn.Conv3d(3, CLASSES, 16, 16), torch.nn.AdaptiveAvgPool3d(1), torch.nn.Flatten())
    model = (tiny if is_tiny else torchvision.models.video.mvit_v2_s(num_classes=CLASSES)).to(device).train()
    optimiser = torch.optim.AdamW(model.parameters(), lr=1e-4, fused=True)

    def step(batch: Batch) -> float:
        clips, labels = batch
        with torch.autocast(device, torch.bfloat16):
            loss = torch.nn.functional.cross_entropy(model(clips), labels)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        return loss.item()

    return step


@dataclass(frozen=True)
class Result:
    first_batch_seconds: float
    steps: int
    seconds: float
    seconds_in_next: float

    @property
    def step_seconds(self) -> float:
        return self.seconds / self.steps


def timed(batches: Batches, step: Callable[[Batch], float], seconds: float) -> Result:
    """Times the first batch, warms up, and then trains for the given time."""
    with closing(batches):
        start = time.perf_counter()
        batch = next(batches)
        first_batch_seconds = time.perf_counter() - start
        step(batch)
        for batch in itertools.islice(batches, WARM_UP_STEPS - 1):
            step(batch)
        steps, seconds_in_next = 0, 0.0
        start = now = time.perf_counter()
        while now - start < seconds:
            batch = next(batches)
            seconds_in_next += time.perf_counter() - now
            step(batch)
            steps += 1
            now = time.perf_counter()
    return Result(first_batch_seconds, steps, now - start, seconds_in_next)


def row(name: str, result: Result, baseline: Result, batch: int) -> str:
    in_next, lost = result.seconds_in_next / result.seconds, 1 - baseline.step_seconds / result.step_seconds
    rate = batch / result.step_seconds
    return f"| {name} | {rate:.1f} | {in_next:.1%} | {lost:.1%} | {result.first_batch_seconds:.2f} s | {result.steps} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, help="a folder of .mp4 clips (default: make the mixed 256p clips)")
    parser.add_argument("--seconds", type=float, default=4, help="the length of each loader's timed run")
    parser.add_argument("--limit", type=float, default=38, help="give up this many seconds after the clips are ready")
    parser.add_argument("--only", type=lambda names: names.split(","), default=list(LOADERS), help="run only these loaders")
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--batch", type=int, default=16, help="the clips in a step")
    parser.add_argument("--workers", type=int, default=min(max(len(os.sched_getaffinity(0)) - 2, 1), 14), help="for torchcodec-workers")
    parser.add_argument("--threads", type=int, default=8, help="for torchcodec-threads")
    parser.add_argument("--tiny", action="store_true", help="train a model of one layer, to try the script without a GPU")
    args = parser.parse_args()
    paths = sorted(map(str, args.folder.glob("*.mp4"))) if args.folder else clipsets.small()
    if not paths:
        parser.error(f"{args.folder} holds no .mp4 file")
    faulthandler.dump_traceback_later(args.limit, exit=True)

    setup = Setup(paths, args.device, args.batch, args.workers, args.threads)
    step = training_step(args.device, args.tiny)
    baseline = timed(cached(setup), step, args.seconds / 2)
    print("| Loader | Clips/s | Time in next() | Time lost against a cached batch | First batch | Steps |\n" + "|---" * 6 + "|")
    print(row("One cached batch", baseline, baseline, args.batch), flush=True)
    for name in args.only:
        try:
            print(row(name, timed(LOADERS[name](setup), step, args.seconds), baseline, args.batch), flush=True)
        except Exception as error:
            print(f"| {name} | failed: {error!r:.300} |", flush=True)


if __name__ == "__main__":
    main()
