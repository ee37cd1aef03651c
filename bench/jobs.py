"""The jobs that compare.py times, and their inputs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch

from common import CLIP, FRAMES, RATE, clip, derived, looped

GOP = 60
MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
# 1080p in 640x640: the picture's height, the rows above it, and their level.
SIDE, HEIGHT, TOP, PAD = 640, 360, 140, 114
MODEL_SIDE = 224

# Gets a batch, with its frames' numbers. It may be called from many threads.
Take = Callable[[torch.Tensor, Sequence[int]], None]


@dataclass(frozen=True)
class Job:
    """Its files are alike. Tensors are letterboxed, in f16 on a GPU and f32 otherwise; those for the model are stretched."""

    title: str
    paths: list[str]
    frames: int
    gpu: bool
    fps: int | None = None
    count: int | None = None
    model: bool = False
    limit: int | None = None

    @property
    def batch(self) -> int:
        return 64 if self.model else 32 if self.gpu else 4

    @property
    def wanted(self) -> list[int]:
        if self.count:
            return [int(k * (self.frames - 1) / (self.count - 1) + 0.5) for k in range(self.count)]
        return list(range(0, self.frames, RATE // self.fps if self.fps else 1))

    def shares(self, workers: int) -> list[list[tuple[str, list[int]]]]:
        """Gives each of a peer's workers some files, or some whole GOPs of the only one."""
        wanted = self.wanted
        if len(self.paths) > 1:
            return [[(path, wanted) for path in self.paths[worker::workers]] for worker in range(min(workers, len(self.paths)))]
        parts: dict[int, list[int]] = {}
        for number in wanted:
            parts.setdefault(number // GOP * GOP * workers // self.frames, []).append(number)
        return [[(self.paths[0], part)] for part in parts.values()]


def flickering() -> str:
    """Each frame has a brightness of its own, so that a wrong one shows."""
    return derived("flickering.mp4", "-vf", f"trim=end_frame={CLIP},eq=brightness=0.15*sin(2.4*n):eval=frame", encode=True)


def all_jobs(gpu: bool, scale: float) -> dict[str, Job]:
    def long(loops: int, copies: int = 1, **rest: int) -> Job:
        loops = max(round(loops * scale), 1)
        title = f"{copies} × {loops * FRAMES // RATE} s"
        title += f", --fps {rest['fps']}" if "fps" in rest else ", to ResNet-50" if "model" in rest else ""
        return Job(title, [looped(loops)] * copies, loops * FRAMES, gpu, rest.get("fps"), model="model" in rest)

    def short(copies: int, count: int | None = None) -> Job:
        copies = max(round(copies * scale), 2)
        return Job(f"{copies} × {CLIP // RATE} s" + (f", --count {count}" if count else ""), [clip()] * copies, CLIP, gpu, count=count)

    if not gpu:
        return {"long": long(4), "clips": short(8), "fps": long(6, fps=1), "count": short(10, 8)}
    return {
        "long": long(60),
        "clips": short(500),
        "fps": long(60, fps=1),
        "count": short(500, 8),
        "many": long(8, 14),
        "model": long(8, 14, model=True),
    }


def checks(gpu: bool) -> list[Job]:
    paths = [flickering()]
    jobs = [Job("all", paths, CLIP, gpu), Job("--fps", paths, CLIP, gpu, fps=1), Job("--count", paths * 2, CLIP, gpu, count=8)]
    return [*jobs, Job("model", paths, CLIP, gpu, fps=1, model=True)] if gpu else jobs
