"""The jobs that compare.py times, and their inputs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch

from common import CLIP_FRAMES, FRAMES, RATE, clip, derived, looped

GOP = 60

# A 1080p picture, letterboxed in a square of SIDE pixels, is HEIGHT rows high. Above it are TOP rows of padding at level PAD.
SIDE = 640
HEIGHT = 360
TOP = 140
PAD = 114

# The input of ResNet-50.
MODEL_SIDE = 224
MEAN = (0.485, 0.456, 0.406)
STD = (0.229, 0.224, 0.225)

# A Share is the work of one of a peer's workers: some files, each with the numbers of the frames to read.
Share = list[tuple[str, list[int]]]

# A Take receives each batch that a contender makes, with the numbers of its frames. It may be called from many threads.
Take = Callable[[torch.Tensor, Sequence[int]], None]


@dataclass(frozen=True)
class Job:
    """A job turns files of the same length into tensors. frames is the number of frames in each file.

    The tensors are f16 on a GPU, and f32 otherwise. They are letterboxed, unless model is set: ResNet-50 gets stretched pictures.
    """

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
        if self.model:
            return 64
        return 32 if self.gpu else 4

    @property
    def wanted(self) -> list[int]:
        """The numbers of the frames that the job selects from each file."""
        if self.count:
            return [int(k * (self.frames - 1) / (self.count - 1) + 0.5) for k in range(self.count)]
        return list(range(0, self.frames, RATE // self.fps if self.fps else 1))

    def shares(self, workers: int) -> list[Share]:
        """Divides the files among a peer's workers. If there is only one file, each worker gets a run of whole GOPs."""
        wanted = self.wanted
        if len(self.paths) > 1:
            return [[(path, wanted) for path in self.paths[worker::workers]] for worker in range(min(workers, len(self.paths)))]
        parts: dict[int, list[int]] = {}
        for number in wanted:
            keyframe = number // GOP * GOP
            worker = keyframe * workers // self.frames
            parts.setdefault(worker, []).append(number)
        return [[(self.paths[0], part)] for part in parts.values()]


def flickering() -> str:
    """Returns a clip in which each frame has its own brightness, so that a contender's wrong frame is noticed."""
    return derived("flickering.mp4", "-vf", f"trim=end_frame={CLIP_FRAMES},eq=brightness=0.15*sin(2.4*n):eval=frame", encode=True)


def all_jobs(gpu: bool, scale: float) -> dict[str, Job]:
    """Returns the jobs by name. scale multiplies the length of a long file, or the number of short clips."""

    def long(loops: int, copies: int = 1, fps: int | None = None, model: bool = False) -> Job:
        loops = max(round(loops * scale), 1)
        title = f"{copies} × {loops * FRAMES // RATE} s"
        if fps:
            title += f", --fps {fps}"
        elif model:
            title += ", to ResNet-50"
        return Job(title, [looped(loops)] * copies, loops * FRAMES, gpu, fps=fps, model=model)

    def short(copies: int, count: int | None = None) -> Job:
        copies = max(round(copies * scale), 2)
        title = f"{copies} × {CLIP_FRAMES // RATE} s"
        if count:
            title += f", --count {count}"
        return Job(title, [clip()] * copies, CLIP_FRAMES, gpu, count=count)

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


def check_jobs(gpu: bool) -> list[Job]:
    """Returns the small jobs on which the contenders' pictures are compared."""
    paths = [flickering()]
    jobs = [
        Job("all", paths, CLIP_FRAMES, gpu),
        Job("--fps", paths, CLIP_FRAMES, gpu, fps=1),
        Job("--count", paths * 2, CLIP_FRAMES, gpu, count=8),
    ]
    if gpu:
        jobs.append(Job("model", paths, CLIP_FRAMES, gpu, fps=1, model=True))
    return jobs
